"""The work area, the folds, and the footage that `--quick` takes."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from otalc_edge.action.preprocess import FULL_AREA, Framing
from otalc_edge.labels.recordings import Recording
from otalc_edge.labels.segment import Segment
from otalc_export.training.frame_cache import LabelledSpan
from otalc_export.training.frozen.budget import select_quick_recordings
from otalc_export.training.holdout import make_folds
from otalc_export.training.work_area import enclose_movement

CACHE = SimpleNamespace(find_index=int, images_per_stride=1)


def make_segments(labels, duration_s=1):
    return tuple(Segment(index * duration_s, (index + 1) * duration_s, label) for index, label in enumerate(labels))


def make_movement(left, top, right, bottom):
    movement = np.zeros((100, 100))
    movement[top:bottom, left:right] = 1
    return movement


def test_the_work_area_leaves_out_a_brief_reach_and_covers_a_shifted_camera():
    shifted = make_movement(30, 50, 70, 90)
    with_reach = make_movement(10, 50, 50, 90) + 0.5 * make_movement(80, 0, 90, 10)
    assert enclose_movement([{"a": with_reach}]) == pytest.approx((0.1, 0.5, 0.5, 0.9), abs=0.03)
    assert enclose_movement([{"a": with_reach}, {"a": shifted}])[::2] == pytest.approx((0.1, 0.7), abs=0.05)
    assert enclose_movement([{"a": np.zeros((100, 100))}, {}]) == FULL_AREA


def test_the_work_area_includes_a_short_step_that_is_done_elsewhere():
    steps = {"assemble": make_movement(10, 50, 50, 90), "put_away": 0.5 * make_movement(80, 0, 90, 10)}
    assert enclose_movement([steps]) == pytest.approx((0.08, 0, 0.91, 0.93), abs=0.02)


@given(st.integers(0, 99), st.integers(0, 99), st.integers(1, 100), st.integers(1, 100))
def test_any_movement_gives_a_valid_area_of_useful_size(left, top, width, height):
    area = enclose_movement([{"a": make_movement(left, top, left + width, top + height)}])
    rows, columns = Framing(area=area, crop=None).locate_crop(100, 100)
    assert 24 <= rows.stop - rows.start <= 100 - rows.start
    assert 24 <= columns.stop - columns.start <= 100 - columns.start


@given(st.integers(2, 30))
def test_each_recording_is_held_out_once_with_its_neighbours_and_never_trained_on_then(count):
    recordings = [LabelledSpan(f"{index:02}", CACHE, make_segments("ab")) for index in range(count)]
    idle = LabelledSpan("idle", CACHE, make_segments(["background"]))
    spans, splits = make_folds([idle, *recordings])
    assert [span for split in splits for span in split.held_out] == recordings
    for split in splits:
        assert sorted(span.name for span in [*split.training, *split.held_out]) == [span.name for span in spans]
        assert idle in split.training


@pytest.mark.parametrize(
    ("names", "expected"),
    [("a-1 a-2 b-1", "a-1 a-2|b-1"), ("B001 B002 D001 D003 E002", "B001 B002|D001 D003|E002"), ("O1 O2", "O1|O2")],
)
def test_one_operators_recordings_are_held_out_together(names, expected):
    _, splits = make_folds([LabelledSpan(name, CACHE, make_segments("ab")) for name in names.split()])
    assert "|".join(" ".join(span.name for span in split.held_out) for split in splits) == expected


def test_one_recording_is_split_between_cycles():
    _, splits = make_folds([LabelledSpan("a", CACHE, make_segments("abc" * 8))])
    assert ["".join(segment.label for segment in split.held_out[0].segments) for split in splits] == ["abcabc"] * 4


@pytest.mark.parametrize(("recording_count", "cycle_count"), [(1, 120), (30, 4)])
def test_quick_training_takes_a_few_minutes_that_show_every_step(recording_count, cycle_count):
    labels = [list("abc" * cycle_count) for _ in range(recording_count)]
    labels[-1][-2] = "rare"
    recordings = [Recording(str(index), None, make_segments(row, 10), ()) for index, row in enumerate(labels)]
    idle = Recording("idle", None, make_segments(["background"], 3600), ())
    selected = select_quick_recordings([idle, *recordings])
    assert 400 <= sum(recording.end_s - recording.segments[0].start_s for recording in selected) <= 800
    assert {segment.label for recording in selected for segment in recording.segments} == {"a", "b", "c", "rare"}
