"""Compares a benchmark run with an earlier one."""

from atenport._base.errors import UsageError
from atenport._base.names import BUILTIN
from atenport._engine.results import Timing
from atenport._engine.statistics import median_interval
from atenport._report.model import Result

# Two runs differ by more than the rounds of one do, so the intervals must be this far apart.
_MARGIN = 1.05


def require_same_hardware(old: Result, new: Result) -> None:
    devices = {row.device for row in new.results if not row.reason}
    fields = [
        *(["cpu", "cpu_capability", "threads"] if "cpu" in devices else []),
        *(["gpus"] if "cuda" in devices else []),
    ]
    for field in fields:
        before, now = getattr(old.environment, field), getattr(new.environment, field)
        if before != now:
            raise UsageError(
                f"The earlier run is from other hardware: {field} was {before} and is {now}. "
                "Pass --any-hardware to compare all the same."
            )


def regressions(old: Result, new: Result) -> tuple[int, list[str]]:
    """How many rows the runs share, and a line for each that got slower beyond the noise."""
    earlier = {(t.label, tuple(t.shape)): t for t in old.timings if t.subject in t.samples}
    pairs = [
        (earlier[key], timing)
        for timing in new.timings
        if timing.subject in timing.samples
        and (key := (timing.label, tuple(timing.shape))) in earlier
    ]
    return len(pairs), [
        f"{now.label}: "
        f"{now.medians[now.subject] / before.medians[before.subject]:.2f} times as long as before"
        for before, now in pairs
        if _is_slower(before, now)
    ]


def _is_slower(before: Timing, now: Timing) -> bool:
    was, is_now = (median_interval(timing.samples[timing.subject]) for timing in (before, now))
    if not was or not is_now or is_now[0] <= was[1] * _MARGIN:
        return False
    # If the built-in slowed down just as much, it is the machine that changed.
    if BUILTIN in before.medians and BUILTIN in now.medians:
        drift = max(now.medians[BUILTIN] / before.medians[BUILTIN], 1)
        return is_now[0] > was[1] * _MARGIN * drift
    return True
