"""The encoder's grids for every span, on disk: once as recorded, and again for each augmented view."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from otalc_edge.arrays import Image
from otalc_edge.files import replacing
from otalc_export.grid.encoder import CHANNELS, Encoder, EncoderSession
from otalc_export.training.augment import ViewTransform
from otalc_export.training.frame_cache import LabelledSpan
from otalc_export.training.progress import TaskProgress, map_in_threads

_FRAMES_PER_TRANSFORM = 300
"""A long span changes its transform this often, so that a few views still show much variety."""


@dataclass(frozen=True, eq=False)
class View:
    """One version of a span: a file of frames × cells × channels, in float16."""

    path: Path
    cell_count: int
    labels: NDArray[np.int64]
    """The class index of each frame."""

    def __len__(self) -> int:
        return len(self.labels)

    def read_grids(self, indices: NDArray[np.int64]) -> Tensor:
        """Read, not memory-mapped: mapped pages would count towards the process's memory."""
        grids = np.empty((len(indices), self.cell_count, CHANNELS), np.float16)
        with self.path.open("rb", buffering=0) as file:
            for run in np.split(np.arange(len(indices)), np.flatnonzero(np.diff(indices) != 1) + 1):
                file.seek(int(indices[run[0]]) * grids[0].nbytes)
                file.readinto(grids[run[0] : run[-1] + 1].data)
        return torch.from_numpy(grids)


def extract_views(
    spans: Sequence[LabelledSpan],
    classes: Sequence[str],
    encoder: Encoder,
    directory: Path,
    *,
    view_count: int,
    jitter: float,
    seed: int,
    progress: TaskProgress,
) -> dict[LabelledSpan, list[View]]:
    """Each span's views, the unaltered one first. Files that an interrupted run left in `directory` are reused."""
    session, cell_count = EncoderSession(encoder), int(np.prod(encoder.grid_shape))
    class_indices = {name: index for index, name in enumerate(classes)}
    views = {}
    for span_index, span in enumerate(spans):
        labels = np.array([class_indices[label] for label in span.get_labels(span.strides)])
        views[span] = [View(directory / f"{span_index}-{n}.grids", cell_count, labels) for n in range(view_count)]

    def write_view(key: tuple[int, int], report: TaskProgress) -> None:
        span_index, view_index = key
        view, images = views[spans[span_index]][view_index], spans[span_index].read_inputs(encoder.framing)
        rng = np.random.default_rng([seed, *key])
        with replacing(view.path) as draft, draft.open("wb") as file:
            for start in range(0, len(view), _FRAMES_PER_TRANSFORM):
                chunk: Iterator[Image] = islice(images, _FRAMES_PER_TRANSFORM)
                if view_index:
                    chunk = map(ViewTransform(rng, jitter), chunk)
                for index, grid in enumerate(session.encode(chunk), start):
                    file.write(torch.from_numpy(grid).half().numpy().data)
                    report(index / len(view))

    keys = [(s, v) for v in range(view_count) for s, span in enumerate(spans) if not views[span][v].path.exists()]
    map_in_threads(write_view, keys, progress)
    return views
