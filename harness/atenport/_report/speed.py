"""Sums up timings, in the same way for every renderer."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from atenport._base.names import BUILTIN, COMPILED, LEGACY, ORIGINAL, REFERENCE, Device, party_name
from atenport._base.text import counted
from atenport._engine.results import Timing
from atenport._engine.statistics import median_interval
from atenport._report.model import Result

_FEWEST_BYTES = 1 << 20  # Below this, a call costs little but its launch.


@dataclass(frozen=True)
class Gain:
    """The subject's speed-up on some rows."""

    mean: float  # Geometric.
    lowest: float
    highest: float
    rows: int


def gains(timings: Iterable[Timing]) -> dict[str, Gain]:
    """Over each rival, on the large rows."""
    ratios: dict[str, list[float]] = defaultdict(list)
    for timing in timings:
        for party, ratio in timing.ratios.items() if timing.size == "large" else ():
            ratios[party].append(ratio.value)
    return {
        party: Gain(geometric_mean(values), min(values), max(values), len(values))
        for party, values in ratios.items()
    }


def gain_over_torch(timings: Sequence[Timing]) -> Gain | None:
    """Over the faster of eager and compiled, on rows that move 1 MiB. Each op weighs the same."""
    if COMPILED not in rivals(timings):
        return None
    by_op: dict[str, list[float]] = defaultdict(list)
    for timing in timings:
        parties = timing.ratios.keys() & {BUILTIN, REFERENCE, COMPILED}
        if parties and timing.bytes >= _FEWEST_BYTES:
            by_op[timing.op].append(min(timing.ratios[party].value for party in parties))
    if not (ratios := [ratio for each in by_op.values() for ratio in each]):
        return None
    mean = geometric_mean(map(geometric_mean, by_op.values()))
    return Gain(mean, min(ratios), max(ratios), len(ratios))


def summary(device: str, timings: Sequence[Timing]) -> list[str]:
    def line(rows: str, rival: str, gain: Gain) -> str:
        figures = f"geometric mean {gain.mean:.2f}x, lowest {gain.lowest:.2f}x"
        return f"{device}, {rows} against {rival}: {figures}"

    lines = [
        line(counted(gain.rows, "large row"), party_name(party), gain)
        for party, gain in gains(timings).items()
    ]
    if gain := gain_over_torch(timings):
        rows = f"{counted(gain.rows, 'row')} from 1 MiB"
        lines.append(line(rows, "the faster of eager and compile", gain))
    return lines


def rivals(timings: Iterable[Timing]) -> list[str]:
    return list(dict.fromkeys(party for timing in timings for party in timing.ratios))


def baselines(result: Result) -> list[str]:
    """The parties that a table has columns for, beside the subject. The first came before it."""
    if result.arguments.is_of_any_kernel:
        return [REFERENCE, *[COMPILED] * any(COMPILED in t.medians for t in result.timings)]
    if result.arguments.is_migration:
        return [ORIGINAL]
    timed = {party for timing in result.timings for party in timing.medians}
    return [LEGACY, *([party for party in (BUILTIN, REFERENCE) if party in timed] or [BUILTIN])]


def by_device(timings: Iterable[Timing]) -> dict[Device, list[Timing]]:
    groups: dict[Device, list[Timing]] = defaultdict(list)
    for timing in timings:
        groups[timing.device].append(timing)
    return dict(groups)


def by_row(timings: Iterable[Timing]) -> dict[tuple[str, Device], list[Timing]]:
    groups: dict[tuple[str, Device], list[Timing]] = defaultdict(list)
    for timing in timings:
        groups[timing.op, timing.device].append(timing)
    return dict(groups)


def subject_of(result: Result, timings: Sequence[Timing]) -> str:
    """A heading. Merged files can hold a port of one op and a candidate for another."""
    return " or ".join(dict.fromkeys(t.subject for t in timings)) or result.arguments.subject


def is_brief(timing: Timing) -> bool:
    """It has too few rounds for an interval, so it calls no ratio faster or slower."""
    samples = timing.samples.get(timing.subject)
    return samples is not None and median_interval(samples) is None


def has_benchmarks(result: Result) -> bool:
    """As opposed to the one brief timing that parity makes of each op."""
    return any(part.arguments.command == "bench" for part in result.parts)
