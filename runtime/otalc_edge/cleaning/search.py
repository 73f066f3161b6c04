"""Tries each cleaner over a grid of its settings."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from functools import partial
from itertools import product

import numpy as np

from otalc_edge.cleaning.baselines import modal_label, recursive_average
from otalc_edge.cleaning.cleaner import MAX_DECODER_CLASSES
from otalc_edge.cleaning.decoding import probabilities
from otalc_edge.cleaning.habits import Habits, calibrate, significant
from otalc_edge.cleaning.replay import Replay
from otalc_edge.cleaning.settings import CleanerSettings, DecoderSettings
from otalc_edge.scoring.scores import Spread
from otalc_edge.scoring.track import Track

_FOLDS = 5
_KAPPAS = (1.0, 1.5, 2.0, 2.5, 3.0)
_CONFIDENCES = (0.5, 0.7, 0.85, 0.95)
_LOOKS_TO_SEE = 0.4
_LOOKS_TO_WAIT = 5


class Method(Enum):
    RAW = "raw labels"
    RECURSIVE = "recursive averaging"
    MODAL = "modal smoothing"
    STATIC = "O-TALC, static"
    CLASS_BASED = "O-TALC, class-based"
    DECODER = "decoder"
    ORDERED_DECODER = "decoder, with order"


@dataclass(frozen=True)
class Trial:
    method: Method
    knobs: tuple[float, ...]
    """Its place in its method's grid."""
    detail: str
    settings: CleanerSettings | None
    """None for the baselines, which do not run live."""
    accuracy: float
    edit: float
    f1_50: float
    delay: Spread | None

    @property
    def score(self) -> float:
        """What tuning seeks to raise."""
        return (self.accuracy + self.edit + self.f1_50) / 3

    @property
    def delay_s(self) -> float:
        return math.inf if self.delay is None else self.delay.median_s


class Search:
    """What is learnt from the truth, such as steps' lengths, is never learnt from the recording that it is tried on."""

    def __init__(self, replay: Replay, max_delay_s: float, prior: DecoderSettings | None = None) -> None:
        """A `prior` fixes the decoder's `scale` and `confidence`."""
        self._replay, self._prior = replay, prior
        count = len(replay.truths)
        # Neighbours in the list tend to be alike, such as one operator's recordings, so they share a fold.
        self._folds = [fold.tolist() for fold in np.array_split(np.arange(count), min(count, _FOLDS))]
        self._habits = Habits(replay.truths, replay.classes)
        self._fold_habits = [
            Habits([truth for index, truth in enumerate(replay.truths) if index not in fold], replay.classes)
            for fold in self._folds
        ]
        self._typical_s = significant(float(np.concatenate([np.diff(truth.edges) for truth in replay.truths]).mean()))
        self._scale = prior.scale if prior else calibrate(replay) if replay.logits else 1.0
        # Lengths, in predictions: evenly up to the delay allowed, and a few beyond, to show what more would buy.
        reach = max(3.0, min(max_delay_s, self._typical_s, 150) / replay.period_s)
        lengths = np.concatenate((np.linspace(0, reach, 13), reach * np.array([1.25, 1.5, 2, 3])))
        self._lengths_s = [significant(min(600, n * replay.period_s)) for n in np.unique(lengths.round().clip(1))]

    def trials(self) -> Iterator[Trial]:
        yield from self._baselines()
        yield from self._otalc()
        if self._replay.logits and 1 < len(self._replay.classes) <= MAX_DECODER_CLASSES:
            yield from self._decoder()

    def _baselines(self) -> Iterator[Trial]:
        replay = self._replay
        yield self._trial(Method.RAW, (), "", None, replay.raw())
        for length_s in self._lengths_s:
            for method in (Method.MODAL, Method.RECURSIVE)[: 2 if replay.logits else 1]:
                tracks = smooth(replay, method, length_s, self._scale)
                yield self._trial(method, (length_s, self._scale), f"over {length_s:.3g} s", None, tracks)

    def _otalc(self) -> Iterator[Trial]:
        # A join longer than the cutoff acts as the cutoff too, so those pairs would be repeats.
        pairs = [(cutoff, join) for cutoff, join in product(self._lengths_s, repeat=2) if join <= cutoff]
        for cutoff_s, join_s in pairs:
            settings = CleanerSettings(cutoff_s=cutoff_s, join_s=join_s)
            detail = f"cutoff {cutoff_s:.3g} s, join {join_s:.3g} s"
            yield self._trial(Method.STATIC, (cutoff_s, join_s), detail, settings, self._replay.tracks(settings))
        coarse = self._lengths_s[1 :: max(1, len(self._lengths_s) // 6)]
        for kappa, (cutoff_s, join_s) in product(_KAPPAS, pairs):
            if cutoff_s in coarse and join_s in coarse and self._fold_habits[0].class_cutoffs_s(kappa, cutoff_s):
                detail = f"κ {kappa:g}, least {cutoff_s:.3g} s, join {join_s:.3g} s"
                make = partial(_class_based, kappa, cutoff_s, join_s)
                yield self._learnt(Method.CLASS_BASED, (kappa, cutoff_s, join_s), detail, make)

    def _decoder(self) -> Iterator[Trial]:
        period_s = self._replay.period_s
        methods = (Method.DECODER, Method.ORDERED_DECODER)[: min(2, len(self._folds))]
        looks_s = np.geomspace(max(period_s / 2, self._lengths_s[-1] / 40), self._lengths_s[-1] / 2, 12)
        confidences = (self._prior.confidence,) if self._prior else _CONFIDENCES
        for method, look_s, confidence in product(methods, map(significant, looks_s), confidences):
            decoder = DecoderSettings(
                scale=self._scale,
                evidence_s=look_s,
                confidence=confidence,
                min_seen_s=significant(_LOOKS_TO_SEE * look_s),
                max_wait_s=significant(_LOOKS_TO_WAIT * look_s),
                typical_s=self._typical_s,
            )
            detail = f"evidence {look_s:.3g} s, confidence {confidence:g}"
            make = partial(_decoding, decoder, method is Method.ORDERED_DECODER)
            yield self._learnt(method, (math.log(look_s), confidence), detail, make)

    def _learnt(
        self, method: Method, knobs: tuple[float, ...], detail: str, make: Callable[[Habits], CleanerSettings]
    ) -> Trial:
        folds = zip(self._folds, self._fold_habits, strict=True)
        tracks = [track for fold, habits in folds for track in self._replay.tracks(make(habits), fold)]
        return self._trial(method, knobs, detail, make(self._habits), tracks)

    def _trial(
        self,
        method: Method,
        knobs: tuple[float, ...],
        detail: str,
        settings: CleanerSettings | None,
        tracks: list[Track],
    ) -> Trial:
        scores = self._replay.score(tracks)
        return Trial(method, knobs, detail, settings, scores.accuracy, scores.edit, scores.f1[50], scores.delay)


def smooth(replay: Replay, method: Method, length_s: float, scale: float) -> list[Track]:
    """A baseline that follows a change of step after `length_s`, and is backdated by as much, as O-TALC is."""
    rows = round(length_s / replay.period_s)
    if method is Method.MODAL:
        return replay.uncleaned(lambda i: modal_label(replay.labels[i], 2 * rows + 1), rows * replay.period_s)
    memory = (rows + 0.5) / math.log(2)
    return replay.uncleaned(
        lambda i: recursive_average(probabilities(replay.logits[i], scale), memory), rows * replay.period_s
    )


def _class_based(kappa: float, cutoff_s: float, join_s: float, habits: Habits) -> CleanerSettings:
    return CleanerSettings(cutoff_s=cutoff_s, join_s=join_s, class_cutoffs_s=habits.class_cutoffs_s(kappa, cutoff_s))


def _decoding(decoder: DecoderSettings, ordered: bool, habits: Habits) -> CleanerSettings:
    learnt = {"durations_s": habits.durations_s, "follows": habits.follows if ordered else {}}
    return CleanerSettings(decoder=decoder.model_copy(update=learnt))
