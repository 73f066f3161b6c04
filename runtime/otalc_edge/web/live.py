"""What the loop leaves for viewers. It never waits for them, and with none it only keeps a short history."""

import math
import time
from collections import deque
from dataclasses import dataclass

from otalc_edge.analysis import Analysis
from otalc_edge.arrays import Image, Keypoints
from otalc_edge.cleaning.events import SegmentEnded, SegmentStarted
from otalc_edge.events import Event
from otalc_edge.motion.events import Primitive
from otalc_edge.procedure.events import CycleEnded, Deviation, ViewChanged
from otalc_edge.result import Result
from otalc_edge.source.events import SourceLost, SourceRestored
from otalc_edge.station.events import EventsLost, Trouble

FRAME_PERIOD_S = 1 / 15
_LEASE_S = 1.0
_NEWS = Deviation, CycleEnded, ViewChanged, SourceLost, SourceRestored, Trouble, EventsLost


@dataclass(frozen=True, eq=False)
class Glimpse:
    """A picture, and the pose that belongs to it."""

    image: Image
    keypoints: Keypoints | None


class Live:
    """The loop calls `update`. The server's thread calls `want_picture`, and otherwise only reads."""

    def __init__(self) -> None:
        self.time_s = 0.0
        self.step: str | None = None
        self.confidence: float | None = None
        self.uncertain = False
        self.count = 0
        self.keypoints: Keypoints | None = None
        self.primitive: Primitive | None = None
        self.glimpse: Glimpse | None = None
        self.lost: str | None = None
        """Why there is no picture."""
        self.raw: deque[tuple[float, str | None]] = deque([(0.0, None)], 1000)
        """Each label and when it began, as is `confirmed`."""
        self.confirmed: deque[tuple[float, str | None]] = deque([(0.0, None)], 400)
        self.news: deque[tuple[float, Event]] = deque(maxlen=20)
        """With the wall clock's time."""
        self._wanted_until_s = self._glimpse_due_s = -math.inf

    def want_picture(self) -> None:
        """A lease, so that a viewer who has stalled or vanished stops costing anything by itself."""
        self._wanted_until_s = time.monotonic() + _LEASE_S

    def update(self, result: Result, analysis: Analysis | None) -> None:
        self.time_s, self.step, self.uncertain, self.count = result.time_s, result.step, result.uncertain, result.count
        self.confidence = result.confidence
        for event in result.events:
            self._note(event)
        if result.frame is None or analysis is None:
            return
        pipeline = analysis.pipeline
        if result.keypoints is not None or pipeline.pose is None:
            self.keypoints = result.keypoints
        if result.prediction:
            self._note_raw(result.time_s - pipeline.lag_s, pipeline.classes[result.prediction.logits.argmax()])
        elif pipeline.motion and not pipeline.classifier:
            self._note_raw(result.time_s, pipeline.classes[pipeline.motion.state])

        now_s = time.monotonic()
        if now_s > self._wanted_until_s:
            self.glimpse = None
        elif now_s >= self._glimpse_due_s:
            self._glimpse_due_s = max(self._glimpse_due_s + FRAME_PERIOD_S, now_s)
            self.glimpse = Glimpse(result.frame.image.copy(), self.keypoints)

    def _note(self, event: Event) -> None:
        match event:
            case Primitive():
                self.primitive = event
            case SegmentStarted():
                self.confirmed.append((event.start_s, event.label))
            case SegmentEnded():
                self.confirmed.append((event.end_s, None))
            case SourceLost():
                self.lost, self.keypoints, self.glimpse = event.reason, None, None
                self._note_raw(event.start_s, None)
            case SourceRestored():
                self.lost = None
        if isinstance(event, _NEWS):
            self.news.append((time.time(), event))

    def _note_raw(self, time_s: float, label: str | None) -> None:
        if label != self.raw[-1][1]:
            self.raw.append((time_s, label))
