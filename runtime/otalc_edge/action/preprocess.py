"""Turns a camera's picture into a network's input, the same way in training and on the board."""

import cv2
import numpy as np
from pydantic import Field, field_validator

from otalc_edge.arrays import Image
from otalc_edge.settings import Settings

Area = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of an image."""
FULL_AREA: Area = (0.0, 0.0, 1.0, 1.0)


class Framing(Settings):
    """The defaults are those of the public checkpoints: short side to 256, then the central 224."""

    width: int = Field(default=224, ge=16, le=2048)
    height: int = Field(default=224, ge=16, le=2048)
    crop: float | None = Field(
        default=224 / 256,
        ge=0.1,
        le=1,
        description="The share kept, each way, of the largest central box of the input's shape. None keeps the whole "
        "frame and stretches it.",
    )
    area: Area = Field(default=FULL_AREA, description="The work area that `train` found. It is cut out before `crop`.")

    @field_validator("area")
    @classmethod
    def _check_area(cls, area: Area) -> Area:
        left, top, right, bottom = area
        if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
            raise ValueError("must be left, top, right and bottom, from 0 to 1, and not empty")
        return area

    def locate_crop(self, row_count: int, column_count: int) -> tuple[slice, slice]:
        """The rows and columns of an image that the network sees."""
        left, top = int(self.area[0] * column_count), int(self.area[1] * row_count)
        width = max(1, round(self.area[2] * column_count) - left)
        height = max(1, round(self.area[3] * row_count) - top)
        if self.crop is not None:
            scale = self.crop * min(height / self.height, width / self.width)
            crop_height, crop_width = max(1, round(self.height * scale)), max(1, round(self.width * scale))
            top, left = top + (height - crop_height) // 2, left + (width - crop_width) // 2
            height, width = crop_height, crop_width
        return slice(top, top + height), slice(left, left + width)


class Preprocessor:
    """Crops and scales. Every source pixel counts, so the camera's resolution makes next to no difference."""

    def __init__(self, framing: Framing) -> None:
        self.framing = framing
        self._source_shape: tuple[int, ...] = ()
        self._steps: list[Image] = []

    def __call__(self, image: Image, out: Image | None = None) -> Image:
        """`out`, if given, is a contiguous height × width × 3 array."""
        image = image[self.framing.locate_crop(*image.shape[:2])]
        if out is None:
            out = np.empty((self.framing.height, self.framing.width, 3), np.uint8)
        if image.shape != self._source_shape:
            self._source_shape, self._steps = image.shape, self._plan(*image.shape[:2])
        for step in (*self._steps, out):
            height, width = step.shape[:2]
            if step is not out and image.shape[0] // 2 == height and image.shape[1] // 2 == width:
                image = image[: 2 * height, : 2 * width]
            cv2.resize(image, (width, height), step, interpolation=cv2.INTER_LINEAR)
            image = step
        return out

    def _plan(self, rows: int, columns: int) -> list[Image]:
        """Buffers for the sizes on the way down, each half the last.

        A linear resize by two or less skips no pixel, and by exactly two it is OpenCV's fast box filter. The chain
        comes close to INTER_AREA at a fraction of its cost.
        """
        height, width = 2 * self.framing.height, 2 * self.framing.width
        sizes = []
        while rows > height or columns > width:
            rows, columns = rows // 2 if rows > height else rows, columns // 2 if columns > width else columns
            sizes.append((rows, columns))
        return [np.empty((*size, 3), np.uint8) for size in sizes]
