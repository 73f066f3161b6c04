"""The stage that follows the pipeline: it watches the view, and checks the steps against the procedure."""

import difflib
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from otalc_edge.action.preprocess import Area
from otalc_edge.cleaning.settings import CleanerSettings
from otalc_edge.errors import ConfigError
from otalc_edge.events import Event
from otalc_edge.labels.segment import BACKGROUND
from otalc_edge.procedure.checker import Checker
from otalc_edge.procedure.events import ViewChanged, ViewFault
from otalc_edge.procedure.settings import ProcedureSettings
from otalc_edge.procedure.state import ProcedureState
from otalc_edge.procedure.view import ViewMonitor

if TYPE_CHECKING:
    from otalc_edge.config import Config
    from otalc_edge.pipeline import Pipeline
    from otalc_edge.result import Result


class Supervisor:
    def __init__(self, config: "Config", pipeline: "Pipeline", *, live: bool) -> None:
        settings, model = config.procedure, config.action.model
        assert settings is not None
        check_procedure(settings, pipeline.classes, pipeline.cleaner, counting=pipeline.pose is not None)
        self._segmenter = pipeline.segmenter
        self._checker = Checker(settings, live=live, model_hash=None if model is None else _hash(model))
        taught = pipeline.classifier.info.region if pipeline.classifier else None
        wrong_region = taught is not None and _differs(config.source.region, taught, settings.view_tolerance)
        self._view = ViewMonitor(settings.view_tolerance) if settings.watch_view and not wrong_region else None
        self._to_announce: list[ViewFault | None] = ["region"] if wrong_region else []
        self._waiting: list[Event] = []
        self._time_s = self._settled_s = 0.0

    @property
    def state(self) -> ProcedureState:
        """Replaced whole, so any thread may read it."""
        return self._checker.state

    def succeed(self, other: "Supervisor") -> None:
        """Take over from one that has been flushed, after a change of config."""
        if other.state.view_fault and not self._to_announce:
            self._to_announce.append(None)
        self._checker.succeed(other._checker)

    def update(self, result: "Result") -> list[Event]:
        """Take every result, with or without a frame, and return the events to add to it."""
        time_s = self._time_s = result.time_s
        self._settled_s = self._segmenter.settled_s if result.step else time_s
        changes: list[Event] = []
        if self._to_announce:
            changes.append(ViewChanged(time_s=time_s, fault=self._to_announce.pop(), start_s=time_s))
        if self._view and result.frame:
            changes += self._view.update(time_s, result.frame.image)
        self._waiting += result.events
        # What the model makes of a covered lens must not reach a verdict before the cover is confirmed.
        if self._view and not changes and self._view.in_doubt(time_s):
            return []
        return changes + self._check(changes)

    def flush(self) -> list[Event]:
        """End the run, after an update with the pipeline's closing events."""
        return self._check([]) + self._checker.flush()

    def _check(self, changes: list[Event]) -> list[Event]:
        events, self._waiting = changes + self._waiting, []
        return self._checker.update(self._time_s, events, self._settled_s)


def check_procedure(
    settings: ProcedureSettings, classes: Sequence[str], cleaner: CleanerSettings, *, counting: bool
) -> None:
    """Refuse a procedure that this model and cleaner could never confirm."""
    steps = [name for name in classes if name != BACKGROUND]
    for variant in (None, *settings.variants):
        rules = settings.rules_for(variant)
        where = "The procedure" if variant is None else f"The procedure's variant {variant!r}"
        if unknown := set(rules.names).difference(steps):
            name = min(unknown, key=rules.names.index)
            guess = difflib.get_close_matches(name.lower(), steps, 1)
            remedy = f"Did you mean {guess[0]!r}?" if guess else f"Its steps are {', '.join(map(repr, steps[:50]))}."
            raise ConfigError(f"{where} has the step {name!r}, which the model does not know. {remedy}")
        for name, limits in rules.limits.items():
            cutoff_s = cutoff_of(name, cleaner)
            for key, limit_s in ("shortest_s", limits.shortest_s), ("longest_s", limits.longest_s):
                if limit_s is not None and limit_s < cutoff_s:
                    raise ConfigError(
                        f"{where} gives {name!r} a {key} of {limit_s:g}, below the cleaner's cutoff of {cutoff_s:g} s: "
                        f"a step so short is never confirmed. Raise {key}, or lower cutoff_s under [cleaner]."
                    )
            if limits.repetitions and not counting:
                raise ConfigError(
                    f"{where} requires repetitions of {name!r}, which are counted from the pose. "
                    "Turn the pose on, or remove repetitions."
                )


def cutoff_of(step: str, cleaner: CleanerSettings) -> float:
    """The shortest segment of this step that can be confirmed."""
    return cleaner.decoder.min_seen_s if cleaner.decoder else cleaner.class_cutoffs_s.get(step, cleaner.cutoff_s)


def _differs(region: Area, taught: Area, tolerance: float) -> bool:
    left, top, right, bottom = taught
    sizes = (right - left, bottom - top) * 2
    return any(abs(edge - was) > tolerance * size for edge, was, size in zip(region, taught, sizes, strict=True))


def _hash(model: Path) -> str:
    return hashlib.sha256(model.read_bytes()).hexdigest()
