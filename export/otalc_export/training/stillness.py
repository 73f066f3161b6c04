"""Measures how much the labelled steps move, so that the gate stops a still picture and none of them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from otalc_edge.action.gate import GateSettings, Movement
from otalc_edge.action.model_file import ModelInfo
from otalc_edge.labels.segment import BACKGROUND
from otalc_export.training.frame_cache import LabelledSpan
from otalc_export.training.progress import Progress

STILL_STEP_SHARE = 0.3
"""A step that is still for more of its time than this may be recognised with no movement at all."""
GENTLEST_SHARE = 0.25
"""A new worker may move this much less than usual in the quietest step, and still be seen to move."""
LARGEST_THRESHOLD = 20.0


def measure_stillness(spans: Sequence[LabelledSpan], info: ModelInfo, progress: Progress) -> GateSettings:
    defaults = GateSettings()
    changes: dict[str, Counter[int]] = defaultdict(Counter)
    for label, change, _ in _watch(spans, info, defaults.least_change, partial(progress, "Measuring movement")):
        changes[label][round(change)] += 1
    quietest = min(map(_median, changes.values()), default=0)
    least_change = float(np.clip(GENTLEST_SHARE * quietest, defaults.least_change, LARGEST_THRESHOLD))

    still: Counter[str] = Counter()
    longest: Counter[str] = Counter()
    for label, _, paused in _watch(spans, info, least_change, partial(progress, "Measuring pauses")):
        still[label] += paused > 0
        longest[label] = max(longest[label], paused)
    still_steps = sorted(label for label in changes if still[label] > STILL_STEP_SHARE * changes[label].total())
    pauses_s = [2 * longest[label] * info.stride_s for label in changes if label not in still_steps]
    pause_s = round(max([defaults.pause_s, *pauses_s]), 2)
    return GateSettings(least_change=least_change, still_steps=tuple(still_steps), pause_s=pause_s)


def _watch(
    spans: Sequence[LabelledSpan], info: ModelInfo, least_change: float, progress: Callable[[float], None]
) -> Iterator[tuple[str, float, int]]:
    """For each prediction within a step: its label, the change in its picture, and the strides it has been still."""
    total, done = sum(len(span.strides) for span in spans), 0
    for span in spans:
        movement, paused, last = Movement(least_change, info.frames, info.stride_s), 0, BACKGROUND
        labelled = zip(span.read_inputs(info.framing), span.get_labels(span.strides), strict=True)
        for number, (picture, label) in enumerate(labelled, 1):
            change = movement.update(picture)
            progress((done := done + 1) / total)
            counts = label != BACKGROUND and number >= info.frames
            paused = paused + 1 if counts and label == last and not movement.recent else 0
            last = label
            if counts:
                yield label, change, paused


def _median(histogram: Counter[int]) -> int:
    levels = sorted(histogram)
    return levels[np.searchsorted(np.cumsum([histogram[level] for level in levels]), histogram.total() / 2)]
