"""Draws training sequences of grids by surround sampling: they cross step boundaries, as the live window does."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from otalc_export.grid.encoder import CHANNELS
from otalc_export.grid.shift_network import LAGS
from otalc_export.training.frozen.feature_store import View

SEQUENCE_COUNT, SEQUENCE_FRAMES = 6, 32
IGNORED = -100
"""The label that `cross_entropy` leaves out."""

_MAX_LOG_SPEED = 0.35
_MAX_SHIFT_CELLS = 1
_SPLICED_SHARE = 0.3
"""Of the sequences, those that jump to a random step at a boundary, so that order alone never predicts a step."""


class SequenceSampler:
    def __init__(self, views: Sequence[View], grid_shape: tuple[int, int], rng: np.random.Generator) -> None:
        self._views, self._grid_shape, self._rng = views, grid_shape, rng
        self._cumulative_frames = np.cumsum([len(view) for view in views])

    def draw_batch(self) -> tuple[Tensor, Tensor]:
        """Sequences × frames × cells × channels in float16, and labels as sequences × frames × `LAGS`."""
        grids = torch.empty(SEQUENCE_COUNT, SEQUENCE_FRAMES, self._views[0].cell_count, CHANNELS, dtype=torch.half)
        labels = np.full((SEQUENCE_COUNT, SEQUENCE_FRAMES, len(LAGS)), IGNORED)
        for sequence_grids, sequence_labels in zip(grids, labels, strict=True):
            view = self._views[
                np.searchsorted(self._cumulative_frames, self._rng.uniform(0, self._cumulative_frames[-1]))
            ]
            indices = self._draw_indices(view)
            inside = np.minimum(indices, len(view) - 1)
            torch.index_select(view.read_grids(inside), 1, self._draw_cells(), out=sequence_grids)
            frame_labels = np.where(indices < len(view), view.labels[inside], IGNORED)
            for column, lag in enumerate(LAGS):
                sequence_labels[lag:, column] = frame_labels[: SEQUENCE_FRAMES - lag]
        return grids, torch.from_numpy(labels)

    def _draw_indices(self, view: View) -> NDArray[np.int64]:
        """Frames around a random moment, at a random speed. They may run past the end of the view."""
        rng = self._rng
        speed = np.exp(rng.uniform(-_MAX_LOG_SPEED, _MAX_LOG_SPEED))
        start = max(0, rng.uniform(0, len(view)) - speed * SEQUENCE_FRAMES / 2)
        indices: NDArray[np.int64] = (start + speed * np.arange(SEQUENCE_FRAMES)).astype(np.int64)
        if rng.random() < _SPLICED_SHARE:
            boundaries = np.flatnonzero(np.diff(view.labels, prepend=-1))
            crossed = boundaries[(indices[0] < boundaries) & (boundaries <= indices[-1])]
            if len(crossed):
                cut = rng.choice(crossed)
                indices[indices >= cut] += rng.choice(boundaries) - cut
        return indices

    def _draw_cells(self) -> Tensor:
        """Cell indices that translate the grid and repeat its edge."""
        shifts = self._rng.integers(-_MAX_SHIFT_CELLS, _MAX_SHIFT_CELLS + 1, 2)
        rows, columns = (
            (np.arange(n) + shift).clip(0, n - 1) for n, shift in zip(self._grid_shape, shifts, strict=True)
        )
        return torch.from_numpy((rows[:, None] * len(columns) + columns).ravel())
