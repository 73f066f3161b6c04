"""Decodes each video into small JPEG images on disk, so that memory does not depend on its length."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from otalc_edge.action.preprocess import FULL_AREA, Framing, Preprocessor
from otalc_edge.action.slots import Slots
from otalc_edge.arrays import Image
from otalc_edge.files import replacing
from otalc_edge.labels.recordings import Recording
from otalc_edge.labels.segment import BACKGROUND, Segment
from otalc_edge.source.settings import SourceSettings
from otalc_edge.source.video import VideoFile
from otalc_export.training.progress import TaskProgress, map_in_threads

_JPEG = cv2.IMWRITE_JPEG_QUALITY, 92


@dataclass(frozen=True)
class CacheLayout:
    framing: Framing
    stride_s: float
    images_per_stride: int = 1


class FrameCache:
    """A recording's images, by index."""

    def __init__(self, path: Path, images_per_stride: int) -> None:
        self._path, self.images_per_stride = path, images_per_stride
        with np.load(path.with_suffix(".npz")) as index:
            self.times_s: NDArray[np.float64] = index["times_s"]
            self._offsets: NDArray[np.int64] = index["offsets"]

    def find_index(self, time_s: float) -> int:
        """Of the first image at or after `time_s`."""
        return int(np.searchsorted(self.times_s, time_s - 1e-3))

    def read_images(self, indices: Iterable[int]) -> Iterator[Image]:
        with self._path.open("rb") as file:
            for index in indices:
                file.seek(self._offsets[index])
                jpeg = np.frombuffer(file.read(self._offsets[index + 1] - self._offsets[index]), np.uint8)
                yield cast(Image, cv2.cvtColor(cast(Image, cv2.imdecode(jpeg, cv2.IMREAD_COLOR)), cv2.COLOR_BGR2RGB))


@dataclass(frozen=True)
class LabelledSpan:
    """A labelled part of a recording, with no gaps. It is trained on, or held out, as a whole."""

    name: str
    cache: FrameCache
    segments: tuple[Segment, ...]

    @property
    def steps(self) -> set[str]:
        return {segment.label for segment in self.segments} - {BACKGROUND}

    @property
    def indices(self) -> range:
        return range(self.cache.find_index(self.segments[0].start_s), self.cache.find_index(self.segments[-1].end_s))

    @property
    def strides(self) -> range:
        """The indices of the images that the live loop would take."""
        return self.indices[:: self.cache.images_per_stride]

    def get_labels(self, indices: Iterable[int]) -> list[str]:
        starts_s = [segment.start_s - 1e-3 for segment in self.segments[1:]]
        positions = np.searchsorted(starts_s, self.cache.times_s[list(indices)], side="right")
        return [self.segments[position].label for position in positions]

    def read_inputs(self, framing: Framing) -> Iterator[Image]:
        """The images at `strides`, ready for the network. The cache has cut out the work area already."""
        return map(Preprocessor(framing.model_copy(update={"area": FULL_AREA})), self.cache.read_images(self.strides))


def sample_frames(
    recording: Recording, source: SourceSettings, interval_s: float, progress: TaskProgress
) -> Iterator[tuple[list[float], Image]]:
    """The region of each frame that the live loop would take, with the times of the slots that it fills.

    A camera that is slower than `interval_s` fills several slots with one frame.
    """
    video = VideoFile(recording.video)
    region = source.region_in(video.width, video.height)
    slots = Slots(interval_s, video.fps, None)
    for frame in video:
        if frame.time_s >= recording.end_s:
            break
        slot_count = sum(1 for _ in slots.update(frame.time_s))
        if slot_count and frame.time_s > recording.segments[0].start_s - interval_s:
            yield [frame.time_s - age * slots.slot_s for age in reversed(range(slot_count))], frame.image[region]
            progress(frame.time_s / recording.end_s)


def cache_recordings(
    recordings: Sequence[Recording],
    source: SourceSettings,
    layout: CacheLayout,
    directory: Path,
    progress: TaskProgress,
) -> list[LabelledSpan]:
    """Decodes the labelled frames into `directory`, except those that an interrupted run left there."""
    paths = [directory / f"{index}.mjpeg" for index in range(len(recordings))]

    def write_cache(index: int, report: TaskProgress) -> None:
        shrink, interval_s = Preprocessor(layout.framing), layout.stride_s / layout.images_per_stride
        times_s, offsets = array("d"), array("q", [0])
        with paths[index].open("wb") as file:
            for slot_times_s, image in sample_frames(recordings[index], source, interval_s, report):
                _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(shrink(image), cv2.COLOR_RGB2BGR), _JPEG)
                for time_s in slot_times_s:
                    times_s.append(time_s)
                    offsets.append(offsets[-1] + file.write(jpeg.data))
        with replacing(paths[index].with_suffix(".npz")) as draft:
            np.savez(draft, times_s=np.maximum.accumulate(times_s), offsets=offsets)

    missing = [index for index, path in enumerate(paths) if not path.with_suffix(".npz").exists()]
    map_in_threads(write_cache, missing, progress)
    return [
        LabelledSpan(recording.name, FrameCache(path, layout.images_per_stride), recording.segments)
        for recording, path in zip(recordings, paths, strict=True)
    ]
