"""Takes one frame through both branches."""

from collections.abc import Callable

import numpy as np

from otalc_edge.action.classifier import Classifier
from otalc_edge.budget.governor import Rates
from otalc_edge.budget.threads import planned
from otalc_edge.cleaning.segmenter import Segmenter
from otalc_edge.config import Config
from otalc_edge.errors import ConfigError
from otalc_edge.events import Event
from otalc_edge.motion.analyser import ABSENT, STATES, MotionAnalyser
from otalc_edge.pose.estimator import open_estimator
from otalc_edge.result import Result
from otalc_edge.segment_motion import SegmentMotion
from otalc_edge.skeleton import skeleton_for
from otalc_edge.source.frame import Frame, Source

_CERTAIN = 20 * np.eye(len(STATES), dtype=np.float32)
"""For each state, logits that leave no probability to the others."""


class Pipeline:
    """Without a model, the motion branch's state is what gets cleaned into segments."""

    def __init__(self, config: Config, source: Source, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._frame_period_s = 1 / source.fps
        self.region = self._rows, self._columns = config.source.region_in(source.width, source.height)

        self.classifier = None
        self.classes: tuple[str, ...] = STATES
        self.period_s, self.lag_s, self.cleaner = self._frame_period_s, 0.0, config.cleaner
        if model := config.action.model:
            engine = planned(config.engine, model)
            self.classifier = Classifier(model, engine, fps=source.fps, hop_frames=config.action.hop_frames)
            info = self.classifier.info
            if "region" not in config.source.model_fields_set and info.region not in (None, config.source.region):
                raise ConfigError(
                    f"{model} was taught on a part of the picture. Run it with the config that `train` wrote beside "
                    f"it, or give --region {','.join(f'{edge:g}' for edge in info.region or ())}."
                )
            self.classes, self.period_s, self.lag_s = info.classes, self.classifier.period_s, info.lag_s
            self.cleaner = info.cleaner.overridden_by(config.cleaner)
        self.segmenter = Segmenter(self.classes, self.cleaner, period_s=self.period_s, lag_s=self.lag_s)

        self.pose = None if config.pose.kind == "off" else open_estimator(config.pose, planned(config.engine))
        self.skeleton = skeleton_for(self.pose.joints) if self.pose else None
        self.motion = MotionAnalyser(self.skeleton, config.motion) if self.skeleton else None
        self._origin_px = np.array([self._columns.start, self._rows.start, 0, 0], np.float32)
        self._segment_motion = SegmentMotion()
        self._pose_every, self._pose_due = 1, 0
        self._last_s: float | None = None

    @property
    def providers(self) -> dict[str, str]:
        branches = {"action": self.classifier, "pose": self.pose}
        return {name: branch.provider for name, branch in branches.items() if branch}

    def set_rates(self, rates: Rates) -> None:
        self._pose_every = rates.pose_every
        if self.classifier:
            self.classifier.shed(rates.fewer_predictions)

    def update(self, whole: Frame) -> Result:
        clock, time_s = self._clock, whole.time_s
        frame = Frame(whole.image[self._rows, self._columns], whole.index, time_s)
        result = Result(time_s, frame=whole)
        if self._last_s is None:
            self.segmenter.begin(time_s)
        self._last_s = time_s
        scored, now_s = None, clock()

        if self.pose and self.motion and frame.index >= self._pose_due:
            self._pose_due = frame.index + self._pose_every
            result.keypoints = self.pose.update(frame) + self._origin_px
            now_s = result.stamp("pose", now_s, clock())
            result.events += self.motion.update(time_s, result.keypoints)
            now_s = result.stamp("motion", now_s, clock())

        if self.classifier:
            vacant = self.motion is not None and self.motion.state == ABSENT
            result.prediction = self.classifier.update(frame, vacant)
            if result.prediction:
                now_s = result.stamp("action", now_s, clock())
                scored = result.prediction.time_s, result.prediction.logits
        elif self.motion:
            scored = time_s, _CERTAIN[self.motion.state]

        if scored:
            result.events += self.segmenter.update(*scored)
            result.stamp("cleaning", now_s, clock())

        result.events = self._segment_motion.update(result.events)
        return self._with_state(result)

    def idle(self, time_s: float) -> Result:
        """The result of a turn with no frame."""
        return self._with_state(Result(time_s))

    def flush(self, reason: str) -> list[Event]:
        """Close what is open, and forget what came before: the next frame, if any, follows a gap."""
        if self._last_s is None:
            return []
        events: list[Event] = []
        if self.pose and self.motion:
            events += self.motion.flush()
            self.motion.reset()
            self.pose.reset()
        if self.classifier:
            self.classifier.reset()
        events += self.segmenter.flush(self._last_s + self._frame_period_s, reason)
        self._last_s = None
        return self._segment_motion.update(events)

    def _with_state(self, result: Result) -> Result:
        result.step, result.uncertain = self.segmenter.label, self.segmenter.uncertain
        result.confidence = self.segmenter.confidence
        result.count = self.motion.count if self.motion else 0
        return result
