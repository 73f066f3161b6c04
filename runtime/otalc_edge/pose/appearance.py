"""Tells the operator from a passer-by by the colours of the torso. They are nine numbers, and are never stored."""

import numpy as np

from otalc_edge.source.frame import Frame
from otalc_ext.landmarks import torso_colours

HOLD_S = 2.0
"""For this long after the operator was last recognised, nobody who looks different is taken in their place."""

_ALIKE = 0.3
_ADAPTS = 0.05
"""The share of each new look that is remembered, so that a turn or a change of light is followed."""
_SAME_PLACE = 0.5
"""In torso lengths."""

Torso = list[list[float]]
"""x and y of four corners: both shoulders, then both hips, in order around it."""


class Appearance:
    def __init__(self, frame: Frame, torso: Torso) -> None:
        self._colours, self._torso, self._time_s = torso_colours(frame.image, torso), torso, frame.time_s
        self._mean_torso = np.array(torso)
        """Over the same looks as the colours. The last recognised torso may already have been dragged aside."""

    def update(self, frame: Frame, torso: Torso) -> bool:
        """Whether this torso looks like the operator's. After HOLD_S, whoever is being followed is the operator."""
        colours = torso_colours(frame.image, torso)
        if _alike(self._colours, colours):
            self._colours = [old + _ADAPTS * (new - old) for old, new in zip(self._colours, colours, strict=True)]
        elif frame.time_s - self._time_s > HOLD_S:
            self._colours = colours
        else:
            return False
        self._torso, self._time_s = torso, frame.time_s
        self._mean_torso += _ADAPTS * (torso - self._mean_torso)
        return True

    def left_behind(self, frame: Frame, torso: Torso) -> bool:
        """Whether this torso has moved off, while the operator's colours are still where they were."""
        earlier_torsos = self._torso, self._mean_torso.tolist()
        return not self._same_place(torso) and any(
            _alike(self._colours, torso_colours(frame.image, earlier)) for earlier in earlier_torsos
        )

    def could_be(self, frame: Frame, torso: Torso) -> bool:
        """Whether to take this torso for the operator who was lost. In the same place, the light may have changed."""
        return self._same_place(torso) or _alike(self._colours, torso_colours(frame.image, torso))

    def _same_place(self, torso: Torso) -> bool:
        then, now = np.array(self._torso), np.array(torso)
        length = np.linalg.norm(then[:2].mean(axis=0) - then[2:].mean(axis=0))
        return bool(np.linalg.norm((now - then).mean(axis=0)) < _SAME_PLACE * length)


def _alike(one: list[float], other: list[float]) -> bool:
    """Each channel's quartiles are judged against their brightness, so that it holds in dim light."""
    brightness = max(sum(one), sum(other)) / len(one)
    apart = [abs(a - b) for a, b in zip(one, other, strict=True)]
    return max(sum(apart[:3]), sum(apart[3:6]), sum(apart[6:])) / 3 < _ALIKE * (brightness + 20)
