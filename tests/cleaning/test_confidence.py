import numpy as np
import pytest

from otalc_edge.cleaning.confidence import Evidence
from otalc_edge.cleaning.confidence_fit import fit_logistic
from otalc_edge.cleaning.events import SegmentEnded, SegmentStarted
from otalc_edge.cleaning.replay import Predictions
from otalc_edge.cleaning.settings import CleanerSettings, DecoderSettings
from otalc_edge.cleaning.tuning import tune
from otalc_edge.labels.segment import Segment
from otalc_edge.scoring.track import Track, Vocabulary
from predictions import STEPS, live_events, perform


@pytest.mark.parametrize("settings", [CleanerSettings(), CleanerSettings(decoder=DecoderSettings())])
def test_uncalibrated_confidence_is_the_mean_probability_over_the_segment_alone(settings):
    probabilities = np.repeat([[0.9, 0.1], [0.05, 0.95], [0.25, 0.75], [0.98, 0.02]], 50, axis=0)
    predictions = Predictions(np.arange(200) / 10 + 0.55, np.log(probabilities, dtype="f"), [Segment(0, 20.5, "A")])
    events = live_events(predictions, settings, lag_s=0.5, classes=("A", "B"))
    assert [event.confidence for event in events] == pytest.approx([0.9, 0.9, 0.95, 0.85, 0.98, 0.98], abs=0.002)


def test_the_logistic_fit_recovers_known_coefficients_and_stays_finite_without_mistakes():
    rng = np.random.default_rng(0)
    evidence = [Evidence(*row) for row in rng.normal(size=(5000, 2))]
    correct = [rng.random() < row.compute_confidence((2, -0.5, 1)) for row in evidence]
    assert fit_logistic(evidence, correct) == pytest.approx((2, -0.5, 1), abs=0.15)
    assert np.abs(fit_logistic(evidence[:5], [True] * 5)).max() < 3


def test_tuned_confidence_matches_the_share_of_correct_segments_on_new_recordings():
    def make_predictions(seed):
        plan = [(step, 2 + index % 4) for index, step in enumerate(STEPS * 8)]
        return perform(plan, noise=6, seed=seed)

    settings = tune(map(make_predictions, range(20, 32)), STEPS, period_s=0.1, max_delay_s=0.5).settings
    for event_type in SegmentStarted, SegmentEnded:
        rows = []
        for predictions in map(make_predictions, range(10, 20)):
            truth, events = (
                Track.from_segments(predictions.truth, Vocabulary(STEPS)),
                live_events(predictions, settings),
            )
            ended = [event for event in events if isinstance(event, SegmentEnded)]
            for event, end in zip((event for event in events if isinstance(event, event_type)), ended, strict=True):
                rows.append(
                    (event.confidence, truth.measure_share(STEPS.index(end.label), end.start_s, end.end_s) > 0.5)
                )
        confidence, correct = np.transpose(rows)
        low = confidence < np.median(confidence)
        assert event_type is SegmentStarted or correct[low].mean() < correct[~low].mean() - 0.1
        for half in low, ~low:
            assert confidence[half].mean() == pytest.approx(correct[half].mean(), abs=0.07)
