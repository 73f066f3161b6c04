"""What a training run is given, and what each training method hands back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from otalc_edge.action.model_file import ModelInfo, first_fault
from otalc_edge.cleaning.replay import Predictions
from otalc_edge.errors import InputError
from otalc_edge.labels.recordings import Recording
from otalc_edge.labels.segment import BACKGROUND, Segment
from otalc_edge.source.settings import SourceSettings
from otalc_edge.source.video import VideoFile
from otalc_export.int8 import Int8Trial
from otalc_export.training.frame_cache import LabelledSpan
from otalc_export.training.holdout import Split
from otalc_export.training.recipe import FrozenRecipe, Recipe


@dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    """Everything that decides a model."""

    recordings: Sequence[Recording]
    recipe: FrozenRecipe | Recipe = field(default_factory=FrozenRecipe)
    source: SourceSettings = field(default_factory=SourceSettings)
    """Only its region matters."""
    weights: str | None = None
    """ImageNet weights: a file, or a repository on the Hugging Face hub."""
    checkpoint: Path | None = None
    seed: int = 0
    max_delay_s: float | None = None
    """By default, that of the recipe's method."""
    int8: bool = True
    quick: bool = False
    """Fewer views and no networks. For the frozen method only."""

    @property
    def segments(self) -> list[Segment]:
        return [segment for recording in self.recordings for segment in recording.segments]

    @cached_property
    def classes(self) -> tuple[str, ...]:
        steps = dict.fromkeys(segment.label for segment in self.segments if segment.label != BACKGROUND)
        if not steps:
            raise InputError(f"The recordings in {self._directory} show only background. Label at least one step.")
        return *steps, BACKGROUND

    def measure_region(self) -> tuple[int, int]:
        """Its width and height in pixels, in the first recording."""
        video = VideoFile(self.recordings[0].video)
        rows, columns = self.source.region_in(video.width, video.height)
        return columns.stop - columns.start, rows.stop - rows.start

    def build_model_info(self, min_duration_s: float, **fields: Any) -> ModelInfo:
        """Refuses labels that do not fit a model file, and recordings that are all under `min_duration_s`."""
        try:
            info = ModelInfo(classes=self.classes, region=self.source.region, **fields)
        except ValidationError as error:
            raise InputError(
                f"The labels in {self._directory} do not fit a model ({first_fault(error)}). "
                "Use fewer or shorter names."
            ) from error
        if max(recording.end_s for recording in self.recordings) < min_duration_s:
            raise InputError(
                f"No recording in {self._directory} is labelled for {min_duration_s:.1f} s, which is the least that "
                "the model can learn from. Record and label whole cycles of the work."
            )
        return info

    @property
    def _directory(self) -> Path:
        return self.recordings[0].video.parent


@dataclass(frozen=True)
class FittedModel:
    """A model that lacks only its cleaner settings."""

    info: ModelInfo
    spans: Sequence[LabelledSpan]
    splits: Sequence[Split]
    """Empty if nothing could be held out."""
    predictions: Sequence[Predictions]
    """Of each split's held-out spans; with no split, of `spans`."""
    write: Callable[[ModelInfo, Path], Int8Trial | None]
    """Writes the model file with this description."""
