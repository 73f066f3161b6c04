"""What the decoder weighs: the evidence in the scores, and the cost of changing step."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from otalc_edge.arrays import Floats
from otalc_edge.cleaning.settings import DecoderSettings
from otalc_ext.decoder import Decoder

FLOOR = 0.002
"""Added to every probability, so that a brief, confident mistake counts for only so much."""
CLEAR_EVIDENCE = math.log((1 + FLOOR) / FLOOR)
"""What one look gives when the model has no doubt."""
LEAVING_COST = 2.2
"""The cost of leaving a step of typical length, before that of choosing the next."""
OPEN_MIND = 0.1
"""The share of probability spread evenly over all steps, whatever order was seen."""


def probabilities(logits: Floats, scale: float) -> Floats:
    """The softmax of each row. A score that is not a number counts as the lowest."""
    scaled = np.fmin(np.fmax(logits, -1e20), 1e20, dtype=np.float32) * np.float32(scale)
    chances: Floats = np.exp(scaled - scaled.max(axis=-1, keepdims=True))
    chances /= chances.sum(axis=-1, keepdims=True)
    return chances


def evidence(logits: Floats, scale: float) -> Floats:
    return np.ascontiguousarray(np.log(probabilities(logits, scale) + np.float32(FLOOR)))


def make_decoder(classes: Sequence[str], settings: DecoderSettings, period_s: float) -> Decoder:
    durations_s = np.array([settings.durations_s.get(name, settings.typical_s) for name in classes])
    return Decoder(
        _switch_costs(classes, durations_s, settings),
        1 / np.maximum(durations_s, settings.evidence_s),
        # The step that habit expects is cheap to enter, so a flicker of it must not do: it has to show for longer.
        np.maximum(settings.min_seen_s, np.minimum(durations_s / 10, 1.5 * settings.evidence_s)),
        weight=1 / settings.evidence_s,
        confidence=settings.confidence,
        max_wait=settings.max_wait_s,
        period=period_s,
    )


def _switch_costs(
    classes: Sequence[str], durations_s: NDArray[np.float64], settings: DecoderSettings
) -> NDArray[np.float64]:
    """Negative log-odds of each change of step, bounded so that habit never outweighs what the model saw."""
    index = {name: number for number, name in enumerate(classes)}
    counts = np.zeros((len(classes), len(classes)))
    for before, afters in settings.follows.items():
        for after, count in afters.items():
            counts[index[before], index[after]] = count
    # One imagined visit to a step picked at random keeps a single recording from fixing the order.
    even = 1 / max(1, len(classes) - 1)
    chances = (counts + even) / (counts.sum(axis=1, keepdims=True) + 1)
    leaving = np.maximum(LEAVING_COST + np.log(durations_s / settings.typical_s), 0.5)
    costs: NDArray[np.float64] = leaving[:, None] - np.log((1 - OPEN_MIND) * chances + OPEN_MIND * even).clip(max=0)
    # Skipping a step never costs more than passing through it, so habit alone gives no reason to fill one in.
    for through in range(len(classes)):
        costs = np.minimum(costs, costs[:, through, None] + costs[through])
    # A step seen clearly for two thirds of its usual length pays for getting in and out, wherever it comes.
    affordable = CLEAR_EVIDENCE * np.minimum.outer(durations_s, durations_s) / (3 * settings.evidence_s)
    return costs.clip(max=np.maximum(affordable, 0.5))
