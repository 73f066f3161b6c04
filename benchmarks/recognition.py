"""Leaves one operator out: trains with the installed command's defaults, and scores through the live loop.

python benchmarks/recognition.py DATA                        every set, which takes about an hour on two cores
python benchmarks/recognition.py DATA grille -- --quick      one set, with options for `train`
python benchmarks/recognition.py DATA --models DIRECTORY     keeps the models there, and reuses those that it finds
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OPENCV_FOR_THREADS_NUM"] = "1"

import numpy as np

from otalc_edge import Config, SegmentEnded, SegmentStarted
from otalc_edge.labels.annotations import read_segments
from otalc_edge.labels.segment import Segment
from otalc_edge.pipeline import Pipeline
from otalc_edge.scoring.scores import Scores
from otalc_edge.scoring.track import Track, Vocabulary
from otalc_edge.source.frame import Frame
from otalc_edge.source.video import VideoFile

HIGH_CONFIDENCE = 0.9
CUT_VIDEOS_PER_OPERATOR = 2
SETS = {
    "grille": ("grille/videos/*.mp4", ["O1", "O2", "O3"]),
    "suturing": ("jigsaws/suturing/*.avi", ["B", "F"]),
    "needle-passing": ("jigsaws/needle-passing/*.avi", ["B", "F"]),
    "handwash": ("handwash/*/*.mp4", ["wash-006"]),
}
"""Each set's videos, and the name prefixes that are held out in turn."""

StepEvent = SegmentStarted | SegmentEnded


@dataclass(frozen=True)
class VideoScores:
    figures: tuple[float, float, float, float]
    """Accuracy, Edit, F1@50 and the median wait."""
    confidences: list[tuple[float, float, bool]]
    """For each segment: its confidence when it started and when it ended, and whether it is correct."""


def train_model(videos: Sequence[Path], model: Path, options: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory() as directory, model.with_suffix(".log").open("w") as log:
        for path in (path for video in videos for path in (video, video.with_suffix(".csv"))):
            Path(directory, path.name).symlink_to(path.resolve())
        command = [Path(sys.executable).with_name("otalc-edge"), "train", directory, "-o", model, *options]
        started_s = time.monotonic()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=log, stderr=log).pid, 0)
    if status:
        sys.exit(model.with_suffix(".log").read_text())
    elapsed_s, cpu_s, memory_mb = time.monotonic() - started_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    print(f"  {model.stem}: trained in {elapsed_s:.0f} s ({cpu_s:.0f} s of CPU), {memory_mb:.0f} MB", flush=True)


def read_frames(video: VideoFile, cuts: Sequence[Segment]) -> Iterator[Frame]:
    """As if `cuts` had been edited out of the file."""
    kept = (frame for frame in video if not any(cut.start_s <= frame.time_s + 1e-3 < cut.end_s for cut in cuts))
    return (Frame(frame.image, index, index / video.fps) for index, frame in enumerate(kept)) if cuts else kept


def detect_steps(model: Path, path: Path, cuts: Sequence[Segment] = ()) -> list[StepEvent]:
    config = Config().overridden_by(action={"model": model}, pose={"kind": "off"}, engine={"threads": 1})
    video = VideoFile(path)
    pipeline = Pipeline(config, video, time.monotonic)
    events = [event for frame in read_frames(video, cuts) for event in pipeline.update(frame).events]
    return [event for event in events + pipeline.flush("end") if isinstance(event, StepEvent)]


def score_video(model: Path, video: Path) -> VideoScores:
    events, vocabulary = detect_steps(model, video), Vocabulary()
    pairs = list(zip(events[::2], events[1::2], strict=True))
    truth = Track.from_segments(read_segments(video.with_suffix(".csv")), vocabulary)
    found = Track.from_segments([Segment(ended.start_s, ended.end_s, ended.label) for _, ended in pairs], vocabulary)
    confirmed_s = {started.start_s: started.time_s for started, _ in pairs}
    known = np.array([confirmed_s.get(start_s, np.nan) for start_s in found.edges[:-1]])
    scores = Scores([(truth, Track(found.edges, found.labels, known))], vocabulary)
    confidences = []
    for started, ended in pairs:
        start_s, end_s = np.clip([ended.start_s, ended.end_s], truth.edges[0], truth.edges[-1])
        if start_s < end_s:
            is_correct = truth.measure_share(vocabulary.number(ended.label), start_s, end_s) > 0.5
            confidences.append((started.confidence, ended.confidence, is_correct))
    wait_s = scores.delay.median_s if scores.delay else np.nan
    return VideoScores((scores.accuracy, scores.edit, scores.f1[50], wait_s), confidences)


def find_invented_steps(model: Path, video: Path) -> dict[str, bool]:
    """For each step: whether it is still reported with all of its occurrences cut out."""
    segments = read_segments(video.with_suffix(".csv"))
    invented = {}
    for step in dict.fromkeys(segment.label for segment in segments):
        events = detect_steps(model, video, [segment for segment in segments if segment.label == step])
        invented[step] = any(event.label == step for event in events)
    return invented


def format_figures(name: str, results: Sequence[VideoScores]) -> str:
    means = np.nanmean([result.figures for result in results], axis=0)
    return "  {}: accuracy {:.1f}, Edit {:.1f}, F1@50 {:.1f}, wait {:.2f} s".format(name, *means)


def print_confidences(results: Sequence[VideoScores]) -> None:
    *columns, correct = np.transpose([row for result in results for row in result.confidences])
    for name, column in zip((SegmentStarted.type, SegmentEnded.type), columns, strict=True):
        high = column > HIGH_CONFIDENCE
        print(f"  {name}: {high.sum()} of {len(high)} over {HIGH_CONFIDENCE}, {correct[high].sum():.0f} correct")


def run_set(name: str, data: Path, model_directory: Path, options: Sequence[str]) -> list[VideoScores]:
    pattern, prefixes = SETS[name]
    videos = sorted(data.glob(pattern))
    unrelated = sorted([*data.glob("reps/*/*.mp4"), *data.glob("clips/*")])
    results: list[VideoScores] = []
    invented: list[tuple[str, bool]] = []
    unrelated_count = 0
    print(name)
    for prefix in prefixes:
        test_videos = [video for video in videos if video.name.startswith(prefix)]
        model = model_directory / f"{name}-{prefix}.onnx"
        if not model.exists():
            train_model([video for video in videos if video not in test_videos], model, options)
        with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
            results += pool.map(partial(score_video, model), test_videos)
            print(format_figures(prefix, results[-len(test_videos) :]), flush=True)
            if name in ("grille", "suturing"):
                for steps in pool.map(partial(find_invented_steps, model), test_videos[:CUT_VIDEOS_PER_OPERATOR]):
                    invented += steps.items()
            unrelated_count += sum(len(events) // 2 for events in pool.map(partial(detect_steps, model), unrelated))
    print(format_figures("mean", results))
    if invented:
        steps = [step for step, is_reported in invented if is_reported]
        print(f"  steps reported though cut out: {len(steps)} of {len(invented)} ({', '.join(sorted(steps))})")
    print(f"  steps confirmed in {len(unrelated)} unrelated videos: {unrelated_count}")
    print_confidences(results)
    return results


def main() -> None:
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=list(SETS), help=", ".join(SETS))
    parser.add_argument("--models", type=Path)
    arguments = parser.parse_args(sys.argv[1:split])
    with tempfile.TemporaryDirectory() as temporary:
        directory = arguments.models or Path(temporary)
        directory.mkdir(exist_ok=True)
        results = [run_set(name, arguments.data, directory, sys.argv[split + 1 :]) for name in arguments.sets]
    if len(results) > 1:
        print("all sets")
        print_confidences([result for set_results in results for result in set_results])


if __name__ == "__main__":
    main()
