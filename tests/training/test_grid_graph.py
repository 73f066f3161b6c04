"""The grid recogniser's graph nodes against PyTorch and against known motion."""

import cv2
import numpy as np
import pytest
import torch

from otalc_edge.engine import EngineSettings, Runner, open_session
from otalc_edge.onnx_graph import Graph
from otalc_export.grid.encoder import CHANNELS
from otalc_export.grid.flow import FLOW_CHANNELS, add_flow
from otalc_export.grid.shift_network import LAGS, ShiftNetwork
from otalc_export.grid.statistics import Statistics
from tiny_models import settle

TEXTURE = cv2.resize(255 * np.random.default_rng(0).integers(0, 2, (6, 8, 1), np.uint8).repeat(3, 2), (128, 96))


def run_graph(graph, output, shape, inputs):
    graph.output(output, shape, np.float32)
    runner = Runner(open_session(graph.model().SerializeToString(), EngineSettings(provider="cpu")))
    results = []
    for value in inputs:
        runner.inputs["x"][:] = value
        runner.run()
        results.append(runner.outputs[output].copy())
    return np.stack(results)


def compute_flow(frames):
    """Frames × rows × columns × scales × (horizontal, vertical, change) × blocks."""
    graph = Graph()
    flow = add_flow(graph, graph.input("x", (1, 96, 128, 3), np.uint8), 96, 128)
    return run_graph(graph, flow, (48, FLOW_CHANNELS), frames).reshape(-1, 6, 8, 2, 3, 4)


@pytest.mark.parametrize("grid_shape", [(4, 4), (3, 7)])
@pytest.mark.parametrize("lag", [0, 2])
def test_the_streamed_network_equals_pytorch_on_the_whole_sequence(grid_shape, lag):
    torch.manual_seed(0)
    grids = 2 + 3 * torch.randn(1, 40, grid_shape[0] * grid_shape[1], CHANNELS)
    network = settle(ShiftNetwork(Statistics.fit(grids[0].chunk(4)), grid_shape, 5), grids)
    graph = Graph()
    logits = network.add_logits(graph, graph.input("x", tuple(grids.shape[2:]), np.float32), lag)
    expected = network(grids)[0][0, :, LAGS.index(lag)]
    np.testing.assert_allclose(run_graph(graph, logits, (1, 5), grids[0].numpy())[:, 0], expected, atol=1e-4)
    assert (network(grids.flip(1))[0][0, -20, LAGS.index(lag)] - expected[19]).abs().max() > 0.01


@pytest.mark.parametrize("shift_px", [(2, 0), (-2, 0), (0, 2), (-2, -2)])
def test_flow_gives_the_displacement_at_both_scales(shift_px):
    flow = compute_flow([TEXTURE, np.roll(TEXTURE, shift_px, (1, 0))])[1, 1:-1, 1:-1]
    for scale, pixel_size in enumerate([2, 8]):
        compressed = np.median(flow[:, :, scale, :2], (0, 1, 3)) / 2
        assert compressed * np.linalg.norm(compressed) * pixel_size == pytest.approx(shift_px, abs=0.7)


def test_the_first_frame_and_a_still_frame_have_no_flow():
    assert not compute_flow([TEXTURE, TEXTURE]).any()


def test_change_is_reported_in_the_cell_that_moved():
    moved = TEXTURE.copy()
    moved[36:44, 84:92] = 255 - moved[36:44, 84:92]
    change = compute_flow([TEXTURE, moved])[1, :, :, 0, 2].sum(-1)
    assert np.unravel_index(change.argmax(), change.shape) == (2, 5)
