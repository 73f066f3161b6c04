import json

import numpy as np
import onnx
import onnxruntime as ort
import pytest

from otalc_edge.action.classifier import Classifier
from otalc_edge.action.model_file import METADATA_KEY, read_model_info, rewrite_model_info
from otalc_edge.cleaning.settings import CleanerSettings
from otalc_edge.engine import PROVIDERS, EngineSettings, Runner
from otalc_edge.errors import ModelError
from otalc_edge.source.frame import Frame
from otalc_export.convert import moving_pattern, write_model
from tiny_models import FRAMING, as_clip, info_for, tiny_network

PICTURES = moving_pattern(30, FRAMING.height, FRAMING.width)
CPU = EngineSettings(provider="cpu")


@pytest.fixture(scope="module")
def network():
    return tiny_network()


@pytest.fixture(scope="module")
def models(network, tmp_path_factory):
    """T = 4, with a stride of 4 frames at 30 fps."""
    paths = {graph: tmp_path_factory.mktemp(graph) / "model.onnx" for graph in ("incremental", "window")}
    for graph, path in paths.items():
        write_model(network, info_for(network, graph=graph, stride_s=4 / 30), path)
    return paths


def assert_windows(classifier, network, arriving, windows, fps=30):
    predictions = [p for n in arriving if (p := classifier.update(Frame(PICTURES[n], n, n / fps)))]
    assert [(p.frame, p.time_s) for p in predictions] == [(window[-1], window[-1] / fps) for window in windows]
    for prediction, window in zip(predictions, windows, strict=True):
        np.testing.assert_allclose(prediction.logits, network(as_clip(PICTURES[window]))[0], atol=1e-3)


@pytest.mark.parametrize("graph", ["incremental", "window"])
@pytest.mark.parametrize("hop", [None, 1, 3, 8])
def test_a_prediction_comes_every_hop_from_frames_a_stride_apart(models, network, graph, hop):
    windows = [[n - 12, n - 8, n - 4, n] for n in range(12, 22, hop or 4)]
    assert_windows(Classifier(models[graph], CPU, fps=30, hop_frames=hop), network, range(22), windows)


@pytest.mark.parametrize(
    ("shift", "graph", "hop"), [("two-way", "incremental", 1), ("two-way", "window", 6), ("one-way", "stream", 2)]
)
def test_an_empty_still_scene_gives_the_same_logits_for_a_share_of_the_runs(tmp_path, monkeypatch, shift, graph, hop):
    network, path = tiny_network(shift=shift), tmp_path / "model.onnx"
    write_model(network, info_for(network, graph=graph, stride_s=2 / 30), path)
    runs, run = [], Runner.run
    monkeypatch.setattr(Runner, "run", lambda runner: runs.append(None) or run(runner))
    frames = [Frame(PICTURES[k], n, n / 30) for n, k in enumerate([*range(15), *[15] * 400, *range(15, 30)])]

    def watch(vacant):
        classifier = Classifier(path, CPU, fps=30, hop_frames=hop)
        runs.clear()
        return [p.logits for frame in frames if (p := classifier.update(frame, vacant))], len(runs)

    (attended, all_runs), (rested, few_runs) = watch(False), watch(True)
    np.testing.assert_allclose(rested, attended, atol=1e-5)
    assert few_runs < all_runs / 3


def test_dropped_frames_are_replaced_by_the_nearest(models, network):
    arriving = [0, 3, 7, 10, 11, 15, 21]
    windows = [[0, 3, 7, 11], [7, 11, 15, 21]]
    assert_windows(Classifier(models["incremental"], CPU, fps=30), network, arriving, windows)


def test_only_the_last_two_frames_buffers_are_read_as_the_ring_promises(models, network):
    classifier = Classifier(models["incremental"], CPU, fps=30)
    for n, buffer in zip((0, 3, 8, 13), [*np.empty_like(PICTURES[:2])] * 2, strict=True):
        buffer[:] = PICTURES[n]
        prediction = classifier.update(Frame(buffer, n, n / 30))
    np.testing.assert_allclose(prediction.logits, network(as_clip(PICTURES[[0, 3, 8, 13]]))[0], atol=1e-3)


def test_a_source_slower_than_the_stride_repeats_frames(models, network):
    windows = [[0, 1, 1, 2], [1, 2, 3, 3], [2, 3, 3, 4]]
    assert_windows(Classifier(models["incremental"], CPU, fps=5), network, range(5), windows, fps=5)


def test_after_a_reset_the_window_fills_again(models, network):
    classifier = Classifier(models["incremental"], CPU, fps=30)
    assert_windows(classifier, network, range(14), [[0, 4, 8, 12]])
    classifier.reset()
    assert_windows(classifier, network, range(17, 30), [[17, 21, 25, 29]])


@pytest.mark.parametrize(
    ("graph", "recovered"),
    [("incremental", [20, 24, 28]), ("window", [18, 20, 22, 24, 26, 28])],
)
def test_shedding_predicts_less_often_and_every_window_stays_whole(models, network, graph, recovered):
    classifier = Classifier(models[graph], CPU, fps=30, hop_frames=2)
    assert classifier.shed_share == 0.5
    for on, arriving, newest in (
        (False, range(13), [12]),
        (True, range(13, 17), [16]),
        (False, range(17, 30), recovered),
    ):
        classifier.shed(on)
        assert_windows(classifier, network, arriving, [[n - 12, n - 8, n - 4, n] for n in newest])


def test_rewriting_the_description_keeps_the_network(models, tmp_path):
    tuned = read_model_info(models["window"]).model_copy(update={"cleaner": CleanerSettings(cutoff_s=2.5)})
    rewrite_model_info(models["window"], tuned, tmp_path / "tuned.onnx")
    assert Classifier(tmp_path / "tuned.onnx", CPU, fps=30).info.cleaner.cutoff_s == 2.5
    assert onnx.load(tmp_path / "tuned.onnx").graph == onnx.load(models["window"]).graph


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (None, "not an otalc-edge model"),
        ({"version": 3, "novelty": 1}, "format 3.*Upgrade"),
        ({"frames": 10**9}, "damaged .frames"),
        ({"graph": "stream"}, "two-way model cannot run as the stream graph"),
        ({"classes": ["a", "b", "c", "d", "a"]}, "'a' is named 2 times"),
        ({"classes": list("abcdefgh")}, "does not match"),
    ],
)
def test_a_wrong_description_is_explained(models, tmp_path, change, message):
    model = onnx.load(models["window"])
    fields = json.loads(model.metadata_props.pop().value)
    if change:
        model.metadata_props.add(key=METADATA_KEY, value=json.dumps(fields | change))
    onnx.save(model, tmp_path / "model.onnx")
    with pytest.raises(ModelError, match=message):
        Classifier(tmp_path / "model.onnx", CPU, fps=30)


@pytest.mark.parametrize("length", [None, 0, 10, 100_000])
def test_a_missing_or_truncated_file_is_explained(models, tmp_path, capfd, length):
    path = tmp_path / "model.onnx"
    if length is not None:
        path.write_bytes(models["window"].read_bytes()[:length])
    with pytest.raises(ModelError, match=r"model\.onnx.*otalc-edge train"):
        Classifier(path, CPU, fps=30)
    assert capfd.readouterr() == ("", "")


@pytest.mark.skipif(PROVIDERS["cuda"] in ort.get_available_providers(), reason="needs an onnxruntime without CUDA")
@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.parametrize("provider", ["tensorrt", "cuda"])
def test_a_provider_that_was_asked_for_and_does_not_run_is_an_error(models, tmp_path, monkeypatch, capfd, provider):
    asked = EngineSettings(provider=provider, cache=tmp_path)
    with pytest.raises(ModelError, match=f"{provider} provider was asked for"):
        Classifier(models["window"], asked, fps=30)

    # As a GPU build does on a machine without drivers: it lists the provider, and cannot start it.
    monkeypatch.setattr(ort, "get_available_providers", lambda: [PROVIDERS[provider], PROVIDERS["cpu"]])
    with pytest.raises(ModelError, match=f"{provider} provider did not start"):
        Classifier(models["window"], asked, fps=30)
    assert Classifier(models["window"], EngineSettings(cache=tmp_path), fps=30).provider == "cpu"
    assert capfd.readouterr().out == ""

    int8 = read_model_info(models["window"]).model_copy(update={"precision": "int8"})
    rewrite_model_info(models["window"], int8, tmp_path / "int8.onnx")
    with pytest.raises(ModelError, match="int8 model"):
        Classifier(tmp_path / "int8.onnx", asked, fps=30)
