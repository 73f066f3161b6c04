"""Fits a recogniser's heads to any subset of the spans' cached views."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from otalc_edge.action.model_file import ModelInfo
from otalc_edge.budget.threads import usable_cores
from otalc_export.grid.encoder import Encoder
from otalc_export.grid.recogniser import Member, Recogniser
from otalc_export.grid.shift_network import ShiftNetwork
from otalc_export.grid.statistics import Statistics
from otalc_export.training.frame_cache import LabelledSpan
from otalc_export.training.frozen.budget import estimate_cycle_s
from otalc_export.training.frozen.feature_store import View
from otalc_export.training.frozen.network_training import train_network
from otalc_export.training.frozen.ridge import RidgeRegression, Samples, compute_sampling_probabilities
from otalc_export.training.frozen.sequences import SequenceSampler
from otalc_export.training.holdout import Split
from otalc_export.training.progress import TaskProgress, map_in_threads

_STATISTICS_FRAMES = 800
_MIN_PRIOR_S = 15.0
"""The operator's offset must not follow single steps, however short the cycle is."""


class HeadFitter:
    def __init__(
        self,
        encoder: Encoder,
        info: ModelInfo,
        views: Mapping[LabelledSpan, Sequence[View]],
        seed: int,
        progress: TaskProgress,
    ) -> None:
        self._encoder, self._views, self._seed, self._class_count = encoder, views, seed, len(info.classes)
        cycle_s = estimate_cycle_s([segment for span in views for segment in span.segments])
        self._prior_count = max(cycle_s / 2, _MIN_PRIOR_S) / info.stride_s

        all_views = self._list_views(list(views))
        count, rng = max(2, _STATISTICS_FRAMES // len(all_views)), np.random.default_rng(seed)
        # Each view has its own phase, so that together they cover every step of a cycle.
        self._frames = {
            view: view.read_grids(((np.arange(count) + rng.random()) * len(view) / count).astype(np.int64))
            for view in all_views
        }
        centre = torch.stack([frames.float().mean(0) for frames in self._frames.values()]).mean(0)
        self._ridge = RidgeRegression(encoder.grid_shape, centre, info.stride_s, self._class_count)
        probabilities = compute_sampling_probabilities(all_views, self._class_count)
        self._samples: dict[LabelledSpan, Samples] = {}
        for span, span_views in views.items():
            self._samples[span] = self._ridge.sample_span(span_views, probabilities, rng)
            progress(len(self._samples) / len(views))

    def fit_linear(self, spans: Sequence[LabelledSpan]) -> Recogniser:
        """A recogniser with no networks."""
        statistics = Statistics.fit([self._frames[view].float() for view in self._list_views(spans)])
        head = self._ridge.fit([self._samples[span] for span in spans], statistics, self._prior_count)
        return Recogniser(self._encoder, statistics, head)

    def fit_folds(
        self, folds: Sequence[Split], batch_count: int, device: torch.device, workspace: Path, progress: TaskProgress
    ) -> list[Recogniser]:
        """For each fold, a recogniser of its training spans. Each has one network, unless `batch_count` is 0."""
        recognisers = [self.fit_linear(fold.training) for fold in folds]
        if not batch_count:
            return recognisers
        grid_shape = self._encoder.grid_shape
        networks = [ShiftNetwork(recogniser.statistics, grid_shape, self._class_count) for recogniser in recognisers]

        def train_fold(index: int, report: TaskProgress) -> Recogniser:
            views, rng = self._list_views(folds[index].training), np.random.default_rng([self._seed, index])
            train_network(
                networks[index],
                SequenceSampler(views, grid_shape, rng),
                batch_count=batch_count,
                device=device,
                seed=int(rng.integers(2**31)),
                checkpoint=workspace / f"network-{index}.pt",
                progress=report,
            )
            known_classes = np.isin(np.arange(self._class_count), np.concatenate([view.labels for view in views]))
            return replace(recognisers[index], members=[Member(networks[index], known_classes)])

        # The tensors are too small to scale across cores, so each network gets its own share of them.
        thread_count = torch.get_num_threads()
        torch.set_num_threads(max(1, min(thread_count, usable_cores()) // len(folds)))
        try:
            return map_in_threads(train_fold, range(len(folds)), progress)
        finally:
            torch.set_num_threads(thread_count)

    def _list_views(self, spans: Sequence[LabelledSpan]) -> list[View]:
        return [view for span in spans for view in self._views[span]]
