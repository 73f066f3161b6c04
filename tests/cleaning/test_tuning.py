from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from otalc_edge.cleaning.baselines import modal_label, recursive_average
from otalc_edge.cleaning.habits import Habits
from otalc_edge.cleaning.replay import Replay
from otalc_edge.cleaning.search import Method
from otalc_edge.cleaning.settings import DecoderSettings
from otalc_edge.cleaning.tuning import tune
from otalc_edge.errors import InputError
from otalc_edge.scoring.track import Track
from predictions import STEPS, live_segments, perform, spelt


def in_order(count, cycles=1, **options):
    plan = [(label, 6 + index) for index, label in enumerate(STEPS)] * cycles
    return [perform(plan, seed=seed, **options) for seed in range(count)]


@pytest.mark.parametrize(("shortest_s", "least_s", "most_s"), [(6, 1.4, 1.7), (1, 0.4, 0.9)])
def test_on_easy_recordings_it_takes_plain_otalc_as_far_as_it_may_from_what_fails(shortest_s, least_s, most_s):
    plan = [(label, shortest_s + index) for index, label in enumerate(STEPS)]
    plan.insert(2, plan.pop(0))
    tuning = tune([perform(plan, seed=seed, lag_s=0.3) for seed in (0, 1)], STEPS, period_s=0.1, lag_s=0.3)
    assert tuning.chosen.method is Method.STATIC
    assert least_s <= tuning.settings.cutoff_s <= most_s
    assert tuning.scores.delay.median_s <= 2.001
    assert (tuning.scores.edit, tuning.scores.f1[50]) == (100, 100)


@pytest.mark.parametrize("noise", [1, 3, 4.5, 6])
def test_what_it_picks_from_recordings_in_order_decodes_a_shuffled_one(noise):
    tuning = tune(in_order(4, noise=noise), STEPS, period_s=0.1)
    shuffled = perform([(label, 8) for label in "DFACEB"], noise=min(noise, 2), seed=9)
    assert tuning.within_delay
    assert spelt(live_segments(shuffled, tuning.settings)) == "DFACEB"


def test_the_decoder_is_picked_where_it_wins_and_the_win_holds_on_other_recordings():
    recordings = in_order(12, cycles=2, noise=6.5)
    tuning = tune(recordings[:6], STEPS, period_s=0.1, max_delay_s=3)
    others = Replay(recordings[6:], STEPS, period_s=0.1)
    ours, otalc = (others.score(others.tracks(s)) for s in (tuning.settings, tuning.best(Method.STATIC, 3).settings))
    assert tuning.settings.decoder is not None
    assert ours.f1[50] > otalc.f1[50] + 3


def test_a_steady_lead_on_one_recording_is_enough_for_the_plain_decoder():
    tunings = [tune([one], STEPS, period_s=0.1) for one in in_order(6, noise=6.5)]
    leads = [t.chosen.score - t.best(Method.STATIC, 2).score for t in tunings if t.chosen.method is Method.DECODER]
    assert any(lead < 100 / len(STEPS) for lead in leads)
    assert np.mean(leads) > 0


def test_a_lag_that_the_model_understates_is_measured_and_taken_out():
    tuning = tune(in_order(2, lag_s=0.6), STEPS, period_s=0.1, lag_s=0.2)
    assert tuning.settings.offset_s == pytest.approx(0.4, abs=0.05)
    assert tuning.scores.accuracy > 99.5


def test_a_delay_that_cannot_be_met_is_said():
    tuning = tune(in_order(1, lag_s=1.0), STEPS, period_s=0.1, lag_s=1.0, max_delay_s=0.5)
    assert not tuning.within_delay
    assert tuning.scores.f1[50] == 100


def test_only_the_span_of_the_truth_is_scored():
    (whole,) = in_order(1, cycles=2)
    whole.logits[:450] = whole.logits[:450, ::-1]
    assert tune([replace(whole, truth=whole.truth[6:])], STEPS, period_s=0.1).scores.accuracy > 99.5


def test_a_model_that_is_never_right_and_a_step_that_it_lacks():
    recordings = [replace(one, logits=np.zeros((len(one.times_s), 2), np.float32)) for one in in_order(2)]
    tuning = tune(recordings, ["X", "Y"], period_s=0.1)
    assert (tuning.within_delay, tuning.scores.accuracy) == (False, 0)


def test_recordings_with_no_prediction_are_refused():
    empty = replace(in_order(1)[0], times_s=np.empty(0), logits=np.empty(0))
    with pytest.raises(InputError, match="longer than the model's window"):
        tune([empty], STEPS, period_s=0.1)


def test_class_cutoffs_follow_the_log_normal_fit():
    track = Track(np.cumsum([0.0, 1, 5, 4, 5, 16, 5, 9]), np.intc([0, 1, 0, 1, 0, 1, 2]))
    spread = np.log(4) * np.sqrt(2 / 3)
    expected = {"A": 4 / np.exp(spread), "B": 5}
    assert Habits([track], STEPS).class_cutoffs_s(1, 0.5) == pytest.approx(expected, rel=1e-3)
    assert Habits([track], STEPS).class_cutoffs_s(1, 2) == {"B": 5}


@given(st.lists(st.integers(0, 3), min_size=1, max_size=40), st.integers(1, 9))
def test_modal_smoothing_against_counting(labels, window):
    windows = (labels[max(0, end - window) : end] for end in range(1, len(labels) + 1))
    assert modal_label(np.intc(labels), window).tolist() == [max(seen[::-1], key=seen.count) for seen in windows]


def test_recursive_averaging_against_the_recursion():
    chances = np.random.default_rng(0).random((300, 4), np.float32)
    average, expected = 0, []
    for row in chances:
        average = np.exp(-1 / 7) * average + row
        expected.append(average.argmax())
    assert recursive_average(chances, 7).tolist() == expected


def test_a_prior_keeps_its_longest_evidence_when_a_few_cycles_cannot_overrule_it():
    recordings = [perform([(step, 5) for step in STEPS], noise=2, seed=seed) for seed in range(2)]
    prior = DecoderSettings(scale=1.25, evidence_s=0.5, confidence=0.6)
    decoder = tune(recordings, STEPS, period_s=0.1, max_delay_s=1.2, prior=prior).settings.decoder
    assert (decoder.scale, decoder.confidence, bool(decoder.follows)) == (1.25, 0.6, True)
    assert 0.37 < decoder.evidence_s <= 0.5
