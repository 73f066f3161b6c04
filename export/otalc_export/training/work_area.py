"""Finds the work area: the part of the region in which the labelled steps move."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from otalc_edge.action.preprocess import FULL_AREA, Area, Framing, Preprocessor
from otalc_edge.labels.recordings import Recording
from otalc_edge.labels.segment import BACKGROUND
from otalc_edge.source.settings import SourceSettings
from otalc_export.training.frame_cache import sample_frames
from otalc_export.training.progress import TaskProgress, map_in_threads

Movement = NDArray[np.float64]
"""Rows × columns: how much each part of the region changes."""

_THUMBNAIL = Framing(width=64, height=48, crop=None)
_INTERVAL_S = 0.2
_NOISE_LEVEL, _MAX_CHANGE = 6, 30
_EXCLUDED_SHARE = 0.06
"""Of a recording's movement, on each side. Reaching to a bin is brief, and including it would halve the resolution."""
_STEP_EXCLUDED_SHARE = 0.35
"""Likewise of each step's movement, so that a short step that is done elsewhere stays in view."""
_OUTLIER_QUANTILE = 0.1
"""The area is the union of the recordings' areas, since the camera may shift between them, less this share."""
_MARGIN = 0.06
"""Added on each side, as a share of the size, for operators who work a little further out."""
_MIN_SIDE = 0.25


def find_work_area(recordings: Sequence[Recording], source: SourceSettings, progress: TaskProgress) -> Area:
    """As fractions of the region."""
    return enclose_movement(map_in_threads(partial(_measure_movement, source), recordings, progress))


def enclose_movement(recordings: Sequence[Mapping[str, Movement]]) -> Area:
    """From the movement of each step of each recording."""
    by_recording = [np.sum(list(steps.values()), axis=0) for steps in recordings]
    by_recording = [movement for movement in by_recording if movement.any()]
    if not by_recording:
        return FULL_AREA
    names = {name for steps in recordings for name, movement in steps.items() if movement.any()}
    by_step = [np.sum([steps[name] for steps in recordings if name in steps], axis=0) for name in names]
    (left, right), (top, bottom) = (_find_extent(by_recording, by_step, summed_axis) for summed_axis in (0, 1))
    return left, top, right, bottom


def _find_extent(by_recording: list[Movement], by_step: list[Movement], summed_axis: int) -> tuple[float, float]:
    def find_bounds(movement: Movement, excluded_share: float) -> NDArray[np.float64]:
        cumulative = np.append(0, movement.sum(summed_axis).cumsum()) / movement.sum()
        return np.array(np.interp([excluded_share, 1 - excluded_share], cumulative, np.linspace(0, 1, len(cumulative))))

    starts, ends = np.transpose([find_bounds(movement, _EXCLUDED_SHARE) for movement in by_recording])
    step_starts, step_ends = np.transpose([find_bounds(movement, _STEP_EXCLUDED_SHARE) for movement in by_step])
    start = min(np.quantile(starts, _OUTLIER_QUANTILE), step_starts.min())
    end = max(np.quantile(ends, 1 - _OUTLIER_QUANTILE), step_ends.max())
    half = np.clip((1 + 2 * _MARGIN) * (end - start), _MIN_SIDE, 1) / 2
    centre = np.clip((start + end) / 2, half, 1 - half)
    return round(float(centre - half), 3), round(float(centre + half), 3)


def _measure_movement(source: SourceSettings, recording: Recording, progress: TaskProgress) -> dict[str, Movement]:
    """By step. Every moving frame has about the same weight, so finger movements count as much as large reaches."""
    starts_s = [segment.start_s for segment in recording.segments]
    shrink, previous = Preprocessor(_THUMBNAIL), None
    movement: dict[str, Movement] = defaultdict(lambda: np.zeros((_THUMBNAIL.height, _THUMBNAIL.width)))
    for times_s, image in sample_frames(recording, source, _INTERVAL_S, progress):
        thumbnail = shrink(image).astype(np.int16)
        label = recording.segments[max(bisect(starts_s, times_s[-1]) - 1, 0)].label
        if previous is not None and label != BACKGROUND:
            change = np.abs(thumbnail - previous).max(2)
            # The median is what flicker, exposure and noise change everywhere.
            change = np.clip(change - 2 * np.median(change) - _NOISE_LEVEL, 0, _MAX_CHANGE)
            movement[label] += change / (change.sum() + 5 * _MAX_CHANGE)
        previous = thumbnail
    return movement
