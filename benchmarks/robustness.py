"""Scores a model on a labelled video at other frame rates and sizes, and on still frames of it.

python benchmarks/robustness.py MODEL VIDEO
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from recognition import detect_steps, format_figures, score_video

# isort: split
import cv2
import numpy as np

from otalc_edge.source.video import VideoFile
from otalc_edge.writers.video import writing_video


def recode(video: Path, path: Path, fps: int, scale: int) -> Path:
    source, written = VideoFile(video), 0
    size = source.width * scale, source.height * scale
    with writing_video(path, *size, fps) as write:
        for frame in source:
            while written / fps < frame.time_s + 0.5 / source.fps:
                write(cv2.resize(frame.image, size), written / fps)
                written += 1
    return path


def write_stills(video: Path, path: Path) -> Iterator[Path]:
    """Four frames from across the video, each held for a minute: as they are, and with a sensor's noise."""
    rng = np.random.default_rng(0)
    source = VideoFile(video)
    spacing = max(2, round(source.duration_s * source.fps / 4))
    for number, frame in enumerate(islice(source, spacing // 2, None, spacing)):
        noises = rng.normal(0, 8 * (number % 2), (16, *frame.image.shape))
        pictures = (frame.image + noises).clip(0, 255).astype(np.uint8)
        with writing_video(path, *frame.image.shape[1::-1], 7.5) as write:
            for index in range(450):
                write(pictures[index % len(pictures)], index / 7.5)
        yield path


def main(model: Path, video: Path) -> None:
    with tempfile.TemporaryDirectory() as directory:
        copy = Path(directory, "copy.mp4")
        shutil.copyfile(video.with_suffix(".csv"), copy.with_suffix(".csv"))
        for fps, scale in (15, 1), (60, 1), (30, 2):
            print(
                format_figures(f"{fps} fps, {scale}× the size", [score_video(model, recode(video, copy, fps, scale))])
            )
        counts = [len(detect_steps(model, still)) // 2 for still in write_stills(video, copy)]
    print(f"  steps confirmed on {len(counts)} still frames: {sum(counts)}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
