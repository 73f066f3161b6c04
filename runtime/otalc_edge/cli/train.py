"""`otalc-edge train`: labelled recordings in, a model file out."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators
from rich.console import Console

from otalc_edge.cleaning.tuning import check_max_delay
from otalc_edge.cli.options import Json, Output
from otalc_edge.cli.scoreboard import print_tuning
from otalc_edge.cli.terminal import progress_bar, stderr, stdout
from otalc_edge.config import load_config
from otalc_edge.errors import ConfigError, InputError, ModelError, OutputError
from otalc_edge.files import check_outputs, replacing
from otalc_edge.labels.options import DEFAULT_OPTIONS, ReadOptions
from otalc_edge.labels.recordings import find_recordings
from otalc_edge.procedure.draft import draft_config, is_untouched
from otalc_edge.source.settings import SourceSettings

if TYPE_CHECKING:
    from otalc_export.training.config import TrainingConfig
    from otalc_export.training.train import TrainingResult


def command(
    folder: Path,
    /,
    *,
    output: Output,
    config: Path | None = None,
    recipe: Path | None = None,
    weights: str | None = None,
    checkpoint: Path | None = None,
    steps: Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=10**8))] = None,
    seed: Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**31))] = 0,
    max_delay: float | None = None,
    quick: bool = False,
    no_int8: bool = False,
    as_json: Json = False,
    complete: Annotated[bool, Parameter(group="Annotations")] = False,
    options: ReadOptions = DEFAULT_OPTIONS,
) -> None:
    """Teach a station's steps from labelled recordings. After an interruption, the same command carries on.

    Parameters
    ----------
    folder
        Videos, each beside its labels: for instance a.mp4 and a.csv with start,end,label.
    output
        The .onnx file to write. A first config for the station is written beside it, as .toml.
    config
        The station's config. A region under [source] replaces the work area that is otherwise found.
    recipe
        A TOML file that changes how the model is trained, such as one of the paper's set-ups.
    weights
        ImageNet weights to start from: a file, or a Hugging Face repository. By default timm's are downloaded, once.
    checkpoint
        A TSM checkpoint to fine-tune instead: any that `export` reads.
    steps
        Batches for each network, or for each stage of fine-tuning. By default, by the amount of footage, or 600.
    seed
        The same seed repeats a run.
    max_delay
        The longest median wait, in seconds, from a step's true start to its confirmation. By default 1.2, or 2 when
        fine-tuning.
    quick
        Make a first model in about a minute: a linear head, from at most a few minutes of the footage.
    no_int8
        Keep the model in fp32, as a GPU needs.
    as_json
        Print the progress as lines of JSON, and last the scores.
    complete
        Every video is labelled to its end, so footage after the last label is background.
    """
    if max_delay is not None:
        check_max_delay(max_delay)
    if quick and steps:
        raise ConfigError("--quick trains no network, so --steps would have no effect. Leave one out.")
    if output.suffix.lower() == ".toml":
        raise OutputError(f"{output} would be taken for a config. End the model's name in .onnx.")
    source = load_config(config).source if config else SourceSettings()
    recordings = find_recordings(folder, options, complete)
    inputs = [config, recipe, checkpoint, Path(weights) if weights else None]
    check_outputs([output], [*inputs, *(path for recording in recordings for path in recording.sources)])
    try:
        from otalc_export.training.config import TrainingConfig
        from otalc_export.training.recipe import FrozenRecipe, Recipe, load_recipe
        from otalc_export.training.train import train_model
    except ModuleNotFoundError as error:
        raise ModelError(f"Training needs {error.name}. In the checkout, run: pip install '.[export]'") from error

    chosen = load_recipe(recipe) if recipe else Recipe() if checkpoint else FrozenRecipe()
    if isinstance(chosen, Recipe):
        if quick:
            raise ConfigError("--quick does not fine-tune. Leave out --quick, or --checkpoint and the recipe.")
        chosen = chosen.model_copy(update={"epochs": None}) if steps else chosen
    elif checkpoint:
        raise ConfigError(f'--checkpoint is for fine-tuning, and {recipe} has method = "frozen". Leave one out.')
    training = TrainingConfig(
        recordings=recordings,
        recipe=chosen.model_copy(update={"steps": steps}) if steps else chosen,
        source=source,
        weights=weights,
        checkpoint=checkpoint,
        seed=seed,
        max_delay_s=max_delay,
        int8=not no_int8,
        quick=quick,
    )
    minutes = sum(recording.end_s for recording in recordings) / 60
    stderr.print(f"Found {minutes:.1f} minutes of labelled footage in {folder}. Videos: {len(recordings)}.")
    try:
        with _TaskProgress() as progress:
            result = train_model(training, output, progress.print_json if as_json else progress.update, stderr.print)
    except KeyboardInterrupt:
        stderr.print("Interrupted. Run the same command again to carry on.")
        raise
    console = stderr if as_json else stdout
    _print_result(result, output, console)
    if as_json:
        scores = result.tuning.scores
        figures = {"accuracy": scores.accuracy, "edit": scores.edit, "f1@50": scores.f1[50]}
        print(json.dumps(figures | {"held_out": result.held_out, "advice": result.advice}), flush=True)
    _write_draft(training, result, output, console)


def _write_draft(training: "TrainingConfig", result: "TrainingResult", model: Path, console: Console) -> None:
    draft = model.with_suffix(".toml")
    if draft.exists() and not (draft.is_file() and is_untouched(draft.read_text("utf-8", "replace"))):
        console.print(f"{draft} is yours, and was left as it is. Check that its steps are still the model's.")
        return
    segments = [recording.segments for recording in training.recordings]
    try:
        text = draft_config(segments, model, result.info.cleaner, training.source.region)
    except InputError as error:  # The model is of use without a procedure.
        console.print(f"No config was drafted. {error}")
        return
    with replacing(draft) as path:
        path.write_text(text, "utf-8")
    console.print(f"Wrote {draft}, a config with the procedure that the recordings show. To watch the station:")
    console.print(f"  otalc-edge --camera 0 --config {shlex.quote(str(draft))}")


class _TaskProgress:
    """One task at a time: a bar on a terminal, and elsewhere a line for each tenth of a long task."""

    def __init__(self) -> None:
        self._bar = progress_bar()
        self._task = self._bar.add_task("", total=1, visible=False)
        self._tenths = 0
        self._printed = ""

    def __enter__(self) -> "_TaskProgress":
        self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._bar.stop()

    def print_json(self, name: str, share: float) -> None:
        if (line := json.dumps({"task": name, "share": round(float(share), 2)})) != self._printed:
            self._printed = line
            print(line, flush=True)

    def update(self, name: str, share: float) -> None:
        task = self._bar.tasks[0]
        if name != task.description:
            self._bar.reset(self._task, description=name, completed=share, visible=True)  # type: ignore[arg-type]
            self._tenths = int(10 * share)
        self._bar.update(self._task, completed=share)
        if int(10 * share) > self._tenths:
            self._tenths = int(10 * share)
            if not stderr.is_terminal and (left_s := task.time_remaining or 0) > 10:
                stderr.print(f"{name}: {share:.0%}, {left_s // 60:.0f} min {left_s % 60:.0f} s left")


def _print_result(result: "TrainingResult", output: Path, console: Console) -> None:
    info = result.info
    if result.held_out:
        console.print(f"Scores on {', '.join(result.held_out)}, each from a model that had not seen it:")
    else:
        console.print(
            "With so little footage, nothing could be held out. These scores are of footage that the model "
            "learnt from, so they flatter it: add another recording."
        )
    print_tuning(result.tuning, console)
    if result.untaught:
        console.print(
            f"The scores count {', '.join(result.untaught)} as missed, since only the held-out footage showed that."
        )
    if info.gate and info.gate.still_steps:
        console.print(f"Little moves in {', '.join(info.gate.still_steps)}, so a still picture can be taken for that.")
    if result.int8:
        console.print(result.int8.describe())
    steps = len(info.classes) - 1
    console.print(f"Wrote {output}: {steps} step{'s' * (steps != 1)} and background, in {info.precision}.")
    for sentence in result.advice or ["The held-out scores are good enough to try this model at the station."]:
        console.print(sentence)
