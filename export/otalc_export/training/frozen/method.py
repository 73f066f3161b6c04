"""Trains a grid recogniser by cross-validation, whose folds give both the held-out scores and the ensemble."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from otalc_edge.action.model_file import ModelInfo, save_model
from otalc_edge.action.preprocess import FULL_AREA
from otalc_edge.arrays import Image
from otalc_edge.cleaning.replay import Predictions
from otalc_edge.cleaning.settings import DecoderSettings
from otalc_export.grid.encoder import Encoder, load_trunk
from otalc_export.grid.recogniser import LAG_STRIDES, Recogniser
from otalc_export.training.augment import ViewTransform
from otalc_export.training.config import FittedModel, TrainingConfig
from otalc_export.training.evaluation import predict_spans
from otalc_export.training.frame_cache import CacheLayout, LabelledSpan, cache_recordings
from otalc_export.training.frozen.budget import count_batches, count_views
from otalc_export.training.frozen.feature_store import extract_views
from otalc_export.training.frozen.head_fitter import HeadFitter
from otalc_export.training.holdout import Split, make_folds
from otalc_export.training.learner import select_device
from otalc_export.training.progress import Progress
from otalc_export.training.recipe import FrozenRecipe
from otalc_export.training.stillness import measure_stillness
from otalc_export.training.work_area import find_work_area
from otalc_export.training.workspace import open_workspace

_MIN_STRIDES = 8
_CALIBRATION_IMAGES = 48


def train_on_frozen_features(
    config: TrainingConfig, recipe: FrozenRecipe, output: Path, progress: Progress, log: Callable[[str], None]
) -> FittedModel:
    info = config.build_model_info(
        _MIN_STRIDES * recipe.stride_s,
        graph="stream",
        shift="one-way",
        frames=1,
        stride_s=recipe.stride_s,
        lag_s=LAG_STRIDES * recipe.stride_s,
        precision="int8" if config.int8 else "fp32",
    )
    trunk, area = load_trunk(config.weights), FULL_AREA
    if "region" not in config.source.model_fields_set:
        area = find_work_area(config.recordings, config.source, partial(progress, "Finding the work area"))
        log(f"The work area is {', '.join(f'{edge:g}' for edge in area)} (left, top, right, bottom).")
    info = info.model_copy(update={"framing": recipe.compute_framing(*config.measure_region(), area)})

    workspace = open_workspace(output, config, info)
    layout = CacheLayout(info.framing, info.stride_s)
    cached = cache_recordings(config.recordings, config.source, layout, workspace, partial(progress, "Decoding"))
    spans, splits = make_folds([span for span in cached if span.strides])
    frame_count = sum(len(span.strides) for span in spans)
    view_count = count_views(recipe, frame_count, config.quick)
    batch_count = count_batches(recipe, config.segments, frame_count, config.quick)
    device = select_device()
    log(_describe_plan(info, view_count, len(splits) or 1, batch_count, device))

    encoder = Encoder(trunk, info.framing)
    if config.int8:
        encoder = encoder.quantise(_sample_calibration_images(spans, recipe.jitter, config.seed))
    views = extract_views(
        spans,
        info.classes,
        encoder,
        workspace,
        view_count=view_count,
        jitter=recipe.jitter,
        seed=config.seed,
        progress=partial(progress, "Extracting features"),
    )
    info = info.model_copy(update={"gate": measure_stillness(spans, info, progress)})

    fitter = HeadFitter(encoder, info, views, config.seed, partial(progress, "Sampling features"))
    folds = splits or [Split(spans, spans)]
    fold_recognisers = fitter.fit_folds(folds, batch_count, device, workspace, partial(progress, "Learning"))
    final = replace(
        fitter.fit_linear(spans), members=[member for recogniser in fold_recognisers for member in recogniser.members]
    )
    predictions = list(_predict_folds(fold_recognisers, folds, info, workspace / "trial.onnx", progress))
    return FittedModel(info, spans, splits, predictions, partial(_write_recogniser, final))


def build_decoder_prior(max_delay_s: float) -> DecoderSettings:
    """The graph gives log-probabilities, whose scale is known. The final model is also more certain than the folds'."""
    return DecoderSettings(scale=1.25, evidence_s=min(0.6 * max_delay_s + 0.001, 60), confidence=0.5)


def _describe_plan(info: ModelInfo, view_count: int, fold_count: int, batch_count: int, device: torch.device) -> str:
    heads = "a linear head"
    if batch_count:
        processor = "CPU" if device.type == "cpu" else "GPU"
        heads += f" and {fold_count} × {batch_count} batches of shift networks on the {processor}"
    size = f"{info.framing.width}×{info.framing.height}"
    return f"Training {heads}, from {view_count} views of frozen {info.precision} features at {size}."


def _sample_calibration_images(spans: Sequence[LabelledSpan], jitter: float, seed: int) -> Iterator[Image]:
    """Augmented, so that the int8 ranges also cover other lighting."""
    rng = np.random.default_rng(seed)
    for position in np.linspace(0, len(spans), _CALIBRATION_IMAGES, endpoint=False):
        span = spans[int(position)]
        yield from map(ViewTransform(rng, jitter), span.cache.read_images([int(rng.choice(span.strides))]))


def _predict_folds(
    fold_recognisers: Sequence[Recogniser], folds: Sequence[Split], info: ModelInfo, path: Path, progress: Progress
) -> Iterator[Predictions]:
    def report_fold(index: int, fraction: float) -> None:
        progress("Scoring", (index + fraction) / len(folds))

    for index, (recogniser, fold) in enumerate(zip(fold_recognisers, folds, strict=True)):
        _write_recogniser(recogniser, info, path)
        yield from predict_spans(path, fold.held_out, partial(report_fold, index))


def _write_recogniser(recogniser: Recogniser, info: ModelInfo, path: Path) -> None:
    save_model(recogniser.build_graph(info), info, path)
