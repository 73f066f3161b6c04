"""Joins the encoder and the heads into one streaming graph."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto

from otalc_edge.action.model_file import ModelInfo
from otalc_edge.labels.segment import BACKGROUND
from otalc_edge.onnx_graph import indices, scalar
from otalc_export.grid.encoder import Encoder
from otalc_export.grid.linear_head import LinearHead
from otalc_export.grid.shift_network import ShiftNetwork
from otalc_export.grid.statistics import Statistics

LAG_STRIDES = 1

_LINEAR_SHARE = 0.35
"""Of the log-probabilities, beside networks. The two kinds of head make different mistakes."""
_NOVELTY_SLOPE = 30.0


@dataclass(frozen=True)
class Member:
    """One network of the ensemble."""

    network: ShiftNetwork
    known_classes: NDArray[np.bool_]
    """Those in its training spans. It has no vote on the others."""


@dataclass(frozen=True)
class Recogniser:
    encoder: Encoder
    statistics: Statistics
    linear_head: LinearHead
    members: Sequence[Member] = ()

    def build_graph(self, info: ModelInfo) -> onnx.ModelProto:
        graph, grid = self.encoder.start_graph()
        novelty = self.statistics.add_novelty(graph, grid, info.stride_s)
        in_distribution = graph.node("Cast", graph.node("Less", novelty, scalar(1)), to=TensorProto.FLOAT)
        linear = self.linear_head.add_logits(graph, grid, info.stride_s)
        heads = [self.linear_head.add_adaptation(graph, linear, in_distribution)]
        heads += [member.network.add_logits(graph, grid, LAG_STRIDES) for member in self.members]
        votes = graph.node("LogSoftmax", graph.node("Concat", *heads, axis=0))
        combined = graph.node("ReduceSum", graph.node("Mul", votes, self._compute_vote_weights()), indices(0))

        # No log-probability is above 0, so background leads as soon as the novelty passes 1.
        is_background = np.array([name == BACKGROUND for name in info.classes])
        background_logit = graph.node("Mul", graph.node("Sub", novelty, scalar(1)), scalar(_NOVELTY_SLOPE))
        floor = graph.node("Add", background_logit, np.where(is_background, 0, -1e4).astype(np.float32))
        logits = graph.node("Max", graph.node("LogSoftmax", combined), floor)
        graph.output(graph.node("Reshape", logits, indices(-1), name="logits"), (len(info.classes),), np.float32)
        return graph.model()

    def _compute_vote_weights(self) -> NDArray[np.float32]:
        """Heads × classes, with columns that sum to 1."""
        known = np.reshape([member.known_classes for member in self.members], (-1, len(self.linear_head.bias)))
        network_weights = (1 - _LINEAR_SHARE) * known / np.maximum(known.sum(0), 1)
        return np.vstack([1 - network_weights.sum(0), network_weights]).astype(np.float32)
