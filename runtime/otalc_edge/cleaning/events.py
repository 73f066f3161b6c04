"""What the segmenter reports."""

from dataclasses import dataclass
from typing import ClassVar

from otalc_edge.events import Event


@dataclass(frozen=True, kw_only=True)
class SegmentStarted(Event):
    """A step is confirmed. It began at `start_s`, before `time_s`, and is never withdrawn."""

    type: ClassVar[str] = "segment_started"

    label: str
    start_s: float
    confidence: float = 1.0
    """The probability that the segment is correct, from the predictions up to its confirmation."""

    def describe(self) -> str:
        return f"{self.label} started at {self.start_s:.2f} s (confidence {self.confidence:.2f})"


@dataclass(frozen=True, kw_only=True)
class SegmentEnded(Event):
    type: ClassVar[str] = "segment_ended"

    label: str
    start_s: float
    end_s: float
    reason: str
    """`next_step`, `background`, or why the segmenter was flushed, such as `end` or `gap`."""
    repetitions: int = 0
    primitives: tuple[str, ...] = ()
    confidence: float = 1.0
    """The probability that the segment is correct, from all of its predictions."""

    def describe(self) -> str:
        text = f"{self.label} ended at {self.end_s:.2f} s, after {self.end_s - self.start_s:.2f} s"
        if self.repetitions:
            text += f" and {self.repetitions} repetition{'s' * (self.repetitions != 1)}"
        return f"{text} (confidence {self.confidence:.2f})"


@dataclass(frozen=True, kw_only=True)
class UncertaintyChanged(Event):
    """The confirmed label has not been predicted for a while, or that doubt is over. Its segment stays open."""

    type: ClassVar[str] = "uncertain"

    uncertain: bool
    label: str
    last_seen_s: float

    def describe(self) -> str:
        if self.uncertain:
            return f"uncertain: {self.label} has not been seen since {self.last_seen_s:.2f} s"
        return "no longer uncertain"
