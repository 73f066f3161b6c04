"""The `fine-tune` method: the O-TALC paper's training of a whole TSM on short clips."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from otalc_edge.action.model_file import GRAPHS, ModelInfo
from otalc_edge.action.preprocess import Framing
from otalc_export.convert import write_model
from otalc_export.int8 import Int8Trial, try_int8
from otalc_export.training.config import FittedModel, TrainingConfig
from otalc_export.training.evaluation import predict_spans
from otalc_export.training.frame_cache import CacheLayout, cache_recordings
from otalc_export.training.holdout import Split, hold_out
from otalc_export.training.progress import Progress
from otalc_export.training.recipe import Recipe
from otalc_export.training.sampling import IMAGES_PER_STRIDE
from otalc_export.training.stages import TwoStageTrainer
from otalc_export.training.start import first_network
from otalc_export.training.stillness import measure_stillness
from otalc_export.training.workspace import open_workspace

_CACHE_SCALE = 1.25
"""Images are cached this much larger than the input, so that zooming in loses no detail."""


def fine_tune(
    config: TrainingConfig, recipe: Recipe, output: Path, progress: Progress, log: Callable[[str], None]
) -> FittedModel:
    """Trains without the held-out spans, scores those, then continues on all spans."""
    network, stride_s = first_network(recipe, config.segments, len(config.classes), config.weights, config.checkpoint)
    shift, frames = network.architecture.shift, network.architecture.frames
    info = config.build_model_info(
        2 * frames * stride_s,
        graph=GRAPHS[shift][0],
        shift=shift,
        frames=frames,
        stride_s=stride_s,
        lag_s=(frames - 1) * stride_s / 2,
        framing=recipe.framing(*config.measure_region()),
    )
    workspace = open_workspace(output, config, info)
    width, height = (int(side * _CACHE_SCALE) for side in (info.framing.width, info.framing.height))
    layout = CacheLayout(Framing(width=width, height=height, crop=None), stride_s, IMAGES_PER_STRIDE)
    spans = cache_recordings(config.recordings, config.source, layout, workspace, partial(progress, "Decoding"))
    training, held_out = hold_out(spans, config.seed)
    if all(len(span.strides) <= frames for span in held_out):  # It would give nothing to score.
        training, held_out = spans, []

    trainer = TwoStageTrainer(network, info, recipe, config.seed, training, held_out, workspace / "state.pt", progress)
    log(trainer.describe())
    trial_model = workspace / "trial.onnx"
    if not trial_model.exists():
        trial = trainer.learn_first()
        write_model(trial, info.model_copy(update={"gate": measure_stillness(training, info, progress)}), trial_model)
    network = trainer.finish()
    predictions = predict_spans(trial_model, held_out or training, partial(progress, "Scoring"))

    def write_file(final_info: ModelInfo, path: Path) -> Int8Trial | None:
        write_model(network, final_info, path)
        inputs = (span.read_inputs(info.framing) for span in spans)
        return try_int8(network, final_info, path, inputs, partial(progress, "Trying int8")) if config.int8 else None

    info = info.model_copy(update={"gate": measure_stillness(spans, info, progress)})
    return FittedModel(info, spans, [Split(training, held_out)] if held_out else [], predictions, write_file)
