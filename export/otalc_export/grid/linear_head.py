"""A linear classifier on running means of the grid. It keeps position, and needs only a cycle or two to fit."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from otalc_edge.onnx_graph import Graph, indices, scalar
from otalc_export.grid.state import add_running_mean
from otalc_export.layers import to_array

TIME_CONSTANTS_S = (0.3, 1.6)
LOGIT_SCALE = 8.0
"""Turns least-squares estimates of one-hot labels into approximate logits."""

_HORIZON = 5
"""The operator's offset is a mean over at most this many times `LinearHead.prior_count` predictions."""


def compute_rates(stride_s: float) -> Tensor:
    """The share of a new frame in each running mean."""
    return -torch.expm1(-stride_s / torch.tensor(TIME_CONSTANTS_S))


@dataclass(frozen=True)
class LinearHead:
    """Both the means and the classifier are linear, so the graph averages logits, and its state stays small."""

    weight: Tensor
    """(Cells · channels) × time constants × classes."""
    centre: Tensor
    """The mean grid, flattened. The running means start there."""
    bias: Tensor
    expected_logits: Tensor
    """Classes × classes: the logits that each class is expected to give on a new operator."""
    prior_count: float
    """The weight, in predictions, of the initial offset of zero."""

    def add_logits(self, graph: Graph, grid: str, stride_s: float) -> str:
        """1 × classes."""
        weight, class_count = self.weight.flatten(1), len(self.bias)
        terms = graph.node(
            "Gemm", graph.node("Flatten", grid, axis=0), to_array(weight), to_array(-self.centre @ weight)
        )
        rates = compute_rates(stride_s)[:, None].expand(-1, class_count)
        means = add_running_mean(
            graph, "linear", graph.node("Reshape", terms, indices(-1, class_count)), to_array(rates)
        )
        return graph.node("Add", graph.node("ReduceSum", means, indices(0)), to_array(self.bias))

    def add_adaptation(self, graph: Graph, logits: str, in_distribution: str) -> str:
        """`logits` less the current operator's offset, which is learnt only while `in_distribution` is 1.

        Sleeves, gloves and moved bins add a nearly constant vector to the logits. It is estimated as the running mean
        of what the predicted class does not explain, so a step that lasts a long time is not averaged away.
        """
        offset, count = graph.delay("offset", (1, len(self.bias))), graph.delay("count", (1, 1))
        adapted = graph.node("Sub", logits, offset)
        expected = graph.node("MatMul", graph.node("Softmax", adapted), to_array(self.expected_logits))
        rate = graph.node("Div", in_distribution, graph.node("Add", count, scalar(self.prior_count)))
        graph.node("Add", offset, graph.node("Mul", graph.node("Sub", adapted, expected), rate), name="offset")
        limit = np.full((1, 1), (_HORIZON - 1) * self.prior_count, np.float32)
        graph.node("Min", graph.node("Add", count, in_distribution), limit, name="count")
        return adapted
