"""Surround against dense sampling, on the drawn station with steps shorter than the model's window.

python benchmarks/sampling.py [SEEDS]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from otalc_edge.action.classifier import Classifier
from otalc_edge.cleaning.replay import Predictions, Replay
from otalc_edge.demo.station import DrawnStation
from otalc_edge.engine import EngineSettings
from otalc_edge.labels.recordings import find_recordings
from otalc_edge.labels.segment import Segment
from otalc_export.training.config import TrainingConfig
from otalc_export.training.recipe import Recipe
from otalc_export.training.train import train_model

# At this pace pick, place and put_away last 0.8 to 1 s, and the window of the paper's two-way kind spans 1.6 s.
STATION = {"fps": 15, "size": (160, 120), "pace": 3, "strikes": 3}
RECIPE = Recipe(shift="two-way", frames=8, stride_s=0.2, size_px=64, clips=6, jitter=0.25, steps=120, frozen_stages=2)


def score(model: Path) -> list[float]:
    """On workers that training never saw."""
    recordings = []
    for seed in range(100, 104):
        station = DrawnStation(seed, cycles=3, **STATION)
        classifier = Classifier(model, EngineSettings(threads=1), fps=station.fps, hop_frames=1)
        made = list(filter(None, map(classifier.update, station)))
        truth = [Segment(step.start_s, step.end_s, step.label) for step in station.segments]
        recordings.append(Predictions(np.array([p.time_s for p in made]), np.array([p.logits for p in made]), truth))
    replay = Replay(recordings, classifier.info.classes, period_s=classifier.period_s, lag_s=classifier.info.lag_s)
    raw, cleaned = replay.score(replay.raw()), replay.score(replay.tracks(classifier.info.cleaner))
    return [figure for scores in (raw, cleaned) for figure in (scores.accuracy, scores.edit, scores.f1[50])]


def main(seeds: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for seed in range(1, 11):
            DrawnStation(seed, cycles=2, **STATION).write(folder / f"{seed}.mp4")
        recordings = find_recordings(folder)
        print(f"{'':10}{'raw accuracy':>14}{'Edit':>7}{'F1@50':>7}{'cleaned accuracy':>18}{'Edit':>7}{'F1@50':>7}")
        for sampling in "dense", "surround":
            recipe, runs = RECIPE.model_copy(update={"sampling": sampling}), []
            for seed in range(seeds):
                train_model(
                    TrainingConfig(recordings=recordings, recipe=recipe, seed=seed, int8=False), folder / "model.onnx"
                )
                runs.append(score(folder / "model.onnx"))
            print("{:10}{:14.1f}{:7.1f}{:7.1f}{:18.1f}{:7.1f}{:7.1f}".format(sampling, *np.mean(runs, axis=0)))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1)
