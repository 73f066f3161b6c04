"""A small one-way temporal shift network on the grid, followed by causal dilated convolutions for memory."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from otalc_edge.onnx_graph import Graph, indices
from otalc_export.grid.encoder import APPEARANCE_CHANNELS
from otalc_export.grid.flow import FLOW_CHANNELS
from otalc_export.grid.statistics import Statistics
from otalc_export.layers import folded, geometry, to_array
from otalc_export.network import Unit

LAGS = (0, 1, 2, 3)
"""Each frame predicts the labels of this many strides earlier. One lag is deployed; the others regularise it."""

_APPEARANCE_WIDTH, _FLOW_WIDTH, _CHANGE_WIDTH = 24, 24, 16
_HIDDEN_WIDTH, _SHIFTED_WIDTH, _OUTPUT_WIDTH = 48, 12, 64
_MEMORY_WIDTH = 128
_DILATIONS = (1, 2, 4, 8)
_DROPOUT = 0.1


class ShiftNetwork(nn.Module):
    """`forward` takes whole sequences, and `add_logits` builds the same function for one frame at a time."""

    mean: Tensor
    whitening: Tensor
    moments: Tensor

    def __init__(self, statistics: Statistics, grid_shape: tuple[int, int], class_count: int) -> None:
        super().__init__()
        self._grid_shape = grid_shape
        width = _APPEARANCE_WIDTH + _FLOW_WIDTH
        self.appearance = nn.Linear(APPEARANCE_CHANNELS, _APPEARANCE_WIDTH)
        self.flow = nn.Linear(FLOW_CHANNELS, _FLOW_WIDTH)
        self.position = nn.Parameter(0.05 * torch.randn(grid_shape[0] * grid_shape[1], width))
        self.reduction = Unit(width + _CHANGE_WIDTH, _HIDDEN_WIDTH, 3, "relu", stride=2)
        self.mixing = Unit(_HIDDEN_WIDTH, _OUTPUT_WIDTH, 3, "relu")
        self.embedding = nn.Linear(4 * _OUTPUT_WIDTH, _MEMORY_WIDTH)
        self.norm = nn.LayerNorm(_MEMORY_WIDTH)
        self.memory = nn.ModuleList(nn.Linear(2 * _MEMORY_WIDTH, _MEMORY_WIDTH) for _ in _DILATIONS)
        self.output = nn.Linear(_MEMORY_WIDTH, len(LAGS) * class_count)
        self.frame_output = nn.Linear(_MEMORY_WIDTH, class_count)
        y, x = torch.meshgrid(*(torch.linspace(-2, 2, (size + 1) // 2) for size in grid_shape), indexing="ij")
        self.register_buffer("moments", torch.stack([torch.ones_like(x), x, y]).flatten(1) / x.numel())
        self.register_buffer("mean", statistics.mean.clone())
        self.register_buffer("whitening", statistics.whitening.clone())

    def forward(self, grids: Tensor, generator: torch.Generator | None = None) -> tuple[Tensor, Tensor]:
        """From sequences × frames × cells × channels: logits for each of `LAGS`, and logits without the memory.

        Dropout draws from `generator`, so that networks train reproducibly in concurrent threads.
        """

        def apply_dropout(x: Tensor) -> Tensor:
            if generator is None:
                return x
            return x * (torch.rand(x.shape, generator=generator, device=x.device) > _DROPOUT) / (1 - _DROPOUT)

        sequence_count, frame_count = grids.shape[:2]
        x = functional.linear(grids, *self._fold_input()).relu_()
        current = x[..., :_CHANGE_WIDTH]
        x = torch.cat([x + self.position, current - _delay(current, 1)], -1)
        x = self.reduction(x.reshape(sequence_count * frame_count, *self._grid_shape, -1).permute(0, 3, 1, 2))
        x = x.permute(0, 2, 3, 1).unflatten(0, (sequence_count, frame_count))
        x = torch.cat([_delay(x[..., :_SHIFTED_WIDTH], 1), x[..., _SHIFTED_WIDTH:]], -1)
        cells = self.mixing(x.flatten(0, 1).permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(1, 2)
        # The maximum says what is in view, and the first moments say where.
        pooled = torch.cat([cells.max(1, keepdim=True).values, self.moments @ cells], 1)
        x = self.embedding(apply_dropout(pooled.reshape(sequence_count, frame_count, -1)))
        x = embedded = apply_dropout(self.norm(x).relu())
        for layer, dilation in zip(self.memory, _DILATIONS, strict=True):
            x = x + apply_dropout(layer(torch.cat([_delay(x, dilation), x], -1)).relu())
        return self.output(apply_dropout(x)).unflatten(-1, (len(LAGS), -1)), self.frame_output(embedded)

    def add_logits(self, graph: Graph, grid: str, lag: int) -> str:
        """1 × classes. Each shift and dilation reads an earlier run's tensor as state."""
        rows, columns = self._grid_shape
        x = graph.node("Relu", _add_linear(graph, grid, *self._fold_input()))
        current = graph.slice_columns(x, 0, _CHANGE_WIDTH)
        change = graph.node("Sub", current, graph.delay(current, (rows * columns, _CHANGE_WIDTH)))
        x = graph.node("Concat", graph.node("Add", x, to_array(self.position)), change, axis=1)
        x = graph.node("Reshape", graph.node("Transpose", x, perm=[1, 0]), indices(1, -1, rows, columns))
        x = _add_unit(graph, x, self.reduction)
        fold_shape = 1, _SHIFTED_WIDTH, (rows + 1) // 2, (columns + 1) // 2
        shifted = graph.delay(graph.slice_columns(x, 0, _SHIFTED_WIDTH), fold_shape)
        x = graph.node("Concat", shifted, graph.slice_columns(x, _SHIFTED_WIDTH, _HIDDEN_WIDTH), axis=1)
        x = graph.node("Reshape", _add_unit(graph, x, self.mixing), indices(_OUTPUT_WIDTH, -1))
        cells = graph.node("Transpose", x, perm=[1, 0])
        maxima, moments = graph.node("ReduceMax", cells, axes=[0]), graph.node("MatMul", to_array(self.moments), cells)
        pooled = graph.node("Flatten", graph.node("Concat", maxima, moments, axis=0), axis=0)
        x = _add_linear(graph, pooled, self.embedding.weight, self.embedding.bias)
        x = graph.node(
            "Relu", graph.node("LayerNormalization", x, to_array(self.norm.weight), to_array(self.norm.bias))
        )
        for layer, dilation in zip(self.memory, _DILATIONS, strict=True):
            pair = graph.node("Concat", graph.delay(x, (1, _MEMORY_WIDTH), dilation), x, axis=1)
            x = graph.node("Add", x, graph.node("Relu", _add_linear(graph, pair, *layer.parameters())))
        weight, bias = (tensor.chunk(len(LAGS))[LAGS.index(lag)] for tensor in self.output.parameters())
        return _add_linear(graph, x, weight, bias)

    def _fold_input(self) -> tuple[Tensor, Tensor]:
        """The weight and bias of one layer that centres and whitens appearance, and projects it and the flow."""
        weight = self.appearance.weight @ self.whitening.T
        bias = torch.cat([self.appearance.bias - weight @ self.mean, self.flow.bias])
        return torch.block_diag(weight, self.flow.weight), bias  # type: ignore[no-untyped-call]


def _delay(sequences: Tensor, frame_count: int) -> Tensor:
    """Shifts along axis 1 and fills with zeros, as the graph's state does."""
    return torch.cat([torch.zeros_like(sequences[:, :frame_count]), sequences[:, :-frame_count]], 1)


def _add_linear(graph: Graph, x: str, weight: Tensor, bias: Tensor) -> str:
    return graph.node("Gemm", x, np.ascontiguousarray(to_array(weight).T), to_array(bias))


def _add_unit(graph: Graph, x: str, unit: Unit) -> str:
    return graph.node("Relu", graph.node("Conv", x, *folded(unit), **geometry(unit)))
