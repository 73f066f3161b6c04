"""Sizes the training work to the amount of labelled footage."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from otalc_edge.labels.recordings import Recording
from otalc_edge.labels.segment import BACKGROUND, Segment
from otalc_export.training.frozen.sequences import SEQUENCE_COUNT, SEQUENCE_FRAMES
from otalc_export.training.recipe import FrozenRecipe

_ENCODED_FRAMES, _MAX_VIEWS = 45_000, 24
_QUICK_ENCODED_FRAMES, _QUICK_DURATION_S = 6_000, 480
_MIN_EXAMPLES = 4
"""Of the median step. With fewer, a fold leaves its network at most two or three examples of a step."""
_MAX_EPOCHS, _MAX_BATCHES = 25, 1600


def count_views(recipe: FrozenRecipe, frame_count: int, quick: bool) -> int:
    max_view_count = (_QUICK_ENCODED_FRAMES if quick else _ENCODED_FRAMES) // frame_count
    return recipe.views or min(max(max_view_count, 2), _MAX_VIEWS)


def count_batches(recipe: FrozenRecipe, segments: Sequence[Segment], frame_count: int, quick: bool) -> int:
    """For each network. 0 means that no network is trained."""
    if quick:
        return 0
    if recipe.steps is not None:
        return recipe.steps
    example_counts = Counter(segment.label for segment in segments if segment.label != BACKGROUND)
    if statistics.median(example_counts.values()) < _MIN_EXAMPLES:
        return 0
    return min(math.ceil(_MAX_EPOCHS * frame_count / (SEQUENCE_COUNT * SEQUENCE_FRAMES)), _MAX_BATCHES)


def estimate_cycle_s(segments: Sequence[Segment]) -> float:
    """The time that it takes to do each step once."""
    durations_s = defaultdict(list)
    for segment in segments:
        if segment.label != BACKGROUND:
            durations_s[segment.label].append(segment.end_s - segment.start_s)
    return sum(map(statistics.fmean, durations_s.values()))


def select_quick_recordings(recordings: Sequence[Recording]) -> list[Recording]:
    """The starts of evenly spaced recordings, about `_QUICK_DURATION_S` in all, and one example of any other step."""
    total_s = sum(recording.end_s for recording in recordings)
    with_steps = [recording for recording in recordings if any(s.label != BACKGROUND for s in recording.segments)]
    if total_s <= 1.5 * _QUICK_DURATION_S or not with_steps:
        return list(recordings)
    mean_s = statistics.fmean(recording.end_s for recording in with_steps)
    count = min(len(with_steps), max(2, round(_QUICK_DURATION_S / mean_s)))
    selected = []
    for index in range(count):
        recording, end_s = with_steps[index * len(with_steps) // count], 1.5 * _QUICK_DURATION_S / count
        segments = (replace(s, end_s=min(s.end_s, end_s)) for s in recording.segments if s.start_s < end_s)
        selected.append(replace(recording, segments=tuple(segments)))
    included_labels = {BACKGROUND, *(segment.label for recording in selected for segment in recording.segments)}
    for recording in with_steps:
        for segment in recording.segments:
            if segment.label not in included_labels:
                included_labels.add(segment.label)
                selected.append(replace(recording, name=f"{recording.name} ({segment.label})", segments=(segment,)))
    return selected
