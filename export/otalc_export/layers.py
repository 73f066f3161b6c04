"""A network's layers as fp32 ONNX nodes, with each batch norm folded into its convolution."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from onnx import TensorProto
from torch import nn

from otalc_edge.arrays import Floats
from otalc_edge.onnx_graph import Graph, indices, scalar
from otalc_export import winograd
from otalc_export.architecture import MEAN, STD
from otalc_export.network import Block, Tsm, Unit, trend_weights

_TINY = scalar(1e-12)


@dataclass(frozen=True)
class Value:
    """A tensor in the graph: the features of one or more frames."""

    name: str
    rows: int
    channels: range
    """Which of its layer's channels it holds."""
    height: int
    width: int
    source: nn.Module | None = None
    """The unit or block that made it, which decides how int8 stores it."""


def folded(unit: Unit) -> tuple[Floats, Floats]:
    """The weights and bias of the one convolution that does the work of a unit's convolution and batch norm."""
    conv = nn.utils.fuse_conv_bn_eval(unit.conv, unit.bn)
    assert conv.bias is not None
    return to_array(conv.weight), to_array(conv.bias)


def to_array(tensor: torch.Tensor) -> Floats:
    array = tensor.detach().contiguous().numpy()
    # Dead channels leave weights so small that their products are denormal, which slows x86 processors badly.
    return np.where(np.abs(array) < 1e-15, np.float32(0), array)


class Layers:
    channel_axis = 1
    dtype: type[np.generic] = np.float32

    def __init__(self, tuned: bool) -> None:
        self.graph = Graph()
        self.tuned = tuned
        """Whether to arrange the work for ONNX Runtime's fp32 CPU kernels. The logits are the same."""
        self._weights: dict[Unit, tuple[NDArray[Any], ...]] = {}

    def shape(self, x: Value) -> tuple[int, ...]:
        shape = [x.rows, x.height, x.width]
        shape.insert(self.channel_axis, len(x.channels))
        return tuple(shape)

    def zero(self, x: Value) -> int:
        """The stored number that stands for zero."""
        return 0

    def zeros(self, like: Value) -> Value:
        return replace(like, name=self.graph.constant(np.full(self.shape(like), self.zero(like), self.dtype)))

    def join_rows(self, parts: Sequence[Value]) -> Value:
        return replace(parts[0], name=self._concat(parts, 0), rows=sum(part.rows for part in parts))

    def join_channels(self, parts: Sequence[Value]) -> Value:
        channels = range(parts[0].channels.start, parts[-1].channels.stop)
        return replace(parts[0], name=self._concat(parts, self.channel_axis), channels=channels)

    def _concat(self, parts: Sequence[Value], axis: int) -> str:
        return parts[0].name if len(parts) == 1 else self.graph.node("Concat", *(x.name for x in parts), axis=axis)

    def stem(self, unit: Unit, pictures: Value) -> Value:
        """`pictures` is rows × height × width × 3, uint8."""
        planes = self.graph.node("Cast", pictures.name, to=TensorProto.FLOAT)  # TensorRT casts uint8 and nothing else.
        planes = self.graph.node("Transpose", planes, perm=[0, 3, 1, 2])
        centred = self.graph.node("Sub", planes, np.array(MEAN, np.float32).reshape(1, 3, 1, 1))
        weight, bias = folded(unit)
        self._weights[unit] = weight / np.array(STD, np.float32).reshape(3, 1, 1), bias
        return self.conv(unit, [replace(pictures, name=centred)])

    def conv(self, unit: Unit, parts: Sequence[Value], outputs: range | None = None) -> Value:
        """One band of a unit's outputs, or all. The input comes in bands too, and one that is left out is zero."""
        if unit not in self._weights:
            self._weights[unit] = folded(unit)
        outputs = outputs or range(unit.conv.out_channels)
        weight, bias = (array[outputs.start : outputs.stop] for array in self._weights[unit])
        first, *others = parts
        pixels = first.rows * first.height * first.width
        if self.tuned and unit.conv.stride[0] == 1 and winograd.pays(_reading(weight, first), pixels):
            name = winograd.convolve(self.graph, first.name, self.shape(first), _reading(weight, first), bias)
        else:
            name = self.graph.node("Conv", first.name, _reading(weight, first), bias, **geometry(unit))
        for x in others:
            name = self.graph.node("Add", self.graph.node("Conv", x.name, _reading(weight, x), **geometry(unit)), name)
        if unit.activation == "relu":
            name = self.graph.node("Relu", name)
        elif unit.activation == "relu6":
            name = self.graph.node("Clip", name, scalar(0), scalar(6))
        return strided(first, name, unit.conv.stride[0], channels=outputs, source=unit)

    def max_pool(self, x: Value) -> Value:
        return strided(x, self.graph.node("MaxPool", x.name, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 2)

    def add(self, block: Block, x: Value, skip: Value) -> Value:
        name = self.graph.node("Add", x.name, skip.name)
        return replace(x, name=self.graph.node("Relu", name) if block.relu else name, source=block)

    def maximum(self, values: Sequence[Value]) -> Value:
        return replace(values[0], name=self.graph.node("Max", *(x.name for x in values)))

    def masked(self, x: Value, mask: str) -> Value:
        """`mask` is rows × 1 × 1 × 1, of ones and zeros."""
        return replace(x, name=self.graph.node("Mul", x.name, mask))

    def average(self, x: Value, head: nn.Linear) -> Value:
        """Over the picture, for `head`."""
        return replace(x, name=self.graph.node("GlobalAveragePool", x.name), height=1, width=1)

    def real(self, x: Value) -> str:
        """As fp32."""
        return x.name

    def head(self, network: Tsm, features: Value) -> None:
        """The head is linear, so the logits of the mean feature are the mean of the frames' logits."""
        head, trend, novelty = network.head, network.trend, network.novelty
        rows = self.graph.node("Flatten", self.real(features))
        mean = self.graph.node("ReduceMean", rows, axes=[0])
        scores = self.graph.node("Gemm", mean, to_array(head.weight), to_array(head.bias), transB=1)
        if trend is not None:
            change = self.graph.node("MatMul", to_array(trend_weights(features.rows)[None]), rows)
            scores = self.graph.node("Gemm", change, to_array(trend.weight), scores, transB=1)
        if novelty is not None:
            unit = self.graph.node("Div", mean, self.graph.node("Max", self.graph.node("ReduceL2", mean), _TINY))
            inside = self.graph.node("ReduceSumSquare", self.graph.node("MatMul", unit, to_array(novelty.directions.T)))
            excess = self.graph.node("Relu", self.graph.node("Sub", scalar(1 - novelty.allowance), inside))
            scores = self.graph.node("Add", scores, self.graph.node("Mul", excess, to_array(novelty.lift)))
        self.graph.node("Reshape", scores, indices(-1), name="logits")
        self.graph.output("logits", (head.out_features,), np.float32)


def _reading(weight: Floats, x: Value) -> Floats:
    return weight[:, x.channels.start : x.channels.stop]


def geometry(unit: Unit) -> dict[str, Any]:
    conv = unit.conv
    return {
        "strides": conv.stride,
        "pads": [conv.padding[0]] * 4,
        "group": conv.groups,
        "kernel_shape": conv.kernel_size,
    }


def strided(x: Value, name: str, stride: int, **changes: Any) -> Value:
    return replace(x, name=name, height=-(-x.height // stride), width=-(-x.width // stride), **changes)
