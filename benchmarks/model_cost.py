"""CPU time per frame of the whole loop with each of several models, side by side on one core.

python benchmarks/model_cost.py VIDEO MODEL...
"""

import os
import sys
from pathlib import Path

from whole_loop import time_ours

# isort: split
import cv2

from otalc_edge.source.video import VideoFile

ROUND_COUNT = 3


def main(video: Path, *models: Path) -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    cv2.setNumThreads(1)
    rounds = [[time_ours(VideoFile(video), model, "int8", False)[0] for model in models] for _ in range(ROUND_COUNT)]
    for model, times_ms in zip(models, zip(*rounds, strict=True), strict=True):
        print(f"{model.name:30}{min(times_ms):6.2f} ms")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
