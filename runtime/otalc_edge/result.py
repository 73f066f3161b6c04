"""What one turn of the loop produced."""

from dataclasses import dataclass, field

from otalc_edge.action.classifier import Prediction
from otalc_edge.arrays import Keypoints
from otalc_edge.events import Event
from otalc_edge.source.frame import Frame


@dataclass(slots=True)
class Result:
    """The arrays are valid only until the next result: copy what you keep."""

    time_s: float = 0.0
    """On the source's timeline. It goes on while the source is lost."""
    events: list[Event] = field(default_factory=list)
    frame: Frame | None = None
    """The whole picture. None while the source is silent, and for the events that close a run."""
    keypoints: Keypoints | None = None
    """In the whole picture's pixels. None where pose did not run."""
    prediction: Prediction | None = None
    step: str | None = None
    """The confirmed step."""
    confidence: float | None = None
    """Of the confirmed step, as its `segment_started` gave it."""
    uncertain: bool = False
    count: int = 0
    """Repetitions since the run began."""
    spent_s: dict[str, float] = field(default_factory=dict)
    """The time that each stage took."""
    began_s: dict[str, float] = field(default_factory=dict)
    """When each stage began, on the loop's clock."""

    def stamp(self, stage: str, began_s: float, ended_s: float) -> float:
        self.began_s[stage], self.spent_s[stage] = began_s, ended_s - began_s
        return ended_s
