"""Turns a frame into a grid of features: a frozen ImageNet trunk for appearance, and optical flow for motion."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from otalc_edge.action.preprocess import Framing
from otalc_edge.arrays import Floats, Image
from otalc_edge.engine import EngineSettings, Runner, open_session
from otalc_edge.onnx_graph import Graph, indices
from otalc_export.architecture import Architecture
from otalc_export.calibration import Calibration, calibrate
from otalc_export.grid.flow import FLOW_CHANNELS, add_flow
from otalc_export.int8_layers import Int8Layers
from otalc_export.layers import Layers, Value
from otalc_export.network import Tsm
from otalc_export.weights import load_imagenet

CELL_PX = 16
APPEARANCE_CHANNELS = 96
CHANNELS = APPEARANCE_CHANNELS + FLOW_CHANNELS
_TRUNK_BLOCKS = 13
"""MobileNetV2's last block with cells of 16 pixels. Later blocks halve the grid."""


def load_trunk(weights: str | None) -> Tsm:
    trunk = Tsm(Architecture(classes=1, frames=1, shift="none"))
    load_imagenet(trunk, weights)
    return trunk.eval().requires_grad_(False)


@dataclass(frozen=True)
class Encoder:
    """Training and deployment run the same nodes, so the heads are fitted to the deployed precision's features."""

    trunk: Tsm
    framing: Framing
    calibration: Calibration | None = None
    """With it, the trunk runs in int8."""

    @property
    def grid_shape(self) -> tuple[int, int]:
        return self.framing.height // CELL_PX, self.framing.width // CELL_PX

    def quantise(self, images: Iterable[Image]) -> "Encoder":
        return replace(self, calibration=calibrate(self.trunk, (image[None] for image in images)))

    def start_graph(self) -> tuple[Graph, str]:
        """A graph with the input `frames`, and the name of its cells × `CHANNELS` grid, in row-major order."""
        layers = Int8Layers(self.calibration) if self.calibration else Layers(tuned=True)
        graph, height, width = layers.graph, self.framing.height, self.framing.width
        frame = graph.input("frames", (1, height, width, 3), np.uint8)
        x = layers.stem(self.trunk.stem, Value(frame, 1, range(3), height, width))
        for block in self.trunk.chain[:_TRUNK_BLOCKS]:
            skip = x
            for unit in block.chain:
                x = layers.conv(unit, [x])
            if block.residual:
                x = layers.add(block, x, skip)
        cells = layers.real(x)
        if layers.channel_axis == 1:
            cells = graph.node("Transpose", cells, perm=[0, 2, 3, 1])
        appearance = graph.node("Reshape", cells, indices(-1, APPEARANCE_CHANNELS))
        return graph, graph.node("Concat", appearance, add_flow(graph, frame, height, width), axis=1, name="grid")


class EncoderSession:
    """Runs an encoder alone. Threads may share it."""

    def __init__(self, encoder: Encoder) -> None:
        graph, grid = encoder.start_graph()
        graph.output(grid, (int(np.prod(encoder.grid_shape)), CHANNELS), np.float32)
        self._session = open_session(graph.model().SerializeToString(), EngineSettings(provider="cpu"))

    def encode(self, images: Iterable[Image]) -> Iterable[Floats]:
        """The grids of consecutive images. Each is valid until the next."""
        runner = Runner(self._session)
        for image in images:
            runner.inputs["frames"][0] = image
            runner.run()
            yield runner.outputs["grid"]
