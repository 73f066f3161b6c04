"""The two stages of learning: without the held-out footage, then with it. They are saved as they go."""

import math
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from otalc_edge.action.model_file import ModelInfo
from otalc_edge.labels.segment import BACKGROUND
from otalc_export.network import Tsm
from otalc_export.training.frame_cache import LabelledSpan
from otalc_export.training.head import with_fitted_head
from otalc_export.training.learner import Learner, rate_share
from otalc_export.training.progress import Progress
from otalc_export.training.recipe import Recipe
from otalc_export.training.sampling import Sampler

SAVE_EVERY_S = 15


class TwoStageTrainer:
    """Carries on from `state` if that file exists."""

    def __init__(
        self,
        network: Tsm,
        info: ModelInfo,
        recipe: Recipe,
        seed: int,
        kept: Sequence[LabelledSpan],
        held: Sequence[LabelledSpan],
        state: Path,
        progress: Progress,
    ) -> None:
        self._network, self._info, self._recipe, self._seed = network, info, recipe, seed
        self._kept, self._held = kept, held
        self._state, self._progress = state, progress
        segments = sum(len(span.segments) for span in kept)
        self._first = math.ceil(recipe.epochs * segments / recipe.clips) if recipe.epochs else recipe.steps
        self._total = self._first + math.ceil(recipe.finish * self._first)
        self._learner = Learner(network, recipe, seed)
        if state.exists():
            self._learner.resume(state)

    def describe(self) -> str:
        info, learner = self._info, self._learner
        device = ("CPU" if learner.device.type == "cpu" else "GPU") + ", in bfloat16" * learner.bfloat16
        return (
            f"Training {self._network.architecture.backbone} (shift {info.shift}, T = {info.frames}, "
            f"{info.framing.width}×{info.framing.height}) for {self._total} batches on the {device}."
            + (f" Resuming an interrupted run at batch {learner.done}." if learner.done else "")
        )

    def learn_first(self) -> Tsm:
        return self._learn(self._kept, range(self._first))

    def finish(self) -> Tsm:
        return self._learn([*self._kept, *self._held], range(self._first, self._total))

    def _learn(self, spans: Sequence[LabelledSpan], batches: range) -> Tsm:
        recipe, learner = self._recipe, self._learner
        sampler = Sampler(spans, self._info, recipe, self._seed)
        saved_s = time.monotonic()
        for number in range(learner.done, batches.stop):
            share = rate_share(recipe.schedule, (number - batches.start + 0.5) / len(batches))
            learner.learn(sampler.batch(number), share * recipe.learning_rate)
            if number == batches[-1] or time.monotonic() - saved_s > SAVE_EVERY_S:
                learner.save(self._state)
                saved_s = time.monotonic()
            self._progress("Learning", learner.done / self._total)
        if not (recipe.fit_head and self._info.graph == "stream"):
            return self._network
        background = self._info.classes.index(BACKGROUND)
        return with_fitted_head(
            self._network, learner, sampler, background, partial(self._progress, "Fitting the head")
        )
