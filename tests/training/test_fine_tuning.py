"""Fine-tunes tiny networks from scratch on a square that slides right, slides left, or waits on a mark."""

import shutil
import signal
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from otalc_edge import watch
from otalc_edge.action.model_file import read_model_info
from otalc_edge.cleaning.events import SegmentEnded
from otalc_edge.config import load_config
from otalc_edge.errors import ConfigError, InputError
from otalc_edge.labels.recordings import find_recordings
from otalc_edge.settings_file import load_settings
from otalc_edge.source.video import VideoFile
from otalc_edge.writers.video import writing_video
from otalc_export.training import stages
from otalc_export.training.config import TrainingConfig
from otalc_export.training.recipe import Recipe
from otalc_export.training.train import train_model
from tiny_models import write_checkpoint

CONFIGS = Path(__file__).parents[2] / "configs"
FPS, STEP_S = 15, 3
RECIPE = 'start = "scratch"\nwidth = 0.25\nsize_px = 64\njitter = 0.25\nlearning_rate = 0.008\n'
BRIEF = Recipe(start="scratch", width=0.25, size_px=32, frames=2, clips=4, steps=4, fit_head=False)


def record(video, steps, wall=60):
    """Any one picture of `right` is also one of `left`: only their order tells them apart."""
    with writing_video(video, 96, 96, FPS) as write:
        for index in range(len(steps) * STEP_S * FPS):
            step, along = divmod(index / (STEP_S * FPS), 1)
            picture = np.full((96, 96, 3), wall, np.uint8)
            picture[56:] = np.linspace((255, 0, 0), (0, 80, 255), 96)
            x = round(68 * {"right": along, "left": 1 - along}.get(steps[int(step)], 0.5))
            if steps[int(step)] != "background":
                picture[46:74, x : x + 28] = (0, 255, 0) if steps[int(step)] == "wait" else 255
            write(picture, index / FPS)
    rows = [f"{at * STEP_S},{(at + 1) * STEP_S},{step}\n" for at, step in enumerate(steps) if step != "background"]
    video.with_suffix(".csv").write_text("start,end,label\n" + "".join(rows))
    return video


def steps_in(video, model):
    with watch(video=video, model=model, pose="off") as run:
        return [event for event in run if isinstance(event, SegmentEnded)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    for wall in 40, 60, 80:
        record(folder / f"{wall}.mp4", ["right", "left", "background", "wait", "left", "right"], wall)
    return folder


@pytest.fixture(scope="module")
def taught(folder, tmp_path_factory, cli):
    out = tmp_path_factory.mktemp("taught")
    (out / "recipe").write_text(RECIPE)
    done = cli("train", folder, "-o", out / "station.onnx", "--recipe", out / "recipe", "--steps", 80)
    return out / "station.onnx", done.stdout


def test_it_learns_direction_and_a_still_step_in_an_order_that_it_never_saw(taught, tmp_path):
    order = ["wait", "background", "left", "right", "background", "wait"]
    found = steps_in(record(tmp_path / "new.mp4", order, wall=70), taught[0])
    assert [step.label for step in found] == ["wait", "left", "right", "wait"]
    assert [step.start_s for step in found] == pytest.approx([0, 6, 9, 15], abs=0.7)


def test_it_leaves_a_model_and_a_config_and_reports_on_held_out_footage(taught):
    model, report = taught
    info = read_model_info(model)
    assert (info.graph, info.classes) == ("stream", ("right", "left", "wait", "background"))
    assert (info.gate.still_steps, info.gate.pause_s) == (("wait",), 3)
    assert load_config(model.with_suffix(".toml")).action.model == model
    assert sorted(path.name for path in model.parent.iterdir()) == ["recipe", "station.onnx", "station.toml"]
    for words in "had not seen", "F1@50", "Delay to confirmation", "int8":
        assert words in report


def test_a_frozen_frame_of_a_moving_step_confirms_nothing(taught, tmp_path):
    with watch(video=record(tmp_path / "moving.mp4", ["right"]), model=taught[0], pose="off") as run:
        assert any(isinstance(event, SegmentEnded) for event in run)
    frame = list(VideoFile(tmp_path / "moving.mp4"))[5]
    with writing_video(tmp_path / "frozen.mp4", 96, 96, FPS) as write:
        for index in range(10 * FPS):
            write(frame.image, index / FPS)
    assert steps_in(tmp_path / "frozen.mp4", taught[0]) == []


@pytest.mark.parametrize("stop_at", [3 / 8, 6 / 8])
def test_an_interrupted_run_ends_with_the_same_file_as_an_unbroken_one(folder, tmp_path, monkeypatch, stop_at):
    monkeypatch.setattr(stages, "SAVE_EVERY_S", -1)
    config = TrainingConfig(recordings=find_recordings(folder), recipe=BRIEF, int8=False)
    train_model(config, tmp_path / "unbroken.onnx")

    def interrupt(task, share):
        if (task, share) == ("Learning", stop_at):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_model(config, tmp_path / "resumed.onnx", interrupt)
    assert not (tmp_path / "resumed.onnx").exists()
    told = []
    train_model(config, tmp_path / "resumed.onnx", lambda task, share: told.append((task, share)))
    assert told[0] == ("Learning", stop_at + 1 / 8)
    assert (tmp_path / "resumed.onnx").read_bytes() == (tmp_path / "unbroken.onnx").read_bytes()


def test_ctrl_c_is_no_traceback_and_other_choices_start_afresh(folder, tmp_path, program, cli):
    (tmp_path / "recipe").write_text(RECIPE + "fit_head = false\n")
    (tmp_path / "m.toml").write_text("# mine\n")
    arguments = "train", folder, "-o", tmp_path / "m.onnx", "--recipe", tmp_path / "recipe", "--no-int8"
    with subprocess.Popen([program, *arguments], stderr=subprocess.PIPE, text=True) as running:
        next(line for line in running.stderr if line.startswith("Training"))
        running.send_signal(signal.SIGINT)
        rest = running.stderr.read()
    assert running.returncode != 0
    assert "Run the same command again" in rest
    assert "Traceback" not in rest
    assert "Resuming" not in cli(*arguments, "--steps", 2).stderr
    assert (tmp_path / "m.toml").read_text() == "# mine\n"


def test_a_step_that_only_the_held_out_recording_shows_is_still_in_the_model(tmp_path):
    record(tmp_path / "a.mp4", ["right", "wait"])
    record(tmp_path / "b.mp4", ["left", "wait"])
    result = train_model(
        TrainingConfig(recordings=find_recordings(tmp_path), recipe=BRIEF, int8=False), tmp_path / "m.onnx"
    )
    assert (result.held_out, result.untaught) in [(("a",), ("right",)), (("b",), ("left",))]
    assert set(result.info.classes) == {"left", "right", "wait", "background"}


def test_the_cleaner_leaves_time_for_a_short_step_that_was_not_held_out(tmp_path):
    for name in "ab":
        record(tmp_path / f"{name}.mp4", ["right", "left"])
    (tmp_path / "a.csv").write_text("start,end,label\n0,3,right\n3,5,left\n5,6,tap\n")
    result = train_model(
        TrainingConfig(recordings=find_recordings(tmp_path), recipe=BRIEF, int8=False), tmp_path / "m.onnx"
    )
    assert result.held_out == ("b",)
    assert result.tuning.max_delay_s == pytest.approx(result.info.lag_s + 0.5)


@pytest.mark.parametrize(("cycles", "held_out"), [(1, ()), (3, ("a from 12 s",))])
def test_one_recording_is_enough(tmp_path, cycles, held_out):
    record(tmp_path / "a.mp4", ["right", "left"] * cycles)
    result = train_model(
        TrainingConfig(recordings=find_recordings(tmp_path), recipe=BRIEF, int8=False), tmp_path / "m.onnx"
    )
    assert result.held_out == held_out


def test_the_papers_recipes_start_from_a_checkpoint_of_their_own_backbone(folder, tmp_path):
    resnet, mobilenet = (load_settings(CONFIGS / f"train-paper-{n}.toml", Recipe) for n in ("resnet50", "mobilenetv2"))
    brief = mobilenet.model_copy(update={"epochs": 1, "size_px": 32, "clips": 4})
    config = TrainingConfig(recordings=find_recordings(folder), recipe=brief, int8=False)
    with pytest.raises(ConfigError, match="--checkpoint"):
        train_model(config, tmp_path / "m.onnx")
    config = replace(config, checkpoint=write_checkpoint(tmp_path / "TSM_shift8_blockres_segment8.pth"))
    with pytest.raises(ConfigError, match=r"for ResNet-50.*holds MobileNetV2"):
        train_model(replace(config, recipe=resnet), tmp_path / "m.onnx")
    with pytest.raises(ConfigError, match=r"for MobileNetV2 ×0.5, .*holds MobileNetV2 ×0.25"):
        train_model(replace(config, recipe=Recipe(width=0.5)), tmp_path / "m.onnx")
    info = train_model(config, tmp_path / "m.onnx").info
    assert (info.graph, info.shift, info.frames, info.stride_s, info.lag_s) == ("incremental", "two-way", 16, 0.2, 1.5)


@pytest.mark.parametrize(
    ("labels", "message"),
    [("0,5,background", "only background"), ("0,5," + "x" * 201, "shorter names|200"), ("0,0.3,right", "whole cycles")],
)
def test_footage_with_nothing_to_learn_is_refused(folder, tmp_path, labels, message):
    shutil.copy(folder / "40.mp4", tmp_path / "a.mp4")
    (tmp_path / "a.csv").write_text(f"start,end,label\n{labels}\n")
    with pytest.raises(InputError, match=message):
        train_model(TrainingConfig(recordings=find_recordings(tmp_path), recipe=BRIEF), tmp_path / "m.onnx")


def test_a_wrong_recipe_key_or_an_output_over_an_input_is_refused(folder, tmp_path, cli):
    (tmp_path / "recipe.toml").write_text("learning_rat = 0.1\n")
    refused = cli("train", folder, "-o", tmp_path / "m.onnx", "--recipe", tmp_path / "recipe.toml", fails=True)
    assert "learning_rate" in refused.stderr
    assert "also an input" in cli("train", folder, "-o", folder / "40.mp4", fails=True).stderr
