"""Calibrates segments' confidence on held-out predictions, by logistic regression."""

from collections.abc import Iterator, Sequence

import numpy as np

from otalc_edge.cleaning.confidence import Evidence, EvidenceAccumulator
from otalc_edge.cleaning.habits import calibrate, significant
from otalc_edge.cleaning.replay import Replay
from otalc_edge.cleaning.settings import UNCALIBRATED, CalibrationSettings, Coefficients
from otalc_edge.labels.segment import BACKGROUND
from otalc_edge.scoring.track import Track

_PRIOR_PRECISION = np.array([2.0, 2.0, 0.5])
"""Of a Gaussian around `UNCALIBRATED`. It keeps the fit finite when there are few segments, or no wrong one."""
_NEWTON_ITERATIONS = 50


def fit_calibration(replay: Replay, tracks: Sequence[Track]) -> CalibrationSettings:
    """`tracks` are the segments that the chosen cleaner confirms on `replay`."""
    scale = calibrate(replay)
    samples = [sample for index, track in enumerate(tracks) for sample in _collect_samples(replay, index, track, scale)]
    if not samples:
        return CalibrationSettings(scale=scale)
    started, ended, correct = zip(*samples, strict=True)
    return CalibrationSettings(scale=scale, started=fit_logistic(started, correct), ended=fit_logistic(ended, correct))


def fit_logistic(evidence: Sequence[Evidence], correct: Sequence[bool]) -> Coefficients:
    inputs = np.column_stack([evidence, np.ones(len(evidence))])
    weights = np.array(UNCALIBRATED)
    for _ in range(_NEWTON_ITERATIONS):
        predicted = (1 + np.tanh(inputs @ weights / 2)) / 2
        gradient = inputs.T @ (predicted - correct) + _PRIOR_PRECISION * (weights - UNCALIBRATED)
        hessian = inputs.T * (predicted * (1 - predicted)) @ inputs + np.diag(_PRIOR_PRECISION)
        step = np.linalg.solve(hessian, gradient)
        weights -= step / max(1, 2 * np.linalg.norm(step))  # An undamped step overshoots where the sigmoid saturates.
    odds_weight, duration_weight, bias = map(significant, weights.tolist())
    return odds_weight, duration_weight, bias


def _collect_samples(
    replay: Replay, index: int, track: Track, scale: float
) -> Iterator[tuple[Evidence, Evidence, bool]]:
    """For each step of the track: its evidence at confirmation, that at its end, and whether it is correct."""
    assert track.known is not None
    times_s, logits, truth = replay.times_s[index], replay.logits[index], replay.truths[index]
    accumulator, added_count = EvidenceAccumulator(scale, replay.period_s), 0
    horizons = [*np.searchsorted(times_s, track.known, side="right"), len(times_s)]
    started: list[Evidence] = []
    ended: list[Evidence] = []
    for segment, horizon in enumerate(horizons):
        for row in range(added_count, horizon):
            accumulator.add(times_s[row] - replay.lag_s, logits[row])
        added_count = max(added_count, horizon)
        ended.append(accumulator.close_segment(track.edges[segment]))
        if segment < len(track.labels):
            started.append(accumulator.open_segment(track.labels[segment]))
    for segment, label in enumerate(track.labels):
        start_s, end_s = np.clip(track.edges[segment : segment + 2], truth.edges[0], truth.edges[-1])
        if replay.classes[label] != BACKGROUND and start_s < end_s:
            yield started[segment], ended[segment + 1], truth.measure_share(label, start_s, end_s) > 0.5
