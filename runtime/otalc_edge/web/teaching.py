"""The work behind the Teach view: take in videos and models, study recordings, and train."""

import asyncio
import io
import zipfile
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import tomlkit

from otalc_edge.action.preprocess import FULL_AREA
from otalc_edge.engine import candidates
from otalc_edge.errors import ConfigError, InputError, OtalcError
from otalc_edge.labels.annotations import read_segments
from otalc_edge.web.controls import Controls
from otalc_edge.web.folder import Folder
from otalc_edge.web.jobs import Job, Jobs, run_child
from otalc_edge.web.models import Models, Scores
from otalc_edge.web.recordings import Mark, Recordings, marks_of
from otalc_edge.web.settings import WebSettings

TRAINING, CONVERTING = "training", "converting"
"""Jobs' names. A recording's study goes by the recording's."""

_CHECK_S = 600.0  # TensorRT may have an engine to build.
_CHUNK_BYTES = 1 << 20


class Teaching:
    def __init__(self, settings: WebSettings, folder: Folder, controls: Controls) -> None:
        self._settings, self._folder, self._controls = settings, folder, controls
        self.recordings = Recordings(folder.recordings, settings.keep_days)
        self.models = Models(folder.models)
        self.jobs = Jobs()
        self.can_train = find_spec("torch") is not None
        self._one_video = asyncio.Lock()

    def study(self, name: str) -> None:
        video = self.recordings.video(name)

        async def work(job: Job) -> None:
            async with self._one_video:
                job.task = "Starting"
                wanted: Any = {"source": {"region"}} | dict.fromkeys(
                    ("action", "cleaner", "pose", "motion", "engine"), True
                )
                tables = self._controls.config.model_dump_json(include=wanted, exclude_unset=True)
                self.recordings.note_study(name, await run_child("study", video, tables, job=job))

        self.jobs.start(name, work)

    async def add_video(self, chunks: AsyncIterator[bytes], title: str) -> None:
        """Returns once the upload is in. The conversion goes on as a job."""
        if self.jobs.is_running(CONVERTING):
            raise ConfigError("Another video is being converted. Upload this one when that is done.")
        with ExitStack() as stack:
            scratch = stack.enter_context(self._folder.scratch())
            await _receive(chunks, scratch / "upload")

            async def work(job: Job) -> None:
                with cleanup:
                    job.task, video = "Converting", scratch / "video.mp4"
                    await run_child("convert", scratch / "upload", video, f"{self._settings.longest_s:g}", job=job)
                    self.study(self.recordings.add(video, title=title))

            self.jobs.start(CONVERTING, work)
            cleanup = stack.pop_all()

    async def read_labels(self, name: str, chunks: AsyncIterator[bytes], suffix: str, title: str) -> list[Mark]:
        """Labels from another tool, in any form that `train` reads."""
        with self._folder.scratch() as scratch, _calling(path := scratch / f"labels{suffix}", title):
            (scratch / "labels.mp4").symlink_to(self.recordings.video(name))
            await _receive(chunks, path)
            return marks_of(await asyncio.to_thread(read_segments, path), self.recordings.card(name).duration_s)

    async def add_model(self, chunks: AsyncIterator[bytes], title: str) -> None:
        with self._folder.scratch() as scratch:
            await _receive(chunks, scratch / "model.onnx")
            await self._check_and_keep(scratch / "model.onnx", title)

    def train(self, *, quick: bool) -> None:
        if not self.can_train:
            raise ConfigError("This board cannot train. Download the recordings, and upload the model made from them.")
        files, region = self._lesson()

        async def work(job: Job) -> None:
            job.task = "Starting"
            with self._folder.scratch() as scratch:
                (scratch / "recordings").mkdir()
                for path in files:  # A link keeps the file as it is now, whatever is edited or deleted meanwhile.
                    (scratch / "recordings" / path.name).hardlink_to(path)
                (scratch / "region.toml").write_text(region)
                model, settings = scratch / "model.onnx", self._settings
                recipe = None if quick else settings.recipe
                options = {"config": scratch / "region.toml", "recipe": recipe, "weights": settings.weights}
                stated = [f"--{name}={value}" for name, value in options.items() if value]
                if candidates(self._controls.config.engine)[0] != "cpu":
                    stated.append("--no-int8")
                if quick:
                    stated.append("--quick")
                found = await run_child("train", scratch / "recordings", "-o", model, "--json", *stated, job=job)
                job.task = "Checking"
                scores = Scores(
                    accuracy=found["accuracy"],
                    f1_50=found["f1@50"],
                    held_out=bool(found["held_out"]),
                    advice=found["advice"],
                )
                await self._check_and_keep(model, "", scores)

        self.jobs.start(TRAINING, work)

    def lesson_zip(self) -> Iterator[bytes]:
        """What `train` needs on another computer."""
        return _zipped(*self._lesson())

    def deploy(self, name: str) -> None:
        labelled = [self.recordings.segments(recording) for recording in self.recordings.finished()]
        self._controls.deploy(self.models.file(name), labelled)

    def _lesson(self) -> tuple[list[Path], str]:
        finished = self.recordings.finished()
        if not finished:
            raise InputError("No recording is labelled to its end. Label one, and press Finish.")
        files = [path for name in finished for path in self.recordings.files(name)]
        region = self._controls.setup.region  # Where none is drawn, `train` finds the work area.
        return files, tomlkit.dumps({"source": {} if region == FULL_AREA else {"region": region}})

    async def _check_and_keep(self, model: Path, title: str, scores: Scores | None = None) -> None:
        engine = self._controls.config.engine.model_dump_json()
        with _calling(model, title or "The model"):
            try:
                findings = await asyncio.wait_for(run_child("check", model, engine), _CHECK_S)
            except asyncio.TimeoutError:
                raise OtalcError(
                    f"{model} gave no answer in {_CHECK_S:.0f} s. It is too heavy for this board."
                ) from None
        self.models.add(model, title, findings, scores)


@contextmanager
def _calling(path: Path, title: str) -> Iterator[None]:
    """Have errors name an upload as its sender knows it."""
    try:
        yield
    except OtalcError as error:
        raise type(error)(str(error).replace(str(path), title)) from None


async def _receive(chunks: AsyncIterator[bytes], path: Path) -> None:
    with path.open("wb") as file:
        async for chunk in chunks:
            await asyncio.to_thread(file.write, chunk)


class _Spool(io.RawIOBase):
    """Cannot seek, which makes `zipfile` write a stream."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, chunk: Any) -> int:
        self._chunks.append(bytes(chunk))
        return len(chunk)

    def take(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)


def _zipped(files: list[Path], region: str) -> Iterator[bytes]:
    spool = _Spool()
    with zipfile.ZipFile(spool, "w") as archive:
        archive.writestr("recordings/region.toml", region)
        for path in files:
            entry = zipfile.ZipInfo.from_file(path, f"recordings/{path.name}", strict_timestamps=False)
            with path.open("rb") as file, archive.open(entry, "w") as member:
                for chunk in iter(partial(file.read, _CHUNK_BYTES), b""):
                    member.write(chunk)
                    yield spool.take()
    yield spool.take()
