"""Turns a stream of predictions into segment events."""

from collections.abc import Sequence

import numpy as np

from otalc_edge.arrays import Floats
from otalc_edge.cleaning.cleaner import Cleaner
from otalc_edge.cleaning.confidence import EvidenceAccumulator
from otalc_edge.cleaning.events import SegmentEnded, SegmentStarted, UncertaintyChanged
from otalc_edge.cleaning.settings import CleanerSettings
from otalc_edge.events import Event
from otalc_edge.labels.segment import BACKGROUND


class Segmenter:
    """Confirms steps from predictions that come about `period_s` apart and describe the moment `lag_s` before.

    `background` is no step: confirming it ends the open segment and starts none.

    >>> segmenter = Segmenter(["pick", "place"], CleanerSettings(cutoff_s=1), period_s=0.5)
    >>> [event.describe() for time_s in (0, 0.5) for event in segmenter.update(time_s, np.float32([3, 1]))]
    ['pick started at 0.00 s (confidence 0.88)']
    """

    def __init__(
        self, classes: Sequence[str], settings: CleanerSettings, *, period_s: float, lag_s: float = 0.0
    ) -> None:
        self._classes, self._period_s, self._lag_s = classes, period_s, lag_s
        self._calibration = settings.calibration
        self._uncertain_after_s = settings.uncertain_after_s
        self._cleaner = Cleaner(classes, settings, period_s=period_s, lag_s=lag_s)
        self.reset()

    def reset(self) -> None:
        self.label: str | None = None
        """The last confirmed class."""
        self.confidence: float | None = None
        """Of the open segment, at its confirmation."""
        self.uncertain = False
        self._evidence = EvidenceAccumulator(self._calibration.scale, self._period_s)
        self._origin_s: float | None = None
        self._running = False
        self._start_s = self._seen_s = 0.0

    def begin(self, time_s: float) -> None:
        """Give the time of the first frame. Otherwise it is taken to be a window, twice the lag, before the first
        prediction."""
        self._origin_s = time_s

    def update(self, time_s: float, logits: Floats) -> list[Event]:
        """Take the prediction whose newest frame came at `time_s`."""
        if not self._running:
            origin_s = time_s - 2 * self._lag_s if self._origin_s is None else self._origin_s
            self._cleaner.begin(max(origin_s, self._start_s), time_s)
            self._running = True
        events: list[Event] = []
        self._evidence.add(time_s - self._lag_s, logits)
        for number, start_s in self._cleaner.update(time_s, logits):
            label = self._classes[number]
            events += self._close(time_s, start_s, BACKGROUND if label == BACKGROUND else "next_step")
            self.label, self._start_s, self._seen_s = label, start_s, time_s
            confidence = self._evidence.open_segment(number).compute_confidence(self._calibration.started)
            self.confidence = None if label == BACKGROUND else confidence
            if label != BACKGROUND:
                events.append(SegmentStarted(time_s=time_s, label=label, start_s=start_s, confidence=confidence))
        self._evidence.settle(self._cleaner.settled_s)
        if self._classes[int(np.argmax(logits))] == self.label:
            events += self._doubt(time_s, False)
            self._seen_s = time_s
        elif time_s - self._seen_s >= self._uncertain_after_s:
            events += self._doubt(time_s, True)
        return events

    @property
    def settled_s(self) -> float:
        """The labels up to this time are final: the open step has surely lasted until then."""
        return self._cleaner.settled_s if self._running else self._start_s

    def flush(self, time_s: float, reason: str) -> list[Event]:
        """End the open segment at `time_s`, and start afresh."""
        end_s = max(time_s, self._start_s)
        events = self._close(time_s, end_s, reason)
        self.reset()
        self._start_s = end_s
        return events

    def _close(self, time_s: float, end_s: float, reason: str) -> list[Event]:
        events = self._doubt(time_s, False)
        evidence = self._evidence.close_segment(end_s)
        if self.label is not None and self.label != BACKGROUND:
            events.append(
                SegmentEnded(
                    time_s=time_s,
                    label=self.label,
                    start_s=self._start_s,
                    end_s=end_s,
                    reason=reason,
                    confidence=evidence.compute_confidence(self._calibration.ended),
                )
            )
        return events

    def _doubt(self, time_s: float, uncertain: bool) -> list[Event]:
        if self.label is None or uncertain == self.uncertain:
            return []
        self.uncertain = uncertain
        return [UncertaintyChanged(time_s=time_s, uncertain=uncertain, label=self.label, last_seen_s=self._seen_s)]
