"""What needs the set-up token: the view, the procedure, recordings, labels and models."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import asdict
from functools import partial
from pathlib import PurePath
from typing import Any

from pydantic import Field
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from otalc_edge.errors import ConfigError, InputError
from otalc_edge.labels.sheet import ANNOTATION_SUFFIXES
from otalc_edge.loop import Run
from otalc_edge.pose.settings import PoseKind
from otalc_edge.procedure.settings import Rules
from otalc_edge.settings import Settings
from otalc_edge.web.bodies import MOST_JSON_BYTES, limited, read_body
from otalc_edge.web.controls import Controls
from otalc_edge.web.folder import Folder
from otalc_edge.web.recorder import Recorder
from otalc_edge.web.recordings import Mark, StepName
from otalc_edge.web.settings import WebSettings
from otalc_edge.web.setup import Box, outside
from otalc_edge.web.teaching import Teaching

_Handler = Callable[[Request], Awaitable[Response | dict[str, Any] | None]]


class _View(Settings):
    region: Box
    zone: Box | None
    pose: PoseKind


class _Procedure(Settings):
    rules: Rules | None


class _Labels(Settings):
    marks: list[Mark] = Field(max_length=10_000)
    finished: bool


class _Renaming(Settings):
    old: StepName
    new: StepName


class SetupRoutes:
    def __init__(
        self,
        run: Run,
        settings: WebSettings,
        folder: Folder,
        controls: Controls,
        teaching: Teaching,
        recorder: Recorder,
    ) -> None:
        self._run, self._settings, self._folder, self._controls = run, settings, folder, controls
        self._teaching, self._recordings, self._recorder = teaching, teaching.recordings, recorder
        handlers: dict[str, _Handler] = {
            "GET setup": self._setup,
            "PUT view": self._set_view,
            "PUT procedure": self._set_procedure,
            "GET teaching": self._overview,
            "POST recorder": self._start_recording,
            "DELETE recorder": lambda _: asyncio.to_thread(recorder.stop),
            "POST recordings": lambda request: teaching.add_video(self._upload(request), _title(request)),
            "GET recordings.zip": self._download,
            "GET recordings/{name}": self._recording,
            "DELETE recordings/{name}": self._remove_recording,
            "GET recordings/{name}/video": self._video,
            "PUT recordings/{name}/labels": self._label,
            "POST recordings/{name}/import": self._import_labels,
            "POST recordings/{name}/study": self._study,
            "POST rename-step": self._rename_step,
            "POST training": self._train,
            "POST quick-training": self._train_quickly,
            "DELETE jobs/{name}": lambda request: teaching.jobs.cancel(_name(request)),
            "POST models": lambda request: teaching.add_model(self._upload(request), _title(request)),
            "GET models/{name}": self._model_file,
            "DELETE models/{name}": self._remove_model,
            "POST models/{name}/deploy": lambda request: asyncio.to_thread(teaching.deploy, _name(request)),
            "POST roll-back": lambda _: asyncio.to_thread(controls.roll_back),
        }
        self.routes = [
            Route(f"/api/{line.split()[1]}", partial(_answer, handler), methods=line.split()[:1])
            for line, handler in handlers.items()
        ]

    async def _setup(self, _: Request) -> dict[str, Any]:
        setup = self._controls.setup
        zone = setup.zone and outside(setup.zone, setup.region)
        return setup.model_dump(mode="json") | {"zone": zone, "saved_in": str(self._controls.saved_in)}

    async def _set_view(self, request: Request) -> None:
        view = await read_body(request, _View)
        await asyncio.to_thread(self._controls.frame, view.region, view.zone, view.pose)

    async def _set_procedure(self, request: Request) -> None:
        await asyncio.to_thread(self._controls.set_rules, (await read_body(request, _Procedure)).rules)

    async def _overview(self, _: Request) -> dict[str, Any]:
        teaching, previous, setup = self._teaching, self._controls.previous, self._controls.setup
        classifier = self._run.analysis.pipeline.classifier if self._run.analysis else None
        return {
            "recordings": [self._recordings.describe(name, card) for name, card in self._recordings.cards().items()],
            "models": [
                card.model_dump() | {"name": name, "in_use": setup.model == teaching.models.file(name)}
                for name, card in teaching.models.cards().items()
            ],
            "model": setup.model and setup.model.name,
            "classes": classifier.info.classes if classifier else [],
            "procedure_steps": setup.procedure.names if setup.procedure else [],
            "previous": previous and {"model": previous.model and previous.model.name},
            "jobs": {name: asdict(job) for name, job in teaching.jobs.jobs.items()},
            "recorder_problem": self._recorder.problem,
            "can_train": teaching.can_train,
            "limits": self._settings.model_dump(include={"keep_days", "longest_s", "most_mb"}),
        }

    async def _start_recording(self, _: Request) -> None:
        if self._run.analysis is None:
            raise ConfigError("There is no picture to record yet. Check the camera.")
        loop = asyncio.get_running_loop()

        def kept(name: str) -> None:
            loop.call_soon_threadsafe(self._teaching.study, name)

        self._recorder.start(self._run.feed.source, kept)

    async def _download(self, _: Request) -> Response:
        headers = {"content-disposition": 'attachment; filename="recordings.zip"'}
        return StreamingResponse(self._teaching.lesson_zip(), media_type="application/zip", headers=headers)

    async def _recording(self, request: Request) -> dict[str, Any]:
        name = _name(request)
        card = self._recordings.card(name)
        return card.model_dump() | self._recordings.describe(name, card) | {"marks": self._recordings.marks(name)}

    async def _remove_recording(self, request: Request) -> None:
        self._recordings.remove(_name(request))
        await self._teaching.jobs.cancel(_name(request))

    async def _video(self, request: Request) -> Response:
        return FileResponse(self._recordings.video(_name(request)), media_type="video/mp4")

    async def _label(self, request: Request) -> None:
        labels = await read_body(request, _Labels)
        await asyncio.to_thread(self._recordings.label, _name(request), labels.marks, finished=labels.finished)

    async def _import_labels(self, request: Request) -> dict[str, Any]:
        title = _title(request)
        if (suffix := PurePath(title).suffix.lower()) not in ANNOTATION_SUFFIXES:
            raise InputError(f"{title} is not a label file. Choose one of {', '.join(sorted(ANNOTATION_SUFFIXES))}.")
        chunks = limited(request, MOST_JSON_BYTES)
        return {"marks": await self._teaching.read_labels(_name(request), chunks, suffix, title)}

    async def _study(self, request: Request) -> None:
        self._teaching.study(_name(request))

    async def _rename_step(self, request: Request) -> None:
        renaming = await read_body(request, _Renaming)
        await asyncio.to_thread(self._recordings.rename_step, renaming.old, renaming.new)

    async def _train(self, _: Request) -> None:
        self._teaching.train(quick=False)

    async def _train_quickly(self, _: Request) -> None:
        self._teaching.train(quick=True)

    async def _model_file(self, request: Request) -> Response:
        file = self._teaching.models.file(_name(request))
        return FileResponse(file, filename=file.name)

    async def _remove_model(self, request: Request) -> None:
        needed = [setup.model for setup in (self._controls.setup, self._controls.previous) if setup]
        if self._teaching.models.file(_name(request)) in needed:
            raise ConfigError("That model is in use, or is the one to roll back to. Put another to use first.")
        self._teaching.models.remove(_name(request))

    def _upload(self, request: Request) -> AsyncIterator[bytes]:
        most_bytes = self._settings.most_bytes
        self._folder.check_room(min(int(request.headers.get("content-length", most_bytes)), most_bytes))
        return limited(request, most_bytes)


async def _answer(handler: _Handler, request: Request) -> Response:
    answer = await handler(request)
    return answer if isinstance(answer, Response) else JSONResponse(answer)


def _name(request: Request) -> str:
    return str(request.path_params["name"])


def _title(request: Request) -> str:
    """The name that an upload had. It is only ever shown."""
    return request.query_params.get("title", "")[:200] or "The upload"
