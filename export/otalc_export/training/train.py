"""From labelled recordings to one model file: fit, score the held-out spans, tune the cleaner, and write."""

import math
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from otalc_edge.action.model_file import ModelInfo, read_model_info
from otalc_edge.cleaning.settings import CalibrationSettings
from otalc_edge.cleaning.tuning import Tuning, tune
from otalc_edge.labels.segment import BACKGROUND
from otalc_export.int8 import Int8Trial
from otalc_export.training.advice import build_advice
from otalc_export.training.config import TrainingConfig
from otalc_export.training.fine_tuning import fine_tune
from otalc_export.training.frame_cache import LabelledSpan
from otalc_export.training.frozen.budget import select_quick_recordings
from otalc_export.training.frozen.method import build_decoder_prior, train_on_frozen_features
from otalc_export.training.progress import Progress
from otalc_export.training.recipe import FrozenRecipe
from otalc_export.training.workspace import locate_workspace

DELAY_SHARE = 0.92
"""Of the delay allowed, what the cleaner is tuned to. The rest is for footage that differs from that held out."""


@dataclass(frozen=True)
class TrainingResult:
    info: ModelInfo
    held_out: tuple[str, ...]
    """Empty if nothing could be, and the scores are of the training spans."""
    untaught: tuple[str, ...]
    """Steps that were scored by a model that had no example of them. The final model has learnt them."""
    tuning: Tuning
    int8: Int8Trial | None
    advice: tuple[str, ...]
    """Why the model is not fit to use, and what to record next. Empty if it is fit."""


def train_model(
    config: TrainingConfig,
    output: Path,
    progress: Progress = lambda task, share: None,
    log: Callable[[str], None] = lambda line: None,
) -> TrainingResult:
    """Write the model to `output`. The same call resumes after an interruption."""
    torch.manual_seed(config.seed)
    all_recordings = config.recordings
    if config.quick:
        config = replace(config, recordings=select_quick_recordings(all_recordings))
        if config.recordings != list(all_recordings):
            log(f"--quick uses {sum(s.end_s - s.start_s for s in config.segments) / 60:.1f} minutes of it.")
    if isinstance(config.recipe, FrozenRecipe):
        model = train_on_frozen_features(config, config.recipe, output, progress, log)
    else:
        model = fine_tune(config, config.recipe, output, progress, log)
    info, held_out = model.info, [span for split in model.splits for span in split.held_out]
    untaught = tuple(step for step in info.classes if any(step in split.untaught_steps for split in model.splits))
    scored_steps = {step for span in held_out or model.spans for step in span.steps}.difference(untaught)

    progress("Tuning", 0)
    max_delay_s = min(
        DELAY_SHARE * (config.max_delay_s or config.recipe.default_max_delay_s),
        info.lag_s + _find_shortest_unscored_s(model.spans, scored_steps) / 2,
    )
    prior = build_decoder_prior(max_delay_s) if isinstance(config.recipe, FrozenRecipe) else None
    tuning = tune(
        model.predictions, info.classes, period_s=info.stride_s, lag_s=info.lag_s, max_delay_s=max_delay_s, prior=prior
    )
    cleaner = tuning.settings
    if not held_out:  # Training footage has almost no wrong segment, so a fit to it would be overconfident.
        cleaner = cleaner.model_copy(update={"calibration": CalibrationSettings()})
    int8 = model.write(info.model_copy(update={"cleaner": cleaner}), output)
    shutil.rmtree(locate_workspace(output))
    advice = build_advice(tuning.scores if held_out else None, all_recordings)
    return TrainingResult(
        read_model_info(output), tuple(span.name for span in held_out), untaught, tuning, int8, advice
    )


def _find_shortest_unscored_s(spans: Sequence[LabelledSpan], scored_steps: set[str]) -> float:
    """Of the steps that tuning does not see. A cleaner that waited as long would never confirm it."""
    seen = {BACKGROUND, *scored_steps}
    unseen = [segment for span in spans for segment in span.segments if segment.label not in seen]
    return min((segment.end_s - segment.start_s for segment in unseen), default=math.inf)
