"""A recording's segments as arrays, which is how they are scored."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from otalc_edge.labels.segment import BACKGROUND, Segment

Times = NDArray[np.float64]
Labels = NDArray[np.intc]


class Vocabulary:
    """Numbers labels in the order they are met."""

    def __init__(self, names: Sequence[str] = ()) -> None:
        self._numbers = {name: number for number, name in enumerate(names)}

    def number(self, name: str) -> int:
        return self._numbers.setdefault(name, len(self._numbers))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._numbers)


@dataclass(frozen=True)
class Track:
    """Segment i has `labels[i]` from `edges[i]` to `edges[i + 1]`. None is empty, and neighbours differ in label."""

    edges: Times
    labels: Labels
    known: Times | None = None
    """When each segment was confirmed, where that is on record; NaN for filler that nothing confirmed."""

    @classmethod
    def tidy(cls, edges: Times, labels: Labels, known: Times | None = None) -> "Track":
        """Drop empty segments and merge neighbours with one label."""
        keep = np.flatnonzero(edges[1:] > edges[:-1])
        keep = keep[np.diff(labels[keep], prepend=-1) != 0]
        return cls(np.append(edges[keep], edges[-1]), labels[keep], None if known is None else known[keep])

    @classmethod
    def from_segments(cls, segments: Sequence[Segment], vocabulary: Vocabulary) -> "Track":
        """From the first segment's start to the last one's end, with background between them."""
        if not segments:
            return cls(np.zeros(1), np.zeros(0, np.intc))
        edges = np.array([(segment.start_s, segment.end_s) for segment in segments], np.float64).ravel()
        labels = np.full(len(edges) - 1, vocabulary.number(BACKGROUND), np.intc)
        labels[::2] = [vocabulary.number(segment.label) for segment in segments]
        return cls.tidy(np.maximum.accumulate(edges), labels)

    def over(self, other: "Track", background: int) -> "Track":
        """Cut or padded with background to span exactly what `other` does."""
        start, end = other.edges[0], other.edges[-1]
        edges = np.concatenate(([start], np.minimum(np.maximum(self.edges, start), end), [end]))
        labels = np.concatenate(([background], self.labels, [background]), dtype=np.intc)
        known = None if self.known is None else np.concatenate(([np.nan], self.known, [np.nan]))
        return Track.tidy(edges, labels, known)

    def at(self, times: Times) -> Labels:
        """The label at each time. The first and last segments extend outwards."""
        return self.labels[np.searchsorted(self.edges[1:-1], times, side="right")]

    def measure_share(self, label: int, start_s: float, end_s: float) -> float:
        """The fraction of the time from `start_s` to `end_s` that has `label`."""
        return float(np.diff(self.edges.clip(start_s, end_s))[self.labels == label].sum() / (end_s - start_s))

    def as_known(self, background: int) -> "Track":
        """What a watcher saw live: each label shows from its confirmation, with no backdating."""
        shown = self.edges[:-1] if self.known is None else np.where(np.isnan(self.known), self.edges[:-1], self.known)
        edges = np.maximum.accumulate(np.append(shown, self.edges[-1]))
        return Track(edges, self.labels).over(self, background)
