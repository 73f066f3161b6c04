"""Second-order statistics of appearance features, and the whitening and novelty test that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from otalc_edge.onnx_graph import Graph, scalar
from otalc_export.grid.encoder import APPEARANCE_CHANNELS
from otalc_export.grid.state import add_running_mean
from otalc_export.layers import to_array

_NUISANCE_FLOOR = 1 / 3
"""Of the mean variance between views. It bounds how far a direction that no view changes is amplified."""
_NOVELTY_LIMIT = 3.0
"""As a multiple of the training frames' 99th percentile. New operators reach about 2, and other scenes 4 or more."""
_NOVELTY_MEMORY_S = 0.6


def compute_whitening(samples: Tensor, floor: float = 1e-3) -> Tensor:
    """The symmetric matrix that decorrelates rows. `floor`, a share of the mean variance, is added to each variance."""
    variances, directions = torch.linalg.eigh(samples.T.cov().double())
    scales = (variances.clamp(min=0) + floor * variances.mean() + 1e-9).rsqrt()
    whitening: Tensor = (directions * scales @ directions.T).float()
    return whitening


@dataclass(frozen=True)
class Statistics:
    """Whitening matters: a few channel directions hold most of the variance, and those mostly show the background."""

    mean: Tensor
    whitening: Tensor
    invariant_whitening: Tensor
    """Also shrinks the directions in which operators, lighting and augmented views differ."""
    novelty_projection: Tensor
    """A frame is unfamiliar if its mean feature, centred and projected by this, is longer than 1."""

    @classmethod
    def fit(cls, samples: Sequence[Tensor]) -> "Statistics":
        """Each of `samples` is frames × cells × channels, from one view of one span."""
        views = [view[..., :APPEARANCE_CHANNELS] for view in samples]
        frames = torch.cat(views)
        cells = frames.flatten(0, 1)
        mean, whitening = cells.mean(0), compute_whitening(cells)

        view_means = torch.stack([view.mean(0) for view in views])
        nuisance = (view_means - view_means.mean(0)).flatten(0, 1) @ whitening
        invariant = whitening @ compute_whitening(nuisance, _NUISANCE_FLOOR)
        invariant /= (cells @ invariant).var(0).mean().sqrt().clamp(min=1e-6)

        # The mean of two distances. That among cells passes a new operator, and that among frames rejects a similar
        # scene, each by the wider margin.
        pooled = frames.mean(1) - mean
        projections = [
            matrix / (pooled @ matrix).norm(dim=1).quantile(0.99).clamp(min=1e-6)
            for matrix in (whitening, compute_whitening(pooled, 0.1))
        ]
        return cls(mean, whitening, invariant, torch.cat(projections, 1) / (2 * _NOVELTY_LIMIT) ** 0.5)

    def add_novelty(self, graph: Graph, grid: str, stride_s: float) -> str:
        """A 1 × 1 value that is above 1 in a scene unlike the training frames."""
        pooled = graph.node("ReduceMean", graph.slice_columns(grid, 0, APPEARANCE_CHANNELS), axes=[0])
        projection = self.novelty_projection
        projected = graph.node("Gemm", pooled, to_array(projection), to_array(-self.mean @ projection))
        distance = graph.node("ReduceSumSquare", projected)
        # The cap lets recognition resume promptly once a covered camera is clear. The state starts at the limit.
        excess = graph.node("Min", graph.node("Sub", distance, scalar(1)), scalar(1))
        rate = np.full((1, 1), -np.expm1(-stride_s / _NOVELTY_MEMORY_S), np.float32)
        return graph.node("Add", add_running_mean(graph, "novelty", excess, rate), scalar(1))
