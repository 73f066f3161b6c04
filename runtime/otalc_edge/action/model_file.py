"""What a model file says about itself. One `.onnx` file is the whole model: this is stored in its metadata."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, ValidationError, field_validator, model_validator

from otalc_edge.action.gate import GateSettings
from otalc_edge.action.preprocess import Framing
from otalc_edge.cleaning.settings import CleanerSettings
from otalc_edge.errors import ModelError
from otalc_edge.files import replacing
from otalc_edge.labels.segment import BACKGROUND
from otalc_edge.settings import Settings

if TYPE_CHECKING:
    import onnx

FORMAT_VERSION = 2
METADATA_KEY = "otalc_edge"
MAX_CLASSES = 10_000
MAX_FRAMES = 64
MAX_METADATA_CHARACTERS = 8_000_000
HOW_TO_MAKE = "Make one with `otalc-edge train` or `otalc-edge export`."

GraphKind = Literal["window", "incremental", "stream"]
ShiftDirection = Literal["none", "one-way", "two-way"]

GRAPHS: dict[ShiftDirection, tuple[GraphKind, ...]] = {
    "none": ("stream", "incremental", "window"),
    "one-way": ("stream", "window"),
    "two-way": ("incremental", "window"),
}
"""The graphs that give a model's exact logits, fastest first."""


class ModelInfo(Settings):
    version: Literal[1, 2] = Field(default=2, description="2 adds `framing.area` and `cleaner.calibration`.")
    classes: tuple[Annotated[str, Field(min_length=1, max_length=200)], ...] = Field(
        min_length=1, max_length=MAX_CLASSES
    )
    graph: GraphKind
    shift: ShiftDirection
    frames: int = Field(ge=1, le=MAX_FRAMES, description="T: the frames whose logits are averaged.")
    stride_s: float = Field(ge=0.001, le=60, description="The time between the frames of a window.")
    lag_s: float = Field(ge=0, le=3600, description="How long before its newest frame a prediction's moment is.")
    framing: Framing = Framing()
    precision: Literal["fp32", "int8"] = "fp32"
    cleaner: CleanerSettings = CleanerSettings()
    gate: GateSettings | None = None
    region: tuple[float, float, float, float] | None = Field(
        default=None, description="The part of the picture that it was taught on, where that is known."
    )

    @field_validator("classes")
    @classmethod
    def _distinct(cls, classes: tuple[str, ...]) -> tuple[str, ...]:
        name, count = Counter(classes).most_common(1)[0]
        if count > 1:
            raise ValueError(f"the class {name!r} is named {count} times")
        return classes

    @model_validator(mode="after")
    def _graph_fits_shift(self) -> "ModelInfo":
        if self.graph not in GRAPHS[self.shift]:
            raise ValueError(f"a {self.shift} model cannot run as the {self.graph} graph")
        return self

    @model_validator(mode="after")
    def _gate_has_background(self) -> "ModelInfo":
        if self.gate is not None and BACKGROUND not in self.classes:
            raise ValueError(f"a model with a gate needs the class {BACKGROUND!r}")
        return self


def parse_model_info(metadata: Mapping[str, str], path: Path) -> ModelInfo:
    text = metadata.get(METADATA_KEY)
    if text is None:
        raise ModelError(f"{path} is not an otalc-edge model: it does not describe its classes. {HOW_TO_MAKE}")
    try:
        if len(text) > MAX_METADATA_CHARACTERS:
            raise ValueError(f"it is longer than {MAX_METADATA_CHARACTERS:,} characters")
        fields = json.loads(text)
        version = fields.get("version") if isinstance(fields, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise ModelError(
                f"{path} has model format {version}, and this otalc-edge reads formats up to {FORMAT_VERSION}. "
                "Upgrade otalc-edge, or make the model again with this version."
            )
        return ModelInfo.model_validate(fields)
    except (ValueError, RecursionError) as error:
        raise ModelError(f"The description in {path} is damaged ({first_fault(error)}). {HOW_TO_MAKE}") from error


def first_fault(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    fault = error.errors()[0]
    return ": ".join([*map(str, fault["loc"]), fault["msg"].removeprefix("Value error, ")])


def read_model_info(path: Path) -> ModelInfo:
    return _load(path)[1]


def rewrite_model_info(path: Path, info: ModelInfo, output: Path | None = None) -> None:
    """Store `info` with the network in `path`, in place unless there is an `output`."""
    save_model(_load(path)[0], info, output or path)


def save_model(model: "onnx.ModelProto", info: ModelInfo, path: Path) -> None:
    description = info.model_copy(update={"version": FORMAT_VERSION}).model_dump_json()
    metadata = {entry.key: entry.value for entry in model.metadata_props} | {METADATA_KEY: description}
    parse_model_info(metadata, path)  # `model_copy` does not validate, and a file that we write must be one we read.
    del model.metadata_props[:]
    for key, value in metadata.items():
        model.metadata_props.add(key=key, value=value)
    with replacing(path) as draft:
        draft.write_bytes(model.SerializeToString())


def check_model_path(path: Path) -> None:
    if not path.is_file():
        raise ModelError(f"There is no model file at {path}. Check the name. {HOW_TO_MAKE}")


def not_a_model(path: Path) -> ModelError:
    return ModelError(f"{path} is not an otalc-edge model, or was cut short when copied. {HOW_TO_MAKE}")


def _load(path: Path) -> tuple["onnx.ModelProto", ModelInfo]:
    import onnx  # Slow to import, and the loop does without it.
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]

    check_model_path(path)
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError as error:
        raise not_a_model(path) from error
    return model, parse_model_info({entry.key: entry.value for entry in model.metadata_props}, path)
