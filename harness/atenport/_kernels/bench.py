"""Times a kernel against its reference: on each example, on a large call, and with backward."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from atenport._base.dtypes import ITEM_SIZES
from atenport._base.names import COMPILED, REFERENCE, Progress
from atenport._engine.cases.model import Case, Gradients
from atenport._engine.results import MIN_ROUNDS, Timing, size_of
from atenport._engine.workers.protocol import Time
from atenport._kernels.examples import stored_example
from atenport._kernels.plan import CasePlan
from atenport._kernels.tester import Tester
from atenport._report.model import Arguments

_LARGE = {"cpu": 1 << 22, "cuda": 1 << 25}


def brief_timing(tester: Tester, examples: list[str], grows: bool = False) -> Iterator[Timing]:
    """Of the largest example that the kernel serves. If it `grows`, that is made large."""
    door = tester.door
    for case in sorted(map(door.given, examples), key=lambda case: -case.numel):
        if door.sight(case) and not door.has_refused(case):
            if not tester.passes_when_tuned(case):  # Any other config's time would be unfair.
                return
            if grows and size_of(case.numel) != "large":
                sizes = CasePlan(tester, case.recording, "whole").sizes
                case = sizes.with_a_larger_batch(case, _LARGE[door.device]) or case
            parties = door.subject, *door.rivals_in(case), REFERENCE
            yield _timing(tester, "example", Time(case, parties, 0.1, 3))
            return


def benchmarks(
    tester: Tester, examples: list[str], arguments: Arguments, progress: Progress
) -> Iterator[Timing]:
    """Only a call that is checked and right gets timed."""
    door, counted = tester.door, tester.row.cases
    rivals = [REFERENCE] * (not door.pair.is_self_check) + [COMPILED] * arguments.with_compile
    rows = [
        (name, case)
        for name, case in _rows(tester, examples, arguments.dtypes)
        if not arguments.rows or {name, "functional", size_of(case.numel)} & set(arguments.rows)
    ]
    for done, (name, case) in enumerate(rows):
        progress("Timing", done, len(rows), f"{tester.row.op}: {name}")
        ending = tester.check("benchmark", case)
        counted += ending in ("passed", "failed")
        if ending == "passed":
            parties = door.subject, *door.rivals_in(case), *rivals
            request = Time(case, parties, arguments.seconds, MIN_ROUNDS)
            yield (timing := _timing(tester, name, request))
            if problem := timing.problems.get(door.subject):
                tester.row.miss(f"the benchmark {name}: the kernel {problem}")
    tester.row.cases = counted  # The calls that found the sizes are no rows.
    if not rows:
        tester.leave_out("no benchmark row matches --row. Run without it to see their names")
    progress("Timing", len(rows), len(rows), "")


def _rows(tester: Tester, examples: list[str], dtypes: list[str]) -> Iterator[tuple[str, Case]]:
    door = tester.door
    if door.has_samples:  # The largest of each dtype.
        served = sorted(filter(tester.serves, map(door.given, examples)), key=lambda c: c.numel)
        examples = list({stored_example(c.recording).dtype: c.recording for c in served}.values())
        dtypes = []
    for number, example in enumerate(examples, 1):
        plan, name = CasePlan(tester, example, "whole"), f"example {number}"
        calls = {name: plan.given}
        if size_of(plan.given.numel) != "large" and (
            large := plan.sizes.with_a_larger_batch(plan.given, _LARGE[door.device])
        ):
            calls[f"{name}, grown"] = large
        for label, call in calls.items():
            for case in plan.in_each(call, dtypes):
                yield label, case
                # A large backward takes long to judge, so the example's shows if there is any.
                may_have_one = call is plan.given or door.differentiates
                if may_have_one and (names := plan.differentiable(case)):
                    with_backward = replace(case, backward=Gradients(names))
                    if not door.differentiates:
                        tester.try_out(with_backward)
                    yield f"{label}, with backward", with_backward


def _timing(tester: Tester, name: str, request: Time) -> Timing:
    door, case = tester.door, request.case
    sight = door.sight(case)
    assert sight
    written = door.measured(case).written
    timed = door.session.time(replace(request, written=written))
    views = case.tensors.values()
    moved = [(view.shape, case.storage(name).dtype) for name, view in case.tensors.items()]
    moved += sight.results.values()
    timing = Timing(
        op=tester.row.op,
        device=door.device,
        name=name,
        form="functional",
        dtype=stored_example(case.recording).dtype_in(case),
        size=size_of(case.numel),
        shape=list(max(views, key=lambda view: view.numel).shape) if views else [],
        # Backward reads about as much again, and writes a gradient for each input.
        bytes=sum(math.prod(shape) * ITEM_SIZES[dtype] for shape, dtype in moved)
        * (3 if case.backward else 1),
        subject=door.subject,
    )
    timing.fill(timed.samples, timed.host_seconds, timed.problems)
    return timing
