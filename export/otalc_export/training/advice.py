"""Judges from the held-out scores whether a model is fit to use, and says what to record next."""

from collections import Counter
from collections.abc import Sequence

from otalc_edge.labels.recordings import Recording
from otalc_edge.labels.segment import BACKGROUND
from otalc_edge.scoring.scores import Scores

MIN_F1 = 80
"""F1@50, in percent. Below it, more than one step in five is missed, misplaced or invented."""
_MIN_EXAMPLES = 5
_MIN_RECORDINGS = 4
_MAX_LISTED = 6


def build_advice(held_out_scores: Scores | None, recordings: Sequence[Recording]) -> tuple[str, ...]:
    """Sentences for the user. There are none if the model is fit to use."""
    if held_out_scores is None:
        return (
            "This model is untested, so it is not fit to use: no footage could be held out.",
            "Record at least one more whole cycle, by another operator.",
        )
    if (f1 := held_out_scores.f1[50]) >= MIN_F1:
        return ()
    advice = [f"This model is not fit to judge cycles: its held-out F1@50 is {int(f1)}, and {MIN_F1} is needed."]
    if len(recordings) < _MIN_RECORDINGS:
        advice.append(f"Record more operators, each in a file of their own: {_MIN_RECORDINGS} recordings or more.")
    example_counts = Counter(segment.label for recording in recordings for segment in recording.segments)
    rows = sorted(held_out_scores.per_class(), key=lambda row: row.f1_50)
    weak_steps = [row.label for row in rows if row.f1_50 < MIN_F1 and row.label != BACKGROUND]
    if rare := [step for step in weak_steps if example_counts[step] < _MIN_EXAMPLES]:
        advice.append(f"Record at least {_MIN_EXAMPLES} examples of: {_join_steps(rare)}.")
    if common := [step for step in weak_steps if step not in rare]:
        advice.append(
            f"Check that these steps are visible and labelled alike in every recording, or merge those that look the "
            f"same: {_join_steps(common)}."
        )
    return tuple(advice)


def _join_steps(steps: Sequence[str]) -> str:
    remainder = f" and {len(steps) - _MAX_LISTED} more" if len(steps) > _MAX_LISTED else ""
    return ", ".join(steps[:_MAX_LISTED]) + remainder
