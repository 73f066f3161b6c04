"""Writes a first procedure from labelled recordings."""

import hashlib
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations, groupby, pairwise
from pathlib import Path

import tomlkit

from otalc_edge.action.preprocess import FULL_AREA, Area
from otalc_edge.cleaning.settings import CleanerSettings
from otalc_edge.errors import InputError
from otalc_edge.labels.segment import BACKGROUND, Segment
from otalc_edge.procedure.settings import MOST_IN_A_GROUP, MOST_STEPS, ProcedureSettings
from otalc_edge.procedure.supervisor import cutoff_of

ANY_ORDER_SHARE = 0.25
"""Two steps go in any order if at least this share of cycles has them the less usual way round."""
MARGIN = 1.5
"""Suggested durations lie this factor beyond those seen, since a few recordings show little of the spread."""

_SEAL = "# Training again replaces this file, unless you have edited it. Checksum: "

_Go = list[Segment]
"""Consecutive segments of one step."""
_Place = tuple[str, int]
"""A step, and how many goes at it came earlier in the cycle."""
_Cycle = dict[_Place, _Go]


def draft_config(
    recordings: Sequence[Sequence[Segment]], model: Path, cleaner: CleanerSettings, region: Area = FULL_AREA
) -> str:
    """A whole config, to be saved beside the model. A recording may hold one cycle or many."""
    cycles = _find_cycles(recordings)
    seen = Counter(place for cycle in cycles for place in cycle)
    usual = {place for place, count in seen.items() if count > len(cycles) / 2} or {seen.most_common(1)[0][0]}
    places = [place for place in seen if place in usual or place[1] == 0]
    if len(places) > MOST_STEPS:
        raise InputError(f"The recordings have {len(places)} steps, and a procedure can have {MOST_STEPS}.")
    stages = _arrange(places, cycles)
    steps = list(dict.fromkeys(step for stage in stages for step, _ in stage))

    lines = [
        f"# A first procedure, from {len(cycles)} labelled cycle{'s' * (len(cycles) != 1)}. Check it, then run:",
        "#   otalc-edge --camera 0 --config THIS_FILE",
    ]
    if region != FULL_AREA:
        lines += ["", "[source]", f"region = {list(region)}"]
    lines += ["", "[action]", f"model = {_quoted(model.name)}", "", "[procedure]"]
    lines += ["# In order. Steps in an inner list may come in any order.", "steps = ["]
    for stage in stages:
        names = ", ".join(_quoted(step) for step, _ in stage)
        counts = ", ".join(str(seen[place]) for place in stage)
        lines.append(f"    {names if len(stage) == 1 else f'[{names}]'},  # in {counts} of {len(cycles)}")
    lines += ["]", f"optional = [{', '.join(_quoted(step) for step in steps if (step, 0) not in usual)}]"]

    timelines = [[segment for go in cycle.values() for segment in go] for cycle in cycles]
    pause_s = max((b.start_s - a.end_s for timeline in timelines for a, b in pairwise(timeline)), default=0.0)
    if MARGIN * pause_s > ProcedureSettings.model_fields["idle_s"].default:
        lines.append(f"idle_s = {math.ceil(MARGIN * pause_s)}  # a cycle paused for {pause_s:.0f} s")
    typical_s = statistics.median(timeline[-1].end_s - timeline[0].start_s for timeline in timelines)
    lines += [f"# takt_s = {math.ceil(typical_s)}  # the median cycle; put the line's takt here", ""]
    lines += ["# Suggestions: remove the # to enforce one. Add repetitions = N to have a step's strokes counted."]
    lines += ["[procedure.limits]", *(_suggest(step, cycles, cutoff_of(step, cleaner)) for step in steps)]
    body = "\n".join(lines) + "\n"
    return f"{_SEAL}{_checksum(body)}\n{body}"


def is_untouched(text: str) -> bool:
    """Whether this is a draft that nobody has edited."""
    seal, _, body = text.partition("\n")
    return seal == _SEAL + _checksum(body)


def _checksum(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()[:8]


def _quoted(text: str) -> str:
    return tomlkit.string(text).as_string()


def _find_cycles(recordings: Sequence[Sequence[Segment]]) -> list[_Cycle]:
    """Cut where the usual last step meets the usual first, or where a first step comes once too often."""
    worked = ([segment for segment in recording if segment.label != BACKGROUND] for recording in recordings)
    sequences = [[list(go) for _, go in groupby(segments, lambda s: s.label)] for segments in worked if segments]
    if not sequences:
        raise InputError("The recordings have no step, only background. Label the steps.")
    firsts = [goes[0][0].label for goes in sequences]
    seam = statistics.mode(goes[-1][0].label for goes in sequences), statistics.mode(firsts)
    totals = Counter(go[0].label for goes in sequences for go in goes)
    cycle_count = max(len(sequences), min(totals[step] for step in seam))
    common = {step for step, total in totals.items() if total > cycle_count / 2}

    cycles: list[_Cycle] = []
    for goes in sequences:
        cycles.append({})
        done: Counter[str] = Counter()
        before = BACKGROUND
        for go in goes:
            step = go[0].label
            again = step in firsts and done[step] >= max(1, round(totals[step] / cycle_count))
            if (before, step) == seam or (again and 2 * len(common.intersection(done)) > len(common)):
                cycles.append({})
                done.clear()
            cycles[-1][step, done[step]] = go
            done[step] += 1
            before = step
    return cycles


def _arrange(places: list[_Place], cycles: list[_Cycle]) -> list[list[_Place]]:
    """Put the places in the order that most cycles have, and group those on which the cycles differ."""
    ahead = Counter(pair for cycle in cycles for pair in combinations(cycle, 2))
    positions = defaultdict(list)
    for cycle in cycles:
        for position, place in enumerate(cycle):
            positions[place].append((position + 0.5) / len(cycle))
    order: list[_Place] = []
    for place in sorted(places, key=lambda place: statistics.fmean(positions[place])):
        at = len(order)
        while at and ahead[place, order[at - 1]] > ahead[order[at - 1], place]:
            at -= 1
        order.insert(at, place)

    stages: list[list[_Place]] = []
    for place in order:
        stages.append([place])
        for at, stage in enumerate(stages[:-1]):
            both_ways = (
                ahead[place, other] >= ANY_ORDER_SHARE * (ahead[place, other] + ahead[other, place]) > 0
                for other in stage
            )
            if any(both_ways):
                group = [member for later in stages[at:] for member in later]
                if len({step for step, _ in group}) == len(group) <= MOST_IN_A_GROUP:
                    stages[at:] = [group]
                    break
    return stages


def _suggest(step: str, cycles: list[_Cycle], cutoff_s: float) -> str:
    goes = (go for cycle in cycles for (name, _), go in cycle.items() if name == step)
    durations_s = [sum(segment.end_s - segment.start_s for segment in go) for go in goes]
    least_s, most_s = min(durations_s), max(durations_s)
    shortest_s = math.floor(10 * least_s / MARGIN) / 10
    limits = [f"shortest_s = {shortest_s:g}"] if shortest_s > cutoff_s else []
    limits.append(f"longest_s = {math.ceil(10 * most_s * MARGIN) / 10:g}")
    key = tomlkit.key(step).as_string()
    return f"# {key} = {{ {', '.join(limits)} }}  # took {least_s:.1f} to {most_s:.1f} s"
