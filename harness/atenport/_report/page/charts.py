"""The geometry of the timing charts. Lengths are percentages of a chart's width."""

import math
from dataclasses import dataclass

from atenport._base.names import BUILTIN, COMPILED, LEGACY, LIMIT, ORIGINAL, REFERENCE
from atenport._engine.results import Timing
from atenport._engine.statistics import median_interval
from atenport._report.speed import Gain

_ROOM = 1.25  # An outlier's interval is cut off here, or it would flatten every bar.
GAIN_TICKS = (0.5, 1, 2, 4, 8, 16)
_GAIN_AXIS = (0.35, 23)


@dataclass(frozen=True)
class Whisker:
    """Its ends may lie beyond the chart's."""

    start: float
    end: float


@dataclass(frozen=True)
class Bar:
    party: str
    role: str  # The party, or "subject".
    median: float
    interval: tuple[float, float]
    length: float
    whisker: Whisker


def bars(timing: Timing) -> list[Bar]:
    order = dict.fromkeys([LEGACY, ORIGINAL, REFERENCE, timing.subject, BUILTIN, COMPILED, LIMIT])
    medians = {party: timing.medians[party] for party in order if party in timing.medians}
    if not medians:
        return []
    intervals = {party: _interval(timing, party) for party in medians}
    longest = max(medians.values())
    scale = min(max(longest, *(high for _, high in intervals.values())), _ROOM * longest)

    def length(seconds: float) -> float:
        return round(100 * seconds / scale, 1)

    return [
        Bar(
            party,
            "subject" if party == timing.subject else party,
            medians[party],
            (low, high),
            length(medians[party]),
            Whisker(length(low), length(high)),
        )
        for party, (low, high) in intervals.items()
    ]


def _interval(timing: Timing, party: str) -> tuple[float, float]:
    samples = timing.samples.get(party) or [timing.medians[party]]
    return median_interval(samples) or (min(samples), max(samples))


def slower_rows(timings: list[Timing]) -> int:
    return sum(any(ratio.verdict == "slower" for ratio in t.ratios.values()) for t in timings)


def gain_position(ratio: float) -> float:
    """On a logarithmic axis that all ops share."""
    low, high = _GAIN_AXIS
    return round(100 * math.log(ratio / low, high / low), 1)


def gain_whisker(gain: Gain) -> Whisker:
    return Whisker(gain_position(gain.lowest), gain_position(gain.highest))
