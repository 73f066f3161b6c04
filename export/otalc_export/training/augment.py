"""Varies clips as cameras, light and people vary, and makes scenes that show no step."""

import math
from collections.abc import Sequence
from functools import partial
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from otalc_edge.arrays import Image

_LUMA = np.array([0.299, 0.587, 0.114])
_TILES = 8


def jitter(pictures: Sequence[Image], out: Image, rng: np.random.Generator, strength: float, flip: bool) -> None:
    """Move, recolour and partly cover all of a clip's pictures alike, into frames × height × width × 3."""
    factor = partial(_draw_factor, rng, strength)
    size, stored = np.array(out.shape[2:0:-1]), np.array(pictures[0].shape[1::-1])
    zoom, stretch, angle = factor(-0.33, 0.45), factor(-0.15, 0.15), math.radians(strength * rng.uniform(-20, 20))
    mirror = -1 if flip and rng.random() < 0.5 else 1
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    linear = np.diag(size / stored * zoom * [mirror * stretch, 1 / stretch]) @ turn
    centre = size * (0.5 + strength * rng.uniform(-0.17, 0.17, 2))
    warp = np.column_stack([linear, centre - linear @ stored / 2])

    gamma, colour = _draw_colour_change(rng, strength)
    for picture, target in zip(pictures, out, strict=True):
        moved = cv2.warpAffine(picture, warp, size.tolist(), borderMode=cv2.BORDER_REPLICATE)
        cv2.transform(cv2.LUT(moved, gamma), colour, target)
    if rng.random() < strength / 2:  # No single detail may decide.
        corner, extent = size * rng.uniform(-0.15, 0.85, 2), size * rng.uniform(0.2, 0.45, 2)
        (left, top), (right, bottom) = np.clip([corner, corner + extent], 0, None).astype(int)
        out[:, top:bottom, left:right] = rng.integers(256, size=3)


class ViewTransform:
    """One random change of camera pose and lighting. It is milder than `jitter`, since position tells steps apart."""

    def __init__(self, rng: np.random.Generator, strength: float) -> None:
        self._angle_deg = strength * rng.uniform(-6, 6)
        self._zoom = _draw_factor(rng, strength, -0.15, 0.15)
        self._shift = strength * rng.uniform(-0.06, 0.06, 2)
        self._gamma, self._colour = _draw_colour_change(rng, 0.7 * strength)

    def __call__(self, image: Image) -> Image:
        height, width, _ = image.shape
        warp = cv2.getRotationMatrix2D((width / 2, height / 2), self._angle_deg, self._zoom)
        warp[:, 2] = warp[:, 2] + self._shift * (width, height)
        moved = cv2.warpAffine(image, warp, (width, height), borderMode=cv2.BORDER_REPLICATE)
        return cast(Image, cv2.transform(cv2.LUT(moved, self._gamma), self._colour))


def _draw_factor(rng: np.random.Generator, strength: float, low: float, high: float) -> float:
    return math.exp(strength * rng.uniform(low, high))


def _draw_colour_change(rng: np.random.Generator, strength: float) -> tuple[Image, NDArray[np.float64]]:
    """A gamma table, and a matrix for saturation, brightness and white balance."""
    factor = partial(_draw_factor, rng, strength)
    gamma = (255 * np.linspace(0, 1, 256) ** factor(-0.6, 0.6)).round().astype(np.uint8)
    saturation = factor(-0.8, 0.55)
    gains = factor(-0.5, 0.5) * np.array([[factor(-0.17, 0.17)] for _ in "rgb"])
    return gamma, gains * (saturation * np.eye(3) + (1 - saturation) * _LUMA)


def estrange(pictures: Sequence[Image], rng: np.random.Generator) -> list[Image]:
    """A moving scene with the footage's own colours and textures, and none of its steps.

    The network can tell these from the steps only by finding the work itself, so whatever lacks it is background.
    """
    return (_shuffle_tiles, _magnify, _scribble)[rng.integers(3)](pictures, rng)


def _shuffle_tiles(pictures: Sequence[Image], rng: np.random.Generator) -> list[Image]:
    height, width, _ = pictures[0].shape
    tiles = np.stack(pictures).reshape(-1, _TILES, height // _TILES, _TILES, width // _TILES, 3)
    rows, columns = np.divmod(rng.permutation(_TILES**2).reshape(_TILES, _TILES), _TILES)
    return list(tiles[:, rows, :, columns].transpose(2, 0, 3, 1, 4, 5).reshape(-1, height, width, 3))


def _magnify(pictures: Sequence[Image], rng: np.random.Generator) -> list[Image]:
    height, width, _ = pictures[0].shape
    top, left = rng.integers(3 * height // 4), rng.integers(3 * width // 4)
    patch = np.s_[top : top + height // 4, left : left + width // 4]
    return [cast(Image, cv2.resize(picture[patch], (width, height))) for picture in pictures]


def _scribble(pictures: Sequence[Image], rng: np.random.Generator) -> list[Image]:
    height, width, _ = pictures[0].shape
    palette = pictures[0].reshape(-1, 3)
    scenes = [np.tile(colour, (height, width, 1)) for colour in [rng.choice(palette)] * len(pictures)]
    for _ in range(rng.integers(30)):
        colour = rng.choice(palette) if rng.random() < 0.6 else rng.integers(256, size=3)
        ends = rng.random((2, 2)) * (width, height)
        drift = rng.normal(0, width / 40, (2, 2)) * (rng.random() < 0.4)
        thickness = math.ceil(width * math.exp(rng.uniform(-5, -1.5)))
        for moment, scene in enumerate(scenes):
            start, end = (ends + moment * drift).astype(int).tolist()
            cv2.line(scene, start, end, colour.tolist(), thickness)
    return scenes
