"""Draws training clips, by the surround sampling of O-TALC (Myers et al., 2024) or by dense sampling."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from otalc_edge.action.model_file import ModelInfo
from otalc_edge.arrays import Image
from otalc_edge.labels.segment import BACKGROUND
from otalc_export.training.augment import estrange, jitter
from otalc_export.training.frame_cache import LabelledSpan
from otalc_export.training.recipe import Recipe

IMAGES_PER_STRIDE = 2
"""So that clips can be played slower and faster."""
ONE_WAY_CLIP_FRAMES = 4
"""Enough that some frame shows what tells its step apart. A whole window would cost more and teach little else."""
STRANGE_EVERY = 13
"""One clip in this many is an unfamiliar scene."""


def surround_clip(segment: range, limits: range, frames: int, spacing: int, rng: np.random.Generator) -> list[int]:
    """The clip's middle falls anywhere in the segment, so it sees past the ends as a sliding window does."""
    first = int(rng.integers(segment.start, segment.stop)) - (frames - 1) * spacing // 2
    return [min(max(first + spacing * frame, limits[0]), limits[-1]) for frame in range(frames)]


def dense_clip(segment: range, frames: int, spacing: int, rng: np.random.Generator) -> list[int]:
    """The clip stays inside the segment, and repeats the last picture of one that is too short."""
    first = segment.start + int(rng.integers(max(1, len(segment) - (frames - 1) * spacing)))
    return [min(first + spacing * frame, segment[-1]) for frame in range(frames)]


@dataclass(frozen=True)
class Clips:
    pictures: Image
    """Clips × frames × height × width × 3."""
    classes: NDArray[np.int64]
    """Of each clip's middle."""
    frame_classes: NDArray[np.int64]


@dataclass(frozen=True)
class _Example:
    span: LabelledSpan
    numbers: range


class Sampler:
    """Takes the classes in turn, so that a short step is learnt as well as a long one.

    A batch depends only on the seed and its number, so a resumed run draws what an unbroken one would.
    """

    def __init__(self, spans: Sequence[LabelledSpan], info: ModelInfo, recipe: Recipe, seed: int) -> None:
        self._info, self._recipe, self._seed = info, recipe, seed
        self._frames = recipe.clip_frames or (
            min(ONE_WAY_CLIP_FRAMES, info.frames) if info.graph == "stream" else info.frames
        )
        self._examples: dict[str, list[_Example]] = defaultdict(list)
        for span in spans:
            for segment in span.segments:
                if numbers := range(*map(span.cache.find_index, (segment.start_s, segment.end_s))):
                    self._examples[segment.label].append(_Example(span, numbers))
        self._labels = sorted(self._examples)
        self._totals = {label: np.cumsum([len(e.numbers) for e in its]) for label, its in self._examples.items()}

    def batch(self, number: int) -> Clips:
        return self.clips(range(number * self._recipe.clips, (number + 1) * self._recipe.clips), self._frames)

    def clips(self, serials: range, frames: int) -> Clips:
        recipe, framing = self._recipe, self._info.framing
        rng = np.random.default_rng([self._seed, 0, serials.start])
        clips = np.empty((len(serials), frames, framing.height, framing.width, 3), np.uint8)
        classes = []
        for serial, clip in zip(serials, clips, strict=True):
            turn, place = divmod(serial, len(self._labels))
            label = self._labels[np.random.default_rng([self._seed, 1, turn]).permutation(len(self._labels))[place]]
            pictures, labels = self._draw(label, frames, rng)
            if serial % STRANGE_EVERY == 0:
                pictures, label, labels = estrange(pictures, rng), BACKGROUND, [BACKGROUND] * len(labels)
            jitter(pictures, clip, rng, recipe.jitter, recipe.flip)
            classes.append(list(map(self._info.classes.index, (label, *labels))))
        table = np.array(classes, np.int64)
        return Clips(clips, table[:, 0], table[:, 1:])

    def _draw(self, label: str, frames: int, rng: np.random.Generator) -> tuple[list[Image], list[str]]:
        totals = self._totals[label]
        example = self._examples[label][np.searchsorted(totals, rng.uniform(0, totals[-1]))]
        span = example.span
        spacing = IMAGES_PER_STRIDE + int(rng.choice([-1, 0, 0, 1]) if self._recipe.jitter else 0)
        if self._recipe.sampling == "dense":
            numbers = dense_clip(example.numbers, frames, spacing, rng)
        else:
            numbers = surround_clip(example.numbers, span.indices, frames, spacing, rng)
        return list(span.cache.read_images(numbers)), span.get_labels(numbers)
