import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from otalc_edge.labels.segment import Segment
from otalc_export.training.augment import estrange, jitter
from otalc_export.training.frame_cache import LabelledSpan
from otalc_export.training.holdout import hold_out
from otalc_export.training.sampling import dense_clip, surround_clip
from otalc_export.training.start import window_frames


def span(name, labels):
    return LabelledSpan(name, None, tuple(Segment(at, at + 1, label) for at, label in enumerate(labels.split())))


def labels_of(spans):
    return [" ".join(segment.label for segment in part.segments) for part in spans]


@given(st.integers(100, 200), st.integers(1, 60), st.integers(1, 16), st.integers(1, 3), st.integers(0, 99))
def test_a_surround_clip_has_its_middle_in_the_segment_and_a_dense_one_all_of_it(start, length, frames, spacing, seed):
    segment, rng = range(start, start + length), np.random.default_rng(seed)
    surround = surround_clip(segment, range(1000), frames, spacing, rng)
    assert surround == list(range(surround[0], surround[0] + frames * spacing, spacing))
    assert (surround[0] + surround[-1]) // 2 in segment
    assert set(dense_clip(segment, frames, spacing, rng)) <= set(segment)
    assert set(surround_clip(segment, segment, frames, spacing, rng)) <= set(segment)


def test_surround_clips_reach_half_a_window_past_each_end():
    rng = np.random.default_rng(0)
    seen = {number for _ in range(200) for number in surround_clip(range(50, 54), range(99), 8, 2, rng)}
    assert (min(seen), max(seen)) == (43, 60)


def test_left_stays_left_unless_flips_are_asked_for():
    picture = np.zeros((80, 120, 3), np.uint8)
    picture[:, :60] = 200
    out = np.empty((2, 64, 96, 3), np.uint8)

    def mirrored(flip):
        for seed in range(30):
            jitter([picture, picture], out, np.random.default_rng(seed), 0.5, flip)
            assert np.array_equal(out[0], out[1])
            yield out[..., :48, :].mean() < out[..., 48:, :].mean()

    assert not any(mirrored(flip=False))
    assert any(mirrored(flip=True))


def test_a_strange_scene_has_the_form_of_a_clip_and_is_not_it():
    clip = list(np.random.default_rng(0).integers(256, size=(3, 80, 120, 3), dtype=np.uint8))
    for seed in range(12):
        strange = np.stack(estrange(clip, np.random.default_rng(seed)))
        assert (strange.shape, strange.dtype) == ((3, 80, 120, 3), np.uint8)
        assert (strange != clip).mean() > 0.8


@given(st.integers(0, 50))
def test_the_only_example_of_a_step_is_not_held_out_while_there_is_a_choice(seed):
    recordings = [span("rare", "a b c"), *(span(str(n), "a b") for n in range(4)), span("idle", "background")]
    kept, held = hold_out(recordings, seed)
    assert len(held) == 2
    assert {"rare", "idle"} <= {part.name for part in kept}
    assert sorted(part.name for part in kept + held) == sorted(part.name for part in recordings)


def test_one_recording_is_cut_between_cycles():
    kept, held = hold_out([span("one", "set_up a b background a b background a b")], 0)
    assert (labels_of(kept), labels_of(held)) == (["set_up a b background a b background"], ["a b"])


def test_one_cycle_cannot_be_held_out():
    kept, held = hold_out([span("one", "background a b background")], 0)
    assert (len(kept), held) == (1, [])


def test_the_window_shrinks_to_fit_short_steps():
    assert window_frames([Segment(0, 10, "a"), Segment(10, 10.2, "background")], 0.125) == 8
    assert window_frames([Segment(0, 10, "a"), Segment(10, 11, "b")], 0.125) == 4
