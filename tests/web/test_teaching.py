"""Recordings, uploads and labels."""

import asyncio
import io
import json
import os
import zipfile
from importlib.util import find_spec
from pathlib import Path

import av
import numpy as np
import pytest

from otalc_edge.config import load_config
from otalc_edge.demo.station import STEPS, DrawnStation
from otalc_edge.labels.recordings import find_recordings
from otalc_edge.source.video import VideoFile
from otalc_edge.web import jobs
from web_station import running, wait_for, write_config

SCENE = DrawnStation(cycles=1, fps=15, size=(320, 240))


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    SCENE.write(path := tmp_path_factory.mktemp("video") / "bench.mkv")
    return path


@pytest.fixture(scope="module")
def shelf(tmp_path_factory, video):
    """A station with one uploaded recording, and that recording's address."""
    with pytest.MonkeyPatch.context() as patch, running(write_config(tmp_path_factory.mktemp("shelf"))) as station:
        patch.setattr(jobs, "NICENESS", 0)
        station.call("POST", "/api/recordings?title=../../bench.mkv", video.read_bytes())
        (recording,) = station.idle()["recordings"]
        yield station, f"/api/recordings/{recording['name']}"


def test_a_recording_has_every_frame_at_its_time(station):
    name = station.record(cycles=1)
    frames = list(VideoFile(station.home / "recordings" / f"{name}.mp4"))
    assert np.diff([frame.time_s for frame in frames]) == pytest.approx(1 / 15, abs=1e-3)
    assert len(frames) >= sum(1 for _ in station.worker.scene(cycles=1)) - 4  # The last may still be in the ring.
    part = station.ask("GET", f"/api/recordings/{name}/video", None, {"Range": "bytes=4-7"})
    assert (part.status, part.body) == (206, b"ftyp")
    station.call("DELETE", f"/api/recordings/{name}")
    assert list((station.home / "recordings").iterdir()) == []


@pytest.mark.parametrize(("limit", "note"), [("longest_s = 3", "limit of 3 s"), ("most_mb = 0.1", "limit of 0.1 MB")])
def test_a_recording_stops_at_a_limit_and_is_kept(tmp_path, limit, note):
    with running(write_config(tmp_path, limit)) as station:
        station.call("POST", "/api/recorder")
        station.worker.work(cycles=3)
        (recording,) = wait_for(lambda: station.call("GET", "/api/teaching")["recordings"])
        assert note in recording["note"]
        assert station.next("status", lambda status: status["recording"] is None)


def test_a_recording_is_kept_when_the_picture_is_lost_or_the_station_stops(tmp_path):
    with running(config := write_config(tmp_path)) as station:
        station.call("POST", "/api/recorder")
        assert "already" in station.refusal("POST", "/api/recorder")
        station.next("status", lambda status: status["recording"] and status["recording"]["elapsed_s"] > 0.6)
        station.worker.visible = False
        assert "lost" in wait_for(lambda: station.idle()["recordings"])[0]["note"]
        station.call("DELETE", "/api/recorder")  # Its thread may still be tidying up.
        station.worker.visible = True
        station.call("POST", "/api/recorder")
        station.worker.work(cycles=0)
    with running(config) as station:
        assert len(station.idle()["recordings"]) == 2


def test_only_the_pages_own_recordings_expire(tmp_path):
    with running(config := write_config(tmp_path, "keep_days = 2")) as station:
        old, new = station.record(cycles=0), station.record(cycles=0)
        station.call("PUT", f"/api/recordings/{old}/labels", {"marks": [[0, "a"]], "finished": True})
    folder = tmp_path / "home/recordings"
    for name, days in (old, 2.01), (new, 1.99):
        card = json.loads((folder / f".{name}.card").read_text())
        (folder / f".{name}.card").write_text(json.dumps(card | {"made_s": card["made_s"] - days * 86_400}))
    (folder / "mine.mp4").touch()
    os.utime(folder / "mine.mp4", (0, 0))
    with running(config):
        assert {path.name for path in folder.iterdir()} == {f".{new}.card", f"{new}.mp4", "mine.mp4"}


def test_the_model_proposes_labels_for_an_upload_whose_name_is_only_shown(shelf):
    station, path = shelf
    recording = station.call("GET", path)
    assert recording["title"] == "../../bench.mkv"
    assert not list(station.home.parent.parent.glob("bench.*"))
    assert recording["proposal"] == [[pytest.approx(step.start_s, abs=0.7), step.label] for step in SCENE.segments]


def test_a_video_that_states_no_length_gets_one(station):
    class Pipe(io.BytesIO):
        seek = tell = None

    with av.open(pipe := Pipe(), "w", "webm") as container:  # As a browser records it.
        stream = container.add_stream("libvpx", 10, width=64, height=48)
        for level in range(20):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((48, 64, 3), level, np.uint8))))
        container.mux(stream.encode())
    station.call("POST", "/api/recordings", pipe.getvalue())
    assert station.idle()["recordings"][0]["duration_s"] == pytest.approx(2, abs=0.11)


def test_labels_reach_train_as_they_were_marked(shelf, tmp_path):
    station, path = shelf
    marks = [[0, "background"], [1, '=1+1, "x"'], [2.5, "<b>größe</b>"], [4, "background"], [5, "7"], [6, "None"]]
    station.call("PUT", f"{path}/labels", {"marks": marks, "finished": False})
    assert station.call("GET", path)["marks"] == marks
    assert "press Finish" in station.refusal("GET", "/api/recordings.zip")
    assert ("press Finish" if find_spec("torch") else "cannot train") in station.refusal("POST", "/api/training")

    station.call("PUT", f"{path}/labels", {"marks": marks, "finished": True})
    station.call("POST", "/api/rename-step", {"old": "7", "new": " seven  up"})
    marks[4][1] = "seven up"
    zipfile.ZipFile(io.BytesIO(station.ask("GET", "/api/recordings.zip").body)).extractall(tmp_path)
    (recording,) = find_recordings(tmp_path / "recordings")
    assert [[segment.start_s, segment.label] for segment in recording.segments] == marks
    assert recording.end_s == pytest.approx(SCENE.duration_s, abs=0.1)
    assert "\"'=1+1" in recording.video.with_suffix(".csv").read_text()
    assert "region" not in load_config(tmp_path / "recordings/region.toml").source.model_fields_set


@pytest.mark.parametrize("marks", [[[2, "a"], [1, "b"]], [[0, "a"], [999, "b"]], [[-1, "a"]], [[0, " "]], [[0, "a\0"]]])
def test_impossible_marks_are_refused(shelf, marks):
    station, path = shelf
    before = station.call("GET", path)["marks"]
    station.refusal("PUT", f"{path}/labels", {"marks": marks, "finished": True})
    assert station.call("GET", path)["marks"] == before


def test_labels_from_another_tool_are_imported(shelf, video):
    station, path = shelf
    marks = station.call("POST", f"{path}/import?title=b.CSV", video.with_suffix(".csv").read_bytes())["marks"]
    assert [label for _, label in marks] == ["background", *STEPS, "background"]
    assert station.refusal("POST", f"{path}/import?title=b.csv", b"start,end,label\n5,1,a").startswith("b.csv")


@pytest.mark.parametrize("name", ["..", "%2e%2e", "..%2fevents", "*", "0%00", "previous"])
def test_a_name_that_is_not_the_pages_own_reaches_no_file(shelf, name):
    station, _ = shelf
    for method, path in ("GET", "recordings/{}/video"), ("DELETE", "recordings/{}"), ("GET", "models/{}"):
        assert station.ask(method, f"/api/{path.format(name)}").status in (400, 404, 405)


@pytest.mark.parametrize("content", [b"", b"ffconcat version 1.0\nfile upload\n", b"#EXTM3U\n#EXTINF:1,\n../a.mp4\n"])
def test_an_upload_that_is_no_video_is_refused(station, content):
    station.call("POST", "/api/recordings?title=a.mp4", content)
    state = station.idle()
    assert "not a video" in state["jobs"]["converting"]["error"]
    assert (state["recordings"], list(station.home.glob(".page-scratch/*"))) == ([], [])
    station.call("DELETE", "/api/jobs/converting")
    assert station.idle()["jobs"] == {}


def test_uploads_are_limited(tmp_path, video):
    with running(write_config(tmp_path, "most_mb = 1\nlongest_s = 5")) as station:
        for path in "/api/recordings", "/api/models":
            assert station.ask("POST", path, b"", {"Content-Length": "1000001"}).status == 413
            assert station.ask("POST", path, iter([bytes(1_000_001)])).status == 413  # With no stated length.
        assert station.ask("POST", "/sign-in", b"", {"Content-Length": "1000001"}).status == 413
        station.call("POST", "/api/recordings", video.read_bytes())
        assert "over the limit of 5 s" in station.idle()["jobs"]["converting"]["error"]
        assert list(station.home.glob(".page-scratch/*")) == []


def test_a_job_runs_at_low_priority_and_ends_when_cancelled(monkeypatch, tmp_path):
    children = Path(f"/proc/self/task/{os.getpid()}/children")
    if not children.exists():
        pytest.skip("needs Linux's list of a process's children")
    monkeypatch.setattr(jobs, "NICENESS", 3)
    os.mkfifo(never := tmp_path / "never.mp4")

    async def start_and_cancel():
        before, work = set(children.read_text().split()), jobs.Jobs()
        work.start("wait", lambda job: jobs.run_child("study", never, "{}", job=job))
        while not (new := set(children.read_text().split()) - before):
            await asyncio.sleep(0.02)
        while os.getpriority(os.PRIO_PROCESS, int(min(new))) != min(os.nice(0) + 3, 19):
            await asyncio.sleep(0.02)
        await work.cancel("wait")
        return new & set(children.read_text().split()), work.jobs

    assert asyncio.run(asyncio.wait_for(start_and_cancel(), 60)) == (set(), {})


def test_a_job_is_told_its_childs_progress(video, tmp_path):
    asyncio.run(jobs.run_child("convert", video, tmp_path / "copy.mp4", 900, job=(job := jobs.Job())))
    assert (job.task, job.share) == ("Converting", pytest.approx(1, abs=2.1 / SCENE.duration_s))


def test_a_job_that_fails_in_an_unforeseen_way_is_not_taken_for_done():
    async def fail():
        work = jobs.Jobs()
        work.start("training", lambda job: {}["accuracy"])
        while work.is_running("training"):
            await asyncio.sleep(0)
        return work.jobs["training"].error

    assert "KeyError" in asyncio.run(fail())
