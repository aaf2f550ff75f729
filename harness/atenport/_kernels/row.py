"""Checks one kernel on one device, example by example."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

from atenport._base.errors import UsageError
from atenport._base.names import Progress
from atenport._engine import coverage
from atenport._engine.cases.model import Case
from atenport._engine.results import Finding
from atenport._kernels.door import KernelDoor
from atenport._kernels.examples import stored_example
from atenport._kernels.plan import CasePlan, Depth
from atenport._kernels.tester import Enough, Tester
from atenport._report.model import Arguments

_FLOATS = ("float16", "bfloat16", "float32", "float64")
_ENOUGH_FINDINGS = 3  # Further ones mostly have the same causes, and each takes time to shrink.


def usable(door: KernelDoor, name: str) -> bool:
    """Whether the reference serves this example. Only OpInfo's may be dropped."""
    seen = door.learn(name)
    if seen.outcome == "returns" or door.has_samples:
        return seen.outcome == "returns"
    number = door.pair.examples.index(name) + 1 if name in door.pair.examples else 1
    who = "The kernel" if door.pair.is_self_check else "The reference"
    cause = f"raises {seen.message}" if seen.outcome == "raises" else seen.problems[0].detail
    call = stored_example(name).listed(door.given(name))
    raise UsageError(f"{who} fails on example {number}, ({call[:200]}): it {cause}")


def _other_forms(door: KernelDoor) -> list[str]:
    return ["in-place"] * bool(door.offer.in_place) + ["out"] * door.offer.has_out


def require_forms(door: KernelDoor, asked: Sequence[str]) -> None:
    if asked and {"functional", *_other_forms(door)}.isdisjoint(asked):
        raise UsageError(
            f"The kernel has no {' or '.join(asked)} form. Its signature must have `out`, "
            "or NAME_ must stand beside it."
        )


def wanted_coverage(door: KernelDoor, examples: list[str], asked: list[str]) -> coverage.Coverage:
    shown = {dtype for name in examples for dtype in stored_example(name).given.dtypes}
    dtypes = [*_FLOATS * bool(shown & set(_FLOATS)), *sorted(shown), *asked]
    forms = _other_forms(door)
    checks = [coverage.GRADIENTS, *[coverage.FAKE_KERNELS] * door.offer.has_fake]
    return coverage.Coverage(
        dtypes=dict.fromkeys(dtypes, False),
        forms=dict.fromkeys(["functional", *forms] if forms else [], False),
        layouts=dict.fromkeys(coverage.LAYOUTS, False),
        checks=dict.fromkeys(checks, False),
    )


def check_examples(
    tester: Tester,
    examples: list[str],
    arguments: Arguments,
    progress: Progress,
    is_huge: bool = False,
    is_short: bool = False,
) -> None:
    row, has_samples = tester.row, tester.door.has_samples
    dtypes = [] if has_samples else arguments.dtypes  # OpInfo gives samples of each.
    earlier = len(row.findings)  # Of the op's other overloads.

    def own_findings() -> list[Finding]:
        return [each for each in row.findings[earlier:] if each.party == tester.door.subject]

    try:
        depths = _depths(tester, examples, arguments.opinfo)
        plans = [
            CasePlan(tester, *each, is_huge).steps(dtypes, is_short) for each in depths.items()
        ]
        # So every example's likeliest faults come first.
        for turn in itertools.zip_longest(*plans):
            for number, (step, depth) in enumerate(zip(turn, depths.values(), strict=True), 1):
                if step and len(own_findings()) >= _ENOUGH_FINDINGS:
                    raise Enough("once there were several findings to mend")
                if step and tester.is_late and own_findings():
                    raise Enough("once there was a finding to mend, for lack of time")
                if step and depth != "glance":
                    which = f"example {number}, " * (len(plans) > 1)
                    progress("Checking", step.number, step.total, f"{row.op}: {which}{step.name}")
                if step:
                    step.take()
    except Enough as when:
        tester.leave_out(f"the cases that were left {when}")
    for finding in own_findings():
        _explain(finding, tester)


def _explain(finding: Finding, tester: Tester) -> None:
    """Adds what only a comparison with the examples shows."""
    is_gross = finding.element and not finding.element.is_slight
    is_first = finding is tester.row.findings[0]
    if finding.symptom == "refuses" and finding.case and tester.door.is_given(finding.case):
        finding.detail, finding.likely = f"On an example it raises {finding.detail}", ""
    elif is_gross and is_first and not finding.traits and tester.has_passed_an_example:
        finding.likely = "size: a dropped tail, or a formula that fits only the example's sizes"


def _depths(tester: Tester, examples: list[str], is_sweep: bool) -> dict[str, Depth]:
    """A user's examples get every case. OpInfo's are many and alike, so only the richest do."""
    if not tester.door.has_samples:
        return dict.fromkeys(examples, "whole")
    depths: dict[str, Depth] = {}
    by_dtype: dict[str, list[Case]] = defaultdict(list)
    for case in map(tester.door.given, examples):
        if all(view.numel for view in case.tensors.values()) and tester.serves(case):
            by_dtype[stored_example(case.recording).dtype].append(case)
    for cases in by_dtype.values():
        depths[max(cases, key=_variety).recording] = "brief" if is_sweep else "whole"
        for richness in (_rank,) if is_sweep else (_rank, _argument_count):
            depths.setdefault(max(cases, key=richness).recording, "brief")
    return depths | {name: "glance" for name in examples if name not in depths}


def _variety(case: Case) -> tuple[int, ...]:
    """Dims of different sizes show best which of them belong together."""
    sizes = {size for view in case.tensors.values() for size, _ in view.dims}
    return len(sizes), len(case.tensors), case.numel


def _rank(case: Case) -> tuple[int, ...]:
    return (max((len(view.dims) for view in case.tensors.values()), default=0),)


def _argument_count(case: Case) -> tuple[int, ...]:
    return len(stored_example(case.recording).outline.arguments), *_variety(case)
