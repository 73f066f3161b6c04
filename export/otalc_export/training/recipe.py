"""How a model is trained. The defaults suit a few minutes of footage and a laptop's CPU."""

import math
from pathlib import Path
from typing import ClassVar, Literal

from pydantic import ConfigDict, Field

from otalc_edge.action.model_file import MAX_FRAMES, ShiftDirection
from otalc_edge.action.preprocess import FULL_AREA, Area, Framing
from otalc_edge.settings import Settings
from otalc_edge.settings_file import load_settings
from otalc_export.grid.encoder import CELL_PX

Backbone = Literal["mobilenetv2", "resnet18", "resnet34", "resnet50", "resnet101"]

_NETWORK_STRIDE_PX = 32


class FrozenRecipe(Settings):
    """The default method: heads on the features of a frozen ImageNet MobileNetV2."""

    default_max_delay_s: ClassVar[float] = 1.2

    method: Literal["frozen"] = "frozen"
    stride_s: float = Field(default=0.2, ge=0.01, le=10, description="The time between the frames that the model sees.")
    size_px: int = Field(default=188, ge=64, le=320, description="The input has about the area of a square this big.")
    jitter: float = Field(default=1.0, ge=0, le=2, description="How far position, size, angle and colour are varied.")
    views: int | None = Field(default=None, ge=1, le=100, description="Versions of the footage; by default, by length.")
    steps: int | None = Field(
        default=None, ge=0, le=10**8, description="Batches for each network; 0 for none. By default, by the footage."
    )

    def compute_framing(self, region_width: int, region_height: int, area: Area) -> Framing:
        left, top, right, bottom = area
        return _fit_framing(
            self.size_px, region_width * (right - left) / (region_height * (bottom - top)), CELL_PX, area
        )


class Recipe(Settings):
    """Fine-tunes a whole TSM on short clips, as the O-TALC paper does."""

    default_max_delay_s: ClassVar[float] = 2.0

    method: Literal["fine-tune"] = "fine-tune"
    start: Literal["imagenet", "checkpoint", "scratch"] = Field(
        default="imagenet", description="Where the first weights come from. `checkpoint` insists on --checkpoint."
    )
    backbone: Backbone = Field(default="mobilenetv2", description="The network.")
    width: float = Field(default=1.0, ge=0.1, le=2, description="The multiplier of MobileNetV2's channels.")
    shift: ShiftDirection = Field(default="one-way", description="One-way costs one frame's work a prediction.")
    shift_divisor: int = Field(default=8, ge=2, le=16, description="One in this many channels is shifted each way.")
    frames: int | None = Field(
        default=None, ge=1, le=MAX_FRAMES, description="T. By default 8, or fewer where the steps are short."
    )
    stride_s: float = Field(default=4 / 30, ge=0.01, le=10, description="The time between the frames of a window.")
    size_px: int = Field(default=160, ge=32, le=640, description="The input has about the area of a square this big.")
    fit_head: bool = Field(default=True, description="Give a one-way model its terms for trend and for novelty.")

    sampling: Literal["surround", "dense"] = Field(default="surround", description="Whether clips cross boundaries.")
    clip_frames: int | None = Field(
        default=None,
        ge=1,
        le=MAX_FRAMES,
        description="The frames in a training clip. By default T, or up to 4 for a one-way model.",
    )
    clips: int = Field(default=8, ge=2, le=1024, description="Clips in a batch.")
    jitter: float = Field(default=1.0, ge=0, le=2, description="How far position, size, angle and colour are varied.")
    flip: bool = Field(default=False, description="Mirror half the clips. Only if left and right do not matter.")

    steps: int = Field(default=600, ge=1, le=10**8, description="Batches before the held-out footage is scored.")
    epochs: int | None = Field(default=None, ge=1, le=10**5, description="Replaces `steps`: clips for each segment.")
    finish: float = Field(default=1.0, gt=0, le=10, description="Further batches on all footage, as a share of those.")
    optimiser: Literal["adamw", "sgd"] = Field(default="adamw", description="SGD has a momentum of 0.9.")
    learning_rate: float = Field(default=1e-3, gt=0, le=1, description="At its peak.")
    schedule: Literal["cosine", "tenths"] = Field(
        default="cosine", description="`tenths` divides the rate by 10 at 60% and at 80% of the way."
    )
    weight_decay: float = Field(default=0.01, ge=0, le=1, description="As the optimiser defines it.")
    dropout: float = Field(default=0.2, ge=0, lt=1, description="Before the head.")
    label_smoothing: float = Field(default=0.1, ge=0, lt=1, description="The share of a label spread over all classes.")
    frozen_stages: int = Field(
        default=3, ge=0, le=5, description="First stages that keep their weights. The last two always learn."
    )
    frozen_batch_norm: bool = Field(default=False, description="Keep every batch norm as it was at the start.")

    def framing(self, width: int, height: int) -> Framing:
        """The whole picture at about its own shape. Sides that halve evenly train a fifth faster."""
        return _fit_framing(self.size_px, width / height, _NETWORK_STRIDE_PX)


class _MethodChoice(Settings):
    model_config = ConfigDict(extra="ignore")

    method: Literal["frozen", "fine-tune"] = "fine-tune"


def load_recipe(path: Path) -> FrozenRecipe | Recipe:
    is_frozen = load_settings(path, _MethodChoice).method == "frozen"
    return load_settings(path, FrozenRecipe) if is_frozen else load_settings(path, Recipe)


def _fit_framing(size_px: int, aspect_ratio: float, multiple_px: int, area: Area = FULL_AREA) -> Framing:
    stretch = math.sqrt(min(max(aspect_ratio, 1 / 3), 3))
    width, height = (max(1, round(side / multiple_px)) * multiple_px for side in (size_px * stretch, size_px / stretch))
    return Framing(width=width, height=height, crop=None, area=area)
