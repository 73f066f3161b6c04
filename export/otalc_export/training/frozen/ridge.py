"""Fits the linear head by ridge regression, in its dual form: there are more features than sampled frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from otalc_export.grid.encoder import APPEARANCE_CHANNELS, CHANNELS
from otalc_export.grid.linear_head import LOGIT_SCALE, LinearHead, compute_rates
from otalc_export.grid.recogniser import LAG_STRIDES
from otalc_export.grid.statistics import Statistics
from otalc_export.training.frozen.feature_store import View

MAX_SAMPLES = 3000

_BLUR_CELLS = 1.5
"""The deviation of a Gaussian over the grid. Without it, hands that are one cell away look unrelated."""
_PENALTY = 0.0015
"""As a share of the samples' total variance."""
_TRANSFER_SHARE = 0.5
"""Of a class's lead on the training frames, what it keeps on a new operator."""
_SHUFFLED_SHARE = 0.3
"""Of the views, those whose segments are reordered, so that the previous step is no evidence for the next."""
_CHUNK_FRAMES = 32


@dataclass(frozen=True)
class Samples:
    features: Tensor
    """Samples × time constants × blurred cells × channels: running means, less the centre."""
    labels: Tensor


class RidgeRegression:
    """Samples each span once, so that fitting to any subset of the spans is quick."""

    def __init__(self, grid_shape: tuple[int, int], centre: Tensor, stride_s: float, class_count: int) -> None:
        self._blur = torch.kron(*map(_build_blur, grid_shape))
        self._centre, self._rates, self._class_count = centre, compute_rates(stride_s), class_count

    def sample_span(
        self, views: Sequence[View], probabilities: NDArray[np.float64], rng: np.random.Generator
    ) -> Samples:
        """`probabilities` holds, for each class, the probability that one of its frames is sampled."""
        orders = [_draw_order(view, rng, rng.random() < _SHUFFLED_SHARE) for view in views]
        delayed = (np.pad(order, (LAG_STRIDES, 0), "edge")[: len(order)] for order in orders)
        targets = [view.labels[order] for view, order in zip(views, delayed, strict=True)]
        # Systematic sampling: evenly spaced, since neighbouring frames are nearly the same.
        masks = [np.diff(np.floor(np.cumsum(probabilities[row]) + rng.random()), prepend=0) > 0 for row in targets]
        labels = np.concatenate(targets)[np.concatenate(masks)]
        means = torch.zeros(len(self._rates), len(self._blur), CHANNELS)
        features = torch.empty(len(labels), *means.shape, dtype=torch.half)
        rows = iter(features)
        for view_index, (view, order, mask) in enumerate(zip(views, orders, masks, strict=True)):
            if view_index % 2 == 0:  # The others continue from the previous view, as one cycle follows another.
                means.zero_()
            for chunk in np.array_split(np.arange(len(view)), len(view) // _CHUNK_FRAMES + 1):
                grids = self._blur @ (view.read_grids(order[chunk]).float() - self._centre)
                for grid, is_sampled in zip(grids, mask[chunk], strict=True):
                    means.lerp_(grid, self._rates[:, None, None])
                    if is_sampled:
                        next(rows).copy_(means)
        return Samples(features, torch.from_numpy(labels))

    def fit(self, samples: Sequence[Samples], statistics: Statistics, prior_count: float) -> LinearHead:
        projection = torch.eye(CHANNELS)
        projection[:APPEARANCE_CHANNELS, :APPEARANCE_CHANNELS] = statistics.invariant_whitening
        features = torch.empty(sum(len(part.labels) for part in samples), *samples[0].features.shape[1:])
        parts = [chunk for part in samples for chunk in torch.split(part.features, _CHUNK_FRAMES)]
        for part, destination in zip(parts, torch.split(features, [len(part) for part in parts]), strict=True):
            torch.matmul(part.float(), projection, out=destination)
        targets = functional.one_hot(torch.cat([part.labels for part in samples]), self._class_count).float()
        rows = features.flatten(1)
        mean_row, priors = rows.mean(0), targets.mean(0)
        rows -= mean_row
        gram = rows @ rows.T
        penalty = _PENALTY * gram.trace() + 1e-6
        gram.diagonal().add_(penalty)
        dual = LOGIT_SCALE * torch.cholesky_solve(targets - priors, torch.linalg.cholesky(gram))
        weight = rows.T @ dual

        baseline = LOGIT_SCALE * torch.where(priors > 0, priors, -1)  # A class with no sample never leads.
        fitted = LOGIT_SCALE * (targets - priors) - penalty * dual
        class_means = targets.T @ fitted / targets.sum(0).clamp(min=1)[:, None]
        blurred_weight = projection @ weight.view(*features.shape[1:], -1)
        grid_weight = torch.einsum("bg,tbck->gctk", self._blur, blurred_weight)
        return LinearHead(
            weight=grid_weight.flatten(0, 1),
            centre=self._centre.flatten(),
            bias=baseline - mean_row @ weight,
            expected_logits=baseline + _TRANSFER_SHARE * class_means,
            prior_count=prior_count,
        )


def compute_sampling_probabilities(views: Sequence[View], class_count: int) -> NDArray[np.float64]:
    """For `sample_span`: about `MAX_SAMPLES` in all, with each class's share the square root of its share of time."""
    frame_counts = np.bincount(np.concatenate([view.labels for view in views]), minlength=class_count)
    shares = np.sqrt(frame_counts) / np.sqrt(frame_counts).sum()
    probabilities: NDArray[np.float64] = np.minimum(MAX_SAMPLES * shares / np.maximum(frame_counts, 1), 1)
    return probabilities


def _draw_order(view: View, rng: np.random.Generator, shuffle: bool) -> NDArray[np.int64]:
    """The indices of the view's frames, with whole segments in random order if `shuffle`."""
    segments = np.split(np.arange(len(view)), np.flatnonzero(np.diff(view.labels)) + 1)
    return np.concatenate([segments[index] for index in rng.permutation(len(segments))] if shuffle else segments)


def _build_blur(size: int) -> Tensor:
    """Smooths one axis of the grid, and halves its resolution."""
    distances = torch.linspace(0, size - 1, size // 2 + 1)[:, None] - torch.arange(size)
    return (-((distances / _BLUR_CELLS) ** 2) / 2).softmax(1)
