"""Medians with intervals that assume nothing about the noise, and the verdicts drawn from them."""

import math
import statistics
from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct

_RISK = 0.01  # The chance that an interval misses the true median.
_MARGIN = 1.02  # A smaller difference is not called one.
_SAME_WITHIN = 1.05


class Ratio(Struct):
    """How many times faster the subject is, with its interval."""

    value: Annotated[float, Meta(gt=0)]
    low: float
    high: float
    verdict: Literal["faster", "slower", "same", "unclear"]


def median_interval(samples: Sequence[float]) -> tuple[float, float] | None:
    """By the sign test. None if the samples are too few for any interval."""
    ordered, count = sorted(samples), len(samples)
    outside = 0
    while 2 * sum(math.comb(count, k) for k in range(outside + 1)) / 2**count <= _RISK:
        outside += 1
    return (ordered[outside - 1], ordered[-outside]) if outside else None


def paired_ratio(subject: Sequence[float], other: Sequence[float]) -> Ratio:
    """Pairs the samples by round, so that drift in the machine's speed cancels."""
    ratios = [theirs / ours for ours, theirs in zip(subject, other, strict=True)]
    interval = median_interval(ratios)
    low, high = interval or (min(ratios), max(ratios))
    ratio = Ratio(statistics.median(ratios), low, high, "unclear")
    if interval and low > _MARGIN:
        ratio.verdict = "faster"
    elif interval and high < 1 / _MARGIN:
        ratio.verdict = "slower"
    elif interval and low >= 1 / _SAME_WITHIN and high <= _SAME_WITHIN:
        ratio.verdict = "same"
    return ratio
