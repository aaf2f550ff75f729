"""Stands between a plan and the checker: it drops invalid and repeated cases, keeps to a shard and
a time limit, and tells the plan how each case went."""

import math
import time
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec.structs import replace

from atenport._engine.cases.model import Case, Shape
from atenport._engine.checker import Checker
from atenport._engine.door import Judgement
from atenport._kernels.door import KernelDoor
from atenport._kernels.examples import stored_example
from atenport._report.model import Arguments

Ending = Literal["passed", "failed", "refused", "unjudged", "invalid"]

_SECONDS_FOR_A_DTYPE = 40
_GRACE_SECONDS = 4  # With these, the start and a last compile, a run stays within a minute.
_NOT_TUNED = "the config that the autotuner would choose, for lack of time; level full tries it"


def _pace(door: KernelDoor, arguments: Arguments) -> float:
    is_quick = arguments.level == "default" and arguments.time_limit is None
    if door.device != "cuda" or arguments.sanitize or not is_quick:
        return math.inf
    shown = (stored_example(name).dtype for name in door.pair.examples)
    return _SECONDS_FOR_A_DTYPE * len({*shown, *arguments.dtypes})


class Enough(Exception):
    """Ends a kernel's cases early. Its text says when."""


class Tester:
    def __init__(
        self, door: KernelDoor, checker: Checker, arguments: Arguments, shares: bool
    ) -> None:
        """If it `shares`, other shards check some of this kernel's cases."""
        self.door, self.checker, self.row, self.seed = door, checker, checker.row, arguments.seed
        self.random_seconds = arguments.budget * (arguments.level == "full")
        self._recorded_draws = arguments.random_cases
        self._shard = (arguments.shards[0] - 1, arguments.shard_count) if shares else (0, 1)
        self._time_limit = math.inf if arguments.time_limit is None else arguments.time_limit
        self._deadline = time.monotonic() + self._time_limit
        pace = _pace(door, arguments)
        self._late_at = checker.late_at = time.monotonic() + pace
        self.is_hurried = min(pace, self._time_limit) < math.inf
        if self.is_hurried and arguments.command != "bench":
            door.compiles_until = min(self._late_at + _GRACE_SECONDS, self._deadline)
        self._forms, self._endings = arguments.forms, dict[str, Ending]()
        self._seconds: dict[str, float] = {}
        self.has_passed_an_example = self.has_told_right_from_wrong = False

    @property
    def is_late(self) -> bool:
        """Then all but a few short sizes are left out."""
        return time.monotonic() > self._late_at

    def accepts(self, case: Case) -> bool:
        """Whether the reference serves it."""
        if self.row.cases and time.monotonic() > self._deadline:
            raise Enough(f"after {self._time_limit:g} s")
        return self.door.sight(case) is not None

    def serves(self, case: Case) -> bool:
        """Whether the kernel does too, rightly or not. This counts as no case."""
        return self.accepts(case) and self.try_out(case) != "refused"

    def output_shapes(self, case: Case) -> dict[str, Shape]:
        sight = self.door.sight(case)
        shapes = {name: shape for name, (shape, _) in sight.results.items()} if sight else {}
        return shapes | {
            name: case.tensors[name].shape for name in self.door.measured(case).written
        }

    def try_out(self, case: Case) -> Ending:
        return self._ending(case, self.door.attempt(case, self.checker.timeout))

    def check(self, kind: str, case: Case, decides: bool = False) -> Ending:
        """Another shard's case is taken to pass, unless it `decides` which cases follow."""
        key, (index, count) = replace(case, kind="").id, self._shard
        if key not in self._endings:
            start = time.monotonic()
            case, is_ours = replace(case, kind=kind), int(key, 16) % count == index
            seen = self.door.measured(case).seen
            # The user hears of what their predicate left out, and of a kernel's own crashes.
            is_telling = not seen.ran or (seen.outcome == "dies" and self.door.pair.is_self_check)
            is_ours &= case.overload in (self._forms or [case.overload])
            if not (self.accepts(case) or is_telling):
                ending: Ending = "invalid"
            elif is_ours:
                ending = self._ending(case, self.checker.check(case))
                is_trivial = any(each.fill == "zero" for each in case.storages) or any(
                    not view.numel for view in case.tensors.values()
                )
                self.has_told_right_from_wrong |= ending == "passed" and not is_trivial
            else:
                ending = self.try_out(case) if decides else "passed"
            self._endings[key], self._seconds[key] = ending, time.monotonic() - start
        return self._endings[key]

    def passes_when_tuned(self, given: Case) -> bool:
        """Tuning compiles every config, so it waits until the other kinds have had their turn."""
        if not self.door.has_tuner:
            return True
        case = replace(given, poison=1)  # Or it would count as checked.
        is_new = replace(case, kind="").id not in self._endings
        is_too_late = is_new and time.monotonic() > min(self._late_at, self._deadline)
        ending = "unjudged" if is_too_late else self.check("tuned", case, decides=True)
        if ending == "unjudged":
            self.leave_out(_NOT_TUNED)
        return ending == "passed"

    def seconds_of(self, case: Case) -> float:
        """What it took when it was checked, with any compile."""
        return self._seconds[replace(case, kind="").id]

    def check_all(self, kind: str, cases: Iterable[Case]) -> None:
        for case in cases:
            self.check(kind, case)

    def random_turns(self) -> Iterator[None]:
        """As many as fit in the budget, or as the run that is being reproduced had."""
        row, deadline = self.row, time.monotonic() + self.random_seconds
        count = self._recorded_draws.get(f"{row.op} {row.device} {len(row.draws)}")
        row.draws.append(0)
        while time.monotonic() < deadline if count is None else row.draws[-1] < count:
            row.draws[-1] += 1
            yield

    def _ending(self, case: Case, judgement: Judgement) -> Ending:
        if self.door.has_refused(case):
            return "refused"
        subject = self.door.subject
        seen = judgement.seen[subject]
        if any(each.party == subject for each in judgement.failures) or seen.outcome == "not-run":
            return "failed"
        return "passed" if seen.ran else "unjudged"

    def note(self, text: str) -> None:
        self.row.notes.setdefault(text, 1)

    def leave_out(self, what: str) -> None:
        self.row.not_covered.setdefault(what, 1)
