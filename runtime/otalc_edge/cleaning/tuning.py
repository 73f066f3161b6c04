"""Chooses the cleaner's settings from held-out predictions."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from otalc_edge.cleaning.confidence_fit import fit_calibration
from otalc_edge.cleaning.habits import significant
from otalc_edge.cleaning.replay import Predictions, Replay
from otalc_edge.cleaning.search import Method, Search, Trial
from otalc_edge.cleaning.settings import CleanerSettings, DecoderSettings
from otalc_edge.errors import ConfigError
from otalc_edge.scoring.scores import Scores

LIVE_METHODS = Method.STATIC, Method.CLASS_BASED, Method.DECODER, Method.ORDERED_DECODER
"""The simplest first."""
_LEAST_LEAD = 0.5
_PRIOR_WEIGHT = 3
"""The lead that overrules a prior, as a multiple of what chance could give."""
_DELAY_DEVIATION_S = 2.0
"""Divided by the square root of the step count, about the standard error of a median delay."""
_LEAST_BOUNDARIES = 8
_ROUNDING_S = 1e-6


@dataclass(frozen=True)
class Tuning:
    settings: CleanerSettings
    scores: Scores
    """Of those settings on the recordings given, as the live loop would run them."""
    chosen: Trial
    trials: tuple[Trial, ...]
    max_delay_s: float

    @property
    def within_delay(self) -> bool:
        """False when no setting was quick enough, or when the one that suits a prior is slightly slower."""
        return self.chosen.delay_s <= self.max_delay_s + _ROUNDING_S

    def best(self, method: Method, max_delay_s: float) -> Trial | None:
        return _best(self.trials, method, max_delay_s, _steps(self.scores))


def tune(
    recordings: Iterable[Predictions],
    classes: Sequence[str],
    *,
    period_s: float,
    lag_s: float = 0.0,
    max_delay_s: float = 2.0,
    prior: DecoderSettings | None = None,
) -> Tuning:
    """The best settings whose median delay, from a step's true start to its confirmation, is within `max_delay_s`.

    `prior` is a decoder that is known to suit this kind of model, with the longest `evidence_s` that does. Only that
    length is then tuned, unless another cleaner clearly wins. A few held-out cycles are too noisy to choose more.
    """
    check_max_delay(max_delay_s)
    replay = Replay(recordings, classes, period_s=period_s, lag_s=lag_s)
    trials = tuple(Search(replay, max_delay_s, prior).trials())
    steps = sum(len(truth.labels) for truth in replay.truths)
    limit_s = max(max_delay_s, min(trial.delay_s for trial in trials if trial.method in LIVE_METHODS))
    chosen, *others = filter(None, (_best(trials, method, limit_s, steps) for method in LIVE_METHODS))
    luck = max(_LEAST_LEAD, 100 / steps)  # Two stray segments, each worth about 50 / steps points.
    for trial in others:
        lead = trial.score - chosen.score
        if trial.method is Method.DECODER and chosen.edit < 100 and lead > -luck:
            # It assumes no more about the work than O-TALC does, so a steady lead will do where that makes mistakes.
            if max(_mean_lead(trials, trial.method, chosen.method, limit_s), lead) > _LEAST_LEAD:
                chosen = trial
        elif lead > luck:
            chosen = trial
    tolerance_s = _DELAY_DEVIATION_S / math.sqrt(steps) if prior else 0.0
    if prior and (preferred := _find_longest_evidence_decoder(trials, prior.evidence_s, limit_s + tolerance_s)):
        chosen = preferred if chosen.score - preferred.score <= _PRIOR_WEIGHT * max(luck, 1) else chosen
    assert chosen.settings is not None
    settings, scores = _correct_boundaries(replay, chosen.settings)
    if scores.delay is not None:  # An ordinary wait for the next step's confirmation is no cause for doubt.
        patience_s = min(3600, max(settings.uncertain_after_s, 2 * (scores.delay.median_s - lag_s)))
        settings = settings.model_copy(update={"uncertain_after_s": significant(patience_s)})
    if replay.logits:
        settings = settings.model_copy(update={"calibration": fit_calibration(replay, replay.tracks(settings))})
    return Tuning(settings, scores, chosen, trials, max_delay_s)


def check_max_delay(max_delay_s: float) -> None:
    if not 0 < max_delay_s < math.inf:
        raise ConfigError(f"--max-delay must be a number of seconds above 0, not {max_delay_s}.")


def _steps(scores: Scores) -> int:
    return sum(len(truth.labels) for truth, _ in scores.pairs)


def _best(trials: Sequence[Trial], method: Method, max_delay_s: float, steps: int) -> Trial | None:
    """Of the settings that tie for the best score, the furthest from those that fail.

    That is the one nearest the middle of all that score as well. Those that are only too slow count towards the middle:
    a few recordings show few of a model's mistakes, and a longer wait also outlasts the ones that they did not show.
    """
    own = [trial for trial in trials if trial.method is method]
    allowed = [trial for trial in own if trial.delay_s <= max_delay_s + _ROUNDING_S]
    if not allowed:
        return None
    tie = np.clip(25 / steps, 0.1, 1)  # Half a stray segment.
    top = max(trial.score for trial in allowed)
    good = [trial for trial in allowed if trial.score >= top - tie]
    sound = [trial for trial in own if trial.score >= top - tie]
    knobs = np.array([trial.knobs for trial in sound])
    middle, spread = knobs.mean(axis=0), knobs.std(axis=0) + 1e-9
    middle_s = statistics.fmean([trial.delay_s for trial in sound if trial.delay] or [0])

    def distance(trial: Trial) -> tuple[float, float, float]:
        """The delay comes first, since a cleaner's knobs can make up for each other."""
        offsets = (trial.knobs - middle) / spread
        return round(abs(trial.delay_s - middle_s), 2), round(float(offsets @ offsets), 6), -trial.score

    return min(good, key=distance)


def _find_longest_evidence_decoder(trials: Sequence[Trial], max_evidence_s: float, max_delay_s: float) -> Trial | None:
    """The decoder with the longest evidence within both limits; with the learnt order, if that could be tried."""
    candidates = {
        (trial.method is Method.ORDERED_DECODER, decoder.evidence_s): trial
        for trial in trials
        if trial.settings and (decoder := trial.settings.decoder)
        if decoder.evidence_s <= max_evidence_s and trial.delay_s <= max_delay_s + _ROUNDING_S
    }
    return candidates[max(candidates)] if candidates else None


def _mean_lead(trials: Sequence[Trial], method: Method, rival: Method, max_delay_s: float) -> float:
    """Of one method's best score over another's, across the longer delays. At any one, a stray segment can decide."""
    leads = []
    for limit_s in np.linspace(0.6, 1, 9) * (max_delay_s + _ROUNDING_S):
        ours, theirs = ([t.score for t in trials if t.method is m and t.delay_s <= limit_s] for m in (method, rival))
        if ours and theirs:
            leads.append(max(ours) - max(theirs))
    return statistics.fmean(leads or [0])


def _correct_boundaries(replay: Replay, settings: CleanerSettings) -> tuple[CleanerSettings, Scores]:
    """Take out any lateness that the boundaries have in common, if that helps."""
    scores = replay.score(replay.tracks(settings))
    # Frame labels go on to `clean`, which moves no boundary.
    if not replay.logits or len(scores.boundary_errors_s) < _LEAST_BOUNDARIES:
        return settings, scores
    offset_s = round(float(np.clip(np.median(scores.boundary_errors_s), -min(replay.lag_s, 60), 60)), 3)
    moved = settings.model_copy(update={"offset_s": offset_s})
    moved_scores = replay.score(replay.tracks(moved))
    helps = moved_scores.accuracy > scores.accuracy and moved_scores.f1[50] >= scores.f1[50]
    return (moved, moved_scores) if helps else (settings, scores)
