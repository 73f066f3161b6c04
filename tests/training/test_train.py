"""Trains with the default method on a drawn bench, whose work fills one corner of the frame.

`tap_left` and `tap_right` differ only in position, and `push` and `pull` only in direction.
"""

import json
import math

import cv2
import numpy as np
import pytest

from otalc_edge import SegmentEnded, SegmentStarted, watch
from otalc_edge.action.model_file import read_model_info
from otalc_edge.action.preprocess import FULL_AREA
from otalc_edge.cleaning.settings import CalibrationSettings
from otalc_edge.config import load_config
from otalc_edge.demo.station import DrawnStation
from otalc_edge.labels.recordings import find_recordings
from otalc_edge.source.settings import SourceSettings
from otalc_edge.writers.video import writing_video
from otalc_export.training.config import TrainingConfig
from otalc_export.training.recipe import FrozenRecipe
from otalc_export.training.train import train_model

FPS, STEP_S = 10, 3
WIDTH, HEIGHT = 320, 240
CYCLE = ["tap_left", "push", "tap_right", "pull"]
SMALL_RECIPE = 'method = "frozen"\nsize_px = 80\nviews = 6\n'
MINIMAL_RECIPE = FrozenRecipe(size_px=64, views=2, steps=3)
BENCH = cv2.resize(np.random.default_rng(0).integers(90, 170, (12, 16, 3), np.uint8), (WIDTH, HEIGHT))


def locate_hand(step, fraction):
    tap_y = 190 + 14 * math.sin(6 * math.pi * fraction)
    return {
        "tap_left": (35, tap_y),
        "tap_right": (135, tap_y),
        "push": (35 + 100 * fraction, 160),
        "pull": (135 - 100 * fraction, 160),
    }[step]


def write_recording(video, steps, glove=(230, 190, 160), brightness=1.0, fps=FPS):
    with writing_video(video, WIDTH, HEIGHT, fps) as write:
        for index in range(len(steps) * STEP_S * fps):
            position, fraction = divmod(index / (STEP_S * fps), 1)
            image = BENCH.copy()
            if (step := steps[int(position)]) != "background":
                cv2.circle(image, np.int32(locate_hand(step, fraction)).tolist(), 16, glove, -1)
            write(cv2.convertScaleAbs(image, alpha=brightness), index / fps)
    rows = [f"{index * STEP_S},{(index + 1) * STEP_S},{step}\n" for index, step in enumerate(steps)]
    video.with_suffix(".csv").write_text("start,end,label\n" + "".join(rows))
    return video


def detect_segments(video, model, event_type=SegmentEnded):
    with watch(video=video, model=model, pose="off") as run:
        return [event for event in run if isinstance(event, event_type)]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("recordings")
    for index, glove in enumerate([(230, 190, 160), (30, 30, 40), (250, 250, 250), (40, 90, 220)]):
        write_recording(directory / f"{index}.mp4", [*CYCLE, "background", *CYCLE], glove, 0.85 + index / 10)
    return directory


@pytest.fixture(scope="module", params=[["--steps", 80], ["--quick", "--no-int8"]], ids=["networks", "quick"])
def trained(request, directory, tmp_path_factory, cli):
    model = tmp_path_factory.mktemp("trained") / "station.onnx"
    (recipe := tmp_path_factory.mktemp("recipe") / "small.toml").write_text(SMALL_RECIPE)
    return model, cli("train", directory, "-o", model, "--recipe", recipe, "--json", *request.param)


@pytest.mark.parametrize("fps", [FPS, 25])
def test_a_new_operators_steps_are_confirmed_with_their_start_times_in_a_new_order(trained, tmp_path, fps):
    order = ["tap_right", "push", "tap_left", "background", "pull", "tap_right"]
    video = write_recording(tmp_path / "new.mp4", order, (220, 220, 40), 1.05, fps)
    started = detect_segments(video, trained[0], SegmentStarted)
    assert [event.label for event in started] == ["tap_right", "push", "tap_left", "pull", "tap_right"]
    assert [event.start_s for event in started] == pytest.approx([0, 3, 6, 12, 15], abs=0.7)
    assert np.median([event.time_s for event in started] - np.array([0, 3, 6, 12, 15])) <= 1.2


@pytest.mark.parametrize("skipped", CYCLE)
def test_a_skipped_step_is_not_reported(trained, tmp_path, skipped):
    steps = [step for step in CYCLE if step != skipped]
    segments = detect_segments(write_recording(tmp_path / "new.mp4", steps, (200, 60, 60)), trained[0])
    assert [segment.label for segment in segments] == steps


def test_a_step_that_lasts_many_cycles_does_not_fade(trained, tmp_path):
    segments = detect_segments(write_recording(tmp_path / "long.mp4", ["tap_left"] * 30 + ["push"]), trained[0])
    assert [(segment.label, round(segment.end_s)) for segment in segments] == [("tap_left", 90), ("push", 93)]


def test_another_scene_confirms_no_step(trained, tmp_path):
    DrawnStation(cycles=1, fps=FPS, size=(WIDTH, HEIGHT), pace=2).write(tmp_path / "other.mp4")
    assert detect_segments(tmp_path / "other.mp4", trained[0]) == []


def test_the_work_area_is_found_and_needs_no_config(trained):
    info = read_model_info(trained[0])
    assert np.multiply(info.framing.area, [WIDTH, HEIGHT] * 2) == pytest.approx([20, 145, 150, 215], abs=12)
    assert "region" not in load_config(trained[0].with_suffix(".toml")).source.model_fields_set
    assert sorted(path.name for path in trained[0].parent.iterdir()) == ["station.onnx", "station.toml"]


def test_every_recording_is_held_out_and_scored_at_the_deployed_precision(trained):
    model, completed = trained
    summary = json.loads(completed.stdout.splitlines()[-1])
    assert (summary["held_out"], summary["advice"]) == (["0", "1", "2", "3"], [])
    assert summary["f1@50"] > 90
    assert read_model_info(model).precision == ("fp32" if "--no-int8" in completed.args else "int8")
    assert ("shift networks" in completed.stderr) == ("--quick" not in completed.args)


def test_a_stated_region_replaces_the_work_area(directory, tmp_path):
    source = SourceSettings(region=(0, 0.5, 1, 1))
    config = TrainingConfig(recordings=find_recordings(directory)[:1], recipe=MINIMAL_RECIPE, source=source)
    result = train_model(config, tmp_path / "m.onnx")
    assert (result.info.region, result.info.framing.area) == ((0, 0.5, 1, 1), FULL_AREA)
    assert result.held_out == ("0", "0 from 15 s")


def test_one_cycle_gives_a_model_that_is_called_untested(tmp_path):
    write_recording(tmp_path / "a.mp4", CYCLE)
    result = train_model(
        TrainingConfig(recordings=find_recordings(tmp_path), recipe=MINIMAL_RECIPE), tmp_path / "m.onnx"
    )
    assert result.held_out == ()
    assert "not fit to use" in result.advice[0]
    assert result.info.cleaner.calibration == CalibrationSettings()


def test_steps_that_cannot_be_told_apart_are_named_and_the_model_is_called_unfit(tmp_path):
    for name, labels in ("a", "0,3,glue\n3,6,weld"), ("b", "0,3,weld\n3,6,glue"):
        write_recording(tmp_path / f"{name}.mp4", ["tap_left", "push"])
        (tmp_path / f"{name}.csv").write_text(f"start,end,label\n{labels}\n")
    config = TrainingConfig(recordings=find_recordings(tmp_path), recipe=FrozenRecipe(size_px=64, views=2))
    advice = " ".join(train_model(config, tmp_path / "m.onnx").advice)
    assert all(text in advice for text in ("not fit", "more operators", "glue", "weld"))


def test_an_interrupted_run_writes_the_same_file_as_an_uninterrupted_one(directory, tmp_path):
    config = TrainingConfig(recordings=find_recordings(directory)[:2], recipe=MINIMAL_RECIPE)
    train_model(config, tmp_path / "uninterrupted.onnx")
    for interrupted_task in "Extracting features", "Learning", "Scoring":

        def interrupt(task, _, interrupted_task=interrupted_task):
            if task == interrupted_task:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            train_model(config, tmp_path / "resumed.onnx", interrupt)
    tasks = set()
    train_model(config, tmp_path / "resumed.onnx", lambda task, _: tasks.add(task))
    assert not tasks & {"Decoding", "Extracting features"}
    assert (tmp_path / "resumed.onnx").read_bytes() == (tmp_path / "uninterrupted.onnx").read_bytes()


def test_options_of_the_two_methods_do_not_mix(directory, tmp_path, cli):
    def get_error(recipe, *options):
        (tmp_path / "recipe.toml").write_text(recipe)
        arguments = directory, "-o", tmp_path / "m.onnx", "--recipe", tmp_path / "recipe.toml", *options
        return cli("train", *arguments, fails=True).stderr

    assert "--quick does not fine-tune" in get_error("width = 0.25", "--quick")
    assert "--steps would have no effect" in get_error("", "--quick", "--steps", 5)
    assert "--checkpoint is for fine-tuning" in get_error('method = "frozen"', "--checkpoint", tmp_path / "a.pth")
    assert "backbone" in get_error('method = "frozen"\nbackbone = "resnet18"')
