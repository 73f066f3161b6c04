"""The page in headless Chromium, used as a person would use it."""

import csv
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from otalc_edge.action.model_file import read_model_info
from otalc_edge.config import load_config
from otalc_edge.demo.station import STEPS
from web_station import MODEL, SETUP, TOKENS, WATCH, running, wait_for, write_config

expect = pytest.importorskip("playwright.sync_api").expect

QUICK_RECIPE = 'start = "scratch"\nwidth = 0.25\nsize_px = 64\nsteps = 4\n'
"""It makes a whole model file, which has learnt next to nothing."""


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def go(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def name_steps(page, names):
    for name in names:
        page.get_by_placeholder("Name a step").fill(name)
        page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    wait_for(lambda: page.locator("#video").evaluate("video => video.readyState >= 2"))


def seek(page, time_s):
    duration_s = page.locator("#video").evaluate("video => video.duration")
    width = page.locator("#overview").bounding_box()["width"]
    page.locator("#overview").click(position={"x": width * time_s / duration_s, "y": 10})


def drag(page, box, start, end):
    page.mouse.move(box["x"] + start[0], box["y"] + start[1])
    page.mouse.down()
    page.mouse.move(box["x"] + end[0], box["y"] + end[1], steps=3)
    page.mouse.up()


def drag_on_picture(page, *points):
    """The picture fills the canvas's height, but for a margin."""
    expect(page.locator("#saved-in")).to_contain_text("station.toml")
    box = page.locator("#setup-scene").bounding_box()
    down = box["height"] - 28
    drag(page, box, *((box["width"] / 2 + (x - 0.5) * down * 4 / 3, 14 + y * down) for x, y in points))


def test_from_no_model_to_a_flagged_skip_through_the_page_alone(page, tmp_path):
    """What a short training learns differs between processors, so the cycles are judged by the demo's model."""
    pytest.importorskip("torch")
    (tmp_path / "quick.toml").write_text(QUICK_RECIPE)
    with running(write_config(tmp_path, 'recipe = "quick.toml"', rest="")) as station:
        page.goto(f"{station.url}#setup")
        expect(page.locator("#health")).to_have_text("Watching")
        drag_on_picture(page, (0.05, 0.1), (0.85, 0.7))
        press(page, "Save view")
        expect(page.locator("#toast")).to_contain_text("view is saved")

        go(page, "Live")
        go(page, "Teach it")
        press(page, "Record")
        expect(page.locator("#recording")).to_contain_text("Recording")
        first_s = min(
            status["time_s"] - status["recording"]["elapsed_s"]
            for status in (station.next("status", lambda status: status["recording"]["elapsed_s"]) for _ in range(3))
        )
        truth = [mark for _ in range(3) for mark in station.worker.work(cycles=1)[1:]]
        press(page, "Stop")

        go(page, "Label")
        name_steps(page, STEPS)
        assert station.idle()["jobs"] == {}
        expect(page.get_by_label("Snap to movement")).to_be_enabled()
        for start_s, step in truth:
            seek(page, start_s - first_s)
            page.keyboard.press(str(STEPS.index(step) + 1) if step in STEPS else "0")
        press(page, "Finish")
        (name,) = (recording["name"] for recording in wait_for(lambda: station.idle()["recordings"]))
        expect(page.locator("#recordings")).to_contain_text("Finished")
        recording = station.call("GET", f"/api/recordings/{name}")
        assert recording["marks"][1:] == [[pytest.approx(at_s - first_s, abs=0.5), step] for at_s, step in truth]
        assert any(start_s in recording["change_points_s"] for start_s, _ in recording["marks"][1:])

        press(page, "Train")
        taught = wait_for(lambda: ((state := station.idle())["jobs"] or state["models"]) and state)
        assert taught["jobs"] == {}
        assert sorted(taught["models"][0]["steps"]) == sorted(STEPS)
        expect(page.locator("#models")).to_contain_text("of the time (F1@50")
        press(page, "Use")
        expect(page.locator("#models")).to_contain_text("In use")
        config = load_config(tmp_path / "station.toml")
        assert read_model_info(config.action.model).region == pytest.approx((0.05, 0.1, 0.85, 0.7), abs=0.01)
        assert config.procedure.steps == STEPS

        with page.expect_file_chooser() as chooser:
            press(page, "Upload a model")
        chooser.value.set_files(MODEL)
        press(page, "Use")
        expect(page.locator("#models li", has_text=MODEL.name)).to_contain_text("In use")
        swapped = station.next("status", lambda status: status["scene"]["region"] == [0, 0, 1, 1])
        before = swapped["procedure"]["cycles"]  # The first model may have taken the resting worker for a step.

        go(page, "Live")
        expect(page.locator("#checklist b")).to_have_text(list(STEPS))
        station.worker.work(cycles=1)
        expect(page.locator("#verdict")).to_contain_text(f"Cycle {before + 1}")
        assert page.inner_text("#verdict") == f"Cycle {before + 1} passed", page.inner_text("#news")
        station.worker.work(cycles=1, skip=[(0, "hammer")])
        expect(page.locator("#verdict")).to_contain_text(f"Cycle {before + 2}")
        assert page.inner_text("#verdict") == f"Cycle {before + 2} failed"
        assert page.locator("#checklist .faulty").all_text_contents() == ["!hammerskipped"]
        expect(page.locator("#news")).to_contain_text(f"cycle {before + 2}: hammer missed")

        go(page, "Report")
        expect(page.frame_locator("#report-frame").locator("body")).to_contain_text("put_away")


def test_quick_train_finds_the_work_area_and_the_model_shows_its_advice_and_confidence(page, station):
    pytest.importorskip("torch")
    name = station.record(cycles=1)
    marks = [[step.start_s, step.label] for step in station.worker.scene(cycles=1).segments]
    station.call("PUT", f"/api/recordings/{name}/labels", {"marks": marks, "finished": True})
    page.goto(f"{station.url}#teach")
    press(page, "Quick train")
    assert wait_for(lambda: ((state := station.idle())["jobs"] or state["models"]) and state)["jobs"] == {}
    expect(page.locator("#models .warning")).to_contain_text("not fit to use")
    press(page, "Use")
    scene = station.next("status", lambda status: status["scene"]["crop"] != [0, 0, 1, 1])["scene"]
    assert scene["region"] == [0, 0, 1, 1]

    go(page, "Live")
    with ThreadPoolExecutor(1) as executor:
        working = executor.submit(station.worker.work, cycles=3)
        expect(page.locator("#confidence")).to_have_text(re.compile(r"^\d+% confidence$"))
        working.result()


def test_labels_are_proposed_corrected_undone_and_saved_as_text(page, station):
    name = station.record(cycles=1)
    labels = station.home / "recordings" / f"{name}.csv"

    def saved():
        expect(page.locator("#saved")).to_have_text("Saved")
        return [(float(row["start"]), row["label"]) for row in csv.DictReader(labels.read_text().splitlines())]

    page.goto(f"{station.url}#label/{name}")
    expect(page.locator("#label-hint")).to_contain_text("The model proposed")
    proposed = saved()
    assert [label for _, label in proposed] == ["background", *STEPS, "background"]

    markup = "<img src=x onerror=alert(1)>"
    name_steps(page, [markup, "PICK"])
    expect(page.locator("#steps .step span")).to_have_text([*STEPS, markup, "No step"])
    for key in "Home", ".", ".", ".", "Shift+ArrowRight", "5":
        page.keyboard.press(key)
    assert saved() == [*proposed[:4], (pytest.approx(proposed[3][0] + 1, abs=0.1), markup), *proposed[4:]]
    expect(page.locator("#at-step")).to_have_text(markup)
    page.keyboard.press("Shift+1")
    assert saved()[4][1] == "pick"
    page.keyboard.press("Delete")
    assert saved() == proposed
    for key in "Control+z", "Control+z", "Control+z", "Control+y":
        page.keyboard.press(key)
    assert saved()[4][1] == markup
    press(page, "Undo")

    box = page.locator("#strip").bounding_box()
    px_per_s = box["width"] / page.locator("#video").evaluate("video => video.duration")
    drag(page, box, (px_per_s * proposed[1][0], 40), (px_per_s * (proposed[1][0] - 1), 40))
    assert saved() == [proposed[0], (pytest.approx(proposed[1][0] - 1, abs=0.1), "pick"), *proposed[2:]]
    page.reload()
    expect(page.locator("#label-hint")).to_contain_text("Play, and press")


def test_boxes_are_dragged_and_the_procedure_is_edited(page, station, tmp_path):
    page.goto(f"{station.url}#setup")
    expect(page.locator("#crop-note")).to_be_visible()
    drag_on_picture(page, (0.8, 0.9), (0.3, 0.3))
    drag_on_picture(page, (0.3, 0.3), (0.2, 0.1))
    page.get_by_label("Operator zone").check()
    drag_on_picture(page, (0.5, 0.5), (0.8, 0.9))
    expect(page.locator("#region-warning")).to_be_visible()
    press(page, "Save view")
    expect(page.locator("#toast")).to_contain_text("view is saved")

    for step in "place", "pick", "hammer":
        page.get_by_label("Add a step to the procedure").select_option(step)
    press(page, "Move up pick")
    page.get_by_label("Any order: hammer").check()
    page.get_by_label("Longest time: pick").fill("8.5")
    press(page, "Save procedure")
    expect(page.locator("#toast")).to_contain_text("procedure is saved")
    config = load_config(tmp_path / "station.toml")
    assert config.source.region == pytest.approx((0.2, 0.1, 0.8, 0.9), abs=0.01)
    assert config.pose.zone == pytest.approx((0.5, 0.5, 1, 1), abs=0.01)
    assert (config.procedure.steps, config.procedure.limits["pick"].longest_s) == (("pick", ("place", "hammer")), 8.5)


def test_a_watcher_sees_no_controls_and_is_told_of_a_lost_camera_or_station(page, tmp_path):
    with running(write_config(tmp_path, TOKENS)) as station:
        page.goto(station.url)
        page.get_by_label("Token").fill(SETUP)
        press(page, "Sign in")
        expect(page.locator("nav a:visible")).to_have_text(["Live", "Set up", "Teach", "Report"])
        press(page, "Sign out")
        expect(page.get_by_label("Token")).to_be_visible()

        page.goto("about:blank")
        page.goto(f"{station.url}#token={WATCH}")
        expect(page.locator("#health")).to_have_text("Watching")
        assert WATCH not in page.url
        expect(page.locator("nav a:visible")).to_have_text(["Live", "Report"])
        expect(page.locator("#show-picture")).to_be_hidden()
        go(page, "Report")
        expect(page.frame_locator("#report-frame").locator("body")).to_contain_text("bench")

        station.worker.visible = False
        expect(page.locator("#alarms")).to_contain_text("No picture from the camera")
    expect(page.locator("#alarms")).to_contain_text("connection to the station is lost")
