"""Turns the live state into server-sent events. Each is made at most once, however many are watching."""

import asyncio
import base64
import math
import time
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import asdict
from typing import Any, Generic, TypeVar

import cv2
import msgspec
import numpy as np

from otalc_edge.analysis import Analysis
from otalc_edge.arrays import Image, Keypoints
from otalc_edge.loop import Run
from otalc_edge.web.live import FRAME_PERIOD_S, Glimpse, Live
from otalc_edge.web.recorder import Recorder
from otalc_edge.web.setup import outside
from otalc_edge.writers.overlay import LEAST_VISIBILITY, PRIMITIVE_SHOWN_S

TIMELINE_S = 60
_STATUS_PERIOD_S = 0.25
_BUDGET_PERIOD_S = 2.0
_LONGEST_SIDE_PX = 960

_Value = TypeVar("_Value")


class _Shared(Generic[_Value]):
    """A value that is made when asked for, at most once a period."""

    def __init__(self, make: Callable[[], _Value], period_s: float) -> None:
        self._make, self._period_s = make, period_s
        self._tick = -1

    def get(self) -> _Value:
        if (tick := int(time.monotonic() / self._period_s)) != self._tick:
            self._value, self._tick = self._make(), tick
        return self._value


class Broadcast:
    """A viewer is always sent the newest state. One who is slow misses some, and nothing queues up for it."""

    def __init__(self, run: Run, live: Live, recorder: Recorder) -> None:
        self._run, self._live, self._recorder = run, live, recorder
        self._status = _Shared(self._make_status, _STATUS_PERIOD_S)
        self._budget = _Shared(self._make_budget, _BUDGET_PERIOD_S)
        self._skeleton = _Shared(lambda: self._frame(live.keypoints), FRAME_PERIOD_S)
        self._encoded: tuple[Glimpse, bytes] | None = None
        self.pictures_encoded = 0

    async def stream(self, *, picture: bool) -> AsyncIterator[bytes]:
        sent: tuple[bytes, ...] = ()
        while True:
            messages = self._status.get(), self._picture() if picture else self._skeleton.get()
            if fresh := b"".join(message for message in messages if message not in sent):
                yield fresh
            sent = messages
            await asyncio.sleep(FRAME_PERIOD_S - time.monotonic() % FRAME_PERIOD_S)

    def _picture(self) -> bytes:
        self._live.want_picture()
        if (glimpse := self._live.glimpse) is None:
            return self._skeleton.get()
        if self._encoded is None or self._encoded[0] is not glimpse:
            self._encoded = glimpse, self._frame(glimpse.keypoints, _jpeg(glimpse.image))
            self.pictures_encoded += 1
        return self._encoded[1]

    def _frame(self, keypoints: Keypoints | None, jpeg: str | None = None) -> bytes:
        live, primitive = self._live, self._live.primitive
        fields: dict[str, Any] = {"time_s": live.time_s, "picture": jpeg, "points": [], "paths": [], "movement": None}
        if keypoints is not None:
            seen = keypoints[:, 3:] >= LEAST_VISIBILITY
            fields["points"] = np.where(seen, keypoints[:, :2].astype(float).round(1), math.nan).tolist()
        if primitive and live.time_s - primitive.time_s < PRIMITIVE_SHOWN_S:
            progress = np.linspace(0, 1, 13)
            moved = (path for path in primitive.paths if path.shape != "stationary")
            fields["paths"] = [path.points(progress).round().tolist() for path in moved]
            fields["movement"] = primitive.description
        return _event("frame", fields)

    def _make_status(self) -> bytes:
        live, analysis, station = self._live, self._run.analysis, self._run.station
        assert station is not None
        status = station.status()
        return _event(
            "status",
            {
                "clock_s": time.time(),  # Also makes each message differ, so a page can tell silence from calm.
                "health": status.health,
                "lost": live.lost,
                "troubles": dict(status.troubles),
                "recording": self._recorder.progress(),
                "time_s": live.time_s,
                "step": live.step,
                "confidence": live.confidence,
                "uncertain": live.uncertain,
                "count": live.count,
                "timeline_s": TIMELINE_S,
                "raw": _recent(list(live.raw), live.time_s),
                "confirmed": _recent(list(live.confirmed), live.time_s),
                "news": [
                    {"clock_s": clock_s, "type": event.type, "text": event.describe()}
                    for clock_s, event in list(live.news)[::-1]
                ],
                "scene": analysis and self._scene(analysis),
                "procedure": analysis and analysis.supervisor and analysis.supervisor.state,
                "cycles": status.totals.cycles,
                "budget": self._budget.get(),
            },
        )

    def _scene(self, analysis: Analysis) -> dict[str, Any]:
        config, pipeline, source = analysis.config, analysis.pipeline, self._run.feed.source
        region, crop = config.source.region, None
        if pipeline.classifier:
            rows, columns = (span.stop - span.start for span in pipeline.region)
            row_slice, column_slice = pipeline.classifier.info.framing.locate_crop(rows, columns)
            crop = outside(
                (
                    column_slice.start / columns,
                    row_slice.start / rows,
                    column_slice.stop / columns,
                    row_slice.stop / rows,
                ),
                region,
            )
        return {
            "width": source.width,
            "height": source.height,
            "region": region,
            "zone": config.pose.zone and outside(config.pose.zone, region),
            "crop": crop,
            "taught_region": pipeline.classifier and pipeline.classifier.info.region,
            "classes": pipeline.classes,
            "taught": pipeline.classifier is not None,
            "bones": pipeline.skeleton and pipeline.skeleton.bones,
        }

    def _make_budget(self) -> dict[str, Any] | None:
        if (analysis := self._run.analysis) is None:
            return None
        return {"stages": analysis.ledger.lately(), "frames": asdict(self._run.feed.counts())}


def _recent(changes: Sequence[tuple[float, str | None]], time_s: float) -> list[tuple[float, str | None]]:
    """From the last change before the timeline begins."""
    older = sum(start_s < time_s - TIMELINE_S for start_s, _ in changes)
    return [(round(start_s, 2), label) for start_s, label in changes[max(older - 1, 0) :]]


def _jpeg(image: Image) -> str:
    scale = _LONGEST_SIDE_PX / max(image.shape)
    small = cv2.resize(image, None, fx=scale, fy=scale) if scale < 1 else image
    encoded = cv2.imencode(".jpg", cv2.cvtColor(small, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 70])[1]
    return base64.b64encode(encoded.tobytes()).decode()


def _event(name: str, fields: dict[str, Any]) -> bytes:
    """msgspec writes NaN, a joint that is not seen, as null."""
    return b"event: %s\ndata: %s\n\n" % (name.encode(), msgspec.json.encode(fields, enc_hook=float))
