"""Chooses the footage to score on: whole recordings, or whole cycles when there is only one recording."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from otalc_edge.labels.segment import BACKGROUND
from otalc_export.training.frame_cache import LabelledSpan

HELD_OUT_SHARE = 0.3
MAX_FOLDS = 4
_FINAL_NUMBER = re.compile(r"[-_ ]?\d+$")


@dataclass(frozen=True)
class Split:
    training: Sequence[LabelledSpan]
    held_out: Sequence[LabelledSpan]

    @property
    def untaught_steps(self) -> set[str]:
        """Those that only the held-out spans show."""
        taught = {step for span in self.training for step in span.steps}
        return {step for span in self.held_out for step in span.steps} - taught


def make_folds(recordings: Sequence[LabelledSpan]) -> tuple[list[LabelledSpan], list[Split]]:
    """All spans, and splits that hold out each span with steps once. One cycle alone gives no split.

    Names that differ only in a final number, such as `a-1` and `a-2`, are one operator's and share a fold. If all
    names are of that kind, neighbours share one.
    """
    with_steps = [recording for recording in recordings if recording.steps]
    if is_one_recording := len(with_steps) == 1:
        parts = _split_cycles(with_steps[0], np.arange(1, MAX_FOLDS) / MAX_FOLDS)
        with_steps = [part for part in parts if part.strides]
    spans = with_steps + [recording for recording in recordings if not recording.steps]
    if len(with_steps) < 2:
        return spans, []
    operators = [_FINAL_NUMBER.sub("", span.name) for span in with_steps]
    keys = operators if len(set(operators)) > 1 and not is_one_recording else [span.name for span in with_steps]
    distinct_keys = list(dict.fromkeys(keys))
    splits = []
    for fold_keys in np.array_split(np.array(distinct_keys), min(len(distinct_keys), MAX_FOLDS)):
        held_out = [span for span, key in zip(with_steps, keys, strict=True) if key in fold_keys]
        splits.append(Split([span for span in spans if span not in held_out], held_out))
    return spans, splits


def hold_out(recordings: Sequence[LabelledSpan], seed: int) -> tuple[list[LabelledSpan], list[LabelledSpan]]:
    """What to learn from first, and what to score on. The second is empty if there is just one cycle."""
    with_steps = [recording for recording in recordings if recording.steps]
    held = _choose(with_steps, seed) if len(with_steps) > 1 else []
    kept = [recording for recording in recordings if recording not in held]
    if len(with_steps) == 1 and len(parts := _split_cycles(with_steps[0], [1 - HELD_OUT_SHARE])) > 1:
        kept[kept.index(with_steps[0])], held = parts[0], [parts[1]]
    return kept, held


def _choose(recordings: Sequence[LabelledSpan], seed: int) -> list[LabelledSpan]:
    """At random, but never taking the last example of a step while there is another choice."""
    candidates = [recordings[number] for number in np.random.default_rng(seed).permutation(len(recordings))]
    examples = Counter(step for recording in recordings for step in recording.steps)
    held: list[LabelledSpan] = []
    for recording in candidates:
        if len(held) < round(HELD_OUT_SHARE * len(recordings)) and all(examples[s] > 1 for s in recording.steps):
            held.append(recording)
            examples.subtract(recording.steps)
    return held or [min(candidates, key=lambda recording: sum(examples[step] == 1 for step in recording.steps))]


def _split_cycles(recording: LabelledSpan, fractions: Iterable[float]) -> list[LabelledSpan]:
    """Cut at the cycle starts nearest to `fractions` of its length. The first step that recurs starts a cycle."""
    segments = recording.segments
    counts = Counter(segment.label for segment in segments if segment.label != BACKGROUND)
    opener = next((label for label, count in counts.items() if count > 1), None)
    starts = [index for index, segment in enumerate(segments) if segment.label == opener][1:]
    if not starts:
        return [recording]
    starts_s = np.array([segments[index].start_s for index in starts])
    cuts = sorted({starts[np.abs(starts_s - fraction * segments[-1].end_s).argmin()] for fraction in fractions})
    names = [recording.name, *(f"{recording.name} from {segments[cut].start_s:.0f} s" for cut in cuts)]
    bounds = pairwise([0, *cuts, len(segments)])
    return [replace(recording, name=name, segments=segments[a:b]) for name, (a, b) in zip(names, bounds, strict=True)]
