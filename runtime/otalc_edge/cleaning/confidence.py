"""The probability that a confirmed segment is correct: that over half of its time is truly that step."""

import math
from collections import deque
from typing import NamedTuple

from otalc_edge.arrays import Floats
from otalc_edge.cleaning.decoding import probabilities
from otalc_edge.cleaning.settings import Coefficients

_MIN_PROBABILITY = 0.001


class Evidence(NamedTuple):
    """The inputs of the logistic model, in the order of `Coefficients`."""

    log_odds: float
    """Of the mean probability that the model gave the segment's class."""
    log_duration: float
    """Of the observed length in seconds."""

    def compute_confidence(self, coefficients: Coefficients) -> float:
        odds_weight, duration_weight, bias = coefficients
        return (1 + math.tanh((odds_weight * self.log_odds + duration_weight * self.log_duration + bias) / 2)) / 2


class EvidenceAccumulator:
    """Sums the probability of the open segment's class. Times are the moments that the predictions describe.

    Boundaries are backdated, so a prediction stays pending until `settle` says which segment it belongs to.
    """

    def __init__(self, scale: float, period_s: float) -> None:
        self._scale, self._period_s = scale, period_s
        self._pending: deque[tuple[float, Floats]] = deque()
        self._label: int | None = None
        self._total, self._count = 0.0, 0

    def add(self, moment_s: float, logits: Floats) -> None:
        self._pending.append((moment_s, probabilities(logits, self._scale)))

    def settle(self, end_s: float) -> None:
        """Assign the predictions before `end_s` to the open segment."""
        while self._pending and self._pending[0][0] < end_s:
            _, row = self._pending.popleft()
            if self._label is not None:
                self._total += float(row[self._label])
                self._count += 1

    def close_segment(self, end_s: float) -> Evidence:
        self.settle(end_s)
        return self._summarise(self._total, self._count)

    def open_segment(self, label: int) -> Evidence:
        """Call `close_segment` first, with this segment's start. Returns the evidence since then."""
        self._label, self._total, self._count = label, 0.0, 0
        return self._summarise(sum(float(row[label]) for _, row in self._pending), len(self._pending))

    def _summarise(self, total: float, count: int) -> Evidence:
        count = max(count, 1)
        mean = min(max(total / count, _MIN_PROBABILITY), 1 - _MIN_PROBABILITY)
        return Evidence(math.log(mean / (1 - mean)), math.log(count * self._period_s))
