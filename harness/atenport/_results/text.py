"""Plain wording that every renderer shares."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from atenport._cases.model import Case
from atenport._results.model import Finding, Result, Row

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """A kernel's output could otherwise steer a terminal, or break XML."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    value, unit = (seconds * 1e6, "µs") if seconds < 1e-3 else (seconds * 1e3, "ms")
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}"


def case_lines(case: Case) -> Iterator[str]:
    numbers = "".join(f", {name}={text}" for name, text in case.numbers.items())
    context = "" if case.context == "plain" else f", in the context {case.context}"
    yield f"case {case.id}: {case.overload}{numbers}{context}"
    for name, view in case.tensors.items():
        storage = case.storage(name)
        first = next(other for other, each in case.tensors.items() if each.storage == view.storage)
        extras = {
            f"offset {view.offset}": view.offset,
            f"in the storage of {first}": first != name,
            "conjugate bit": view.conj,
            "negative bit": view.neg,
            "on the CPU": storage.on_cpu,
            f"{storage.fill} values": storage.fill != "ordinary" and name != "out",
        }
        parts = [storage.dtype, f"shape {view.shape}", f"strides {view.strides}"]
        yield f"  {name}: {', '.join(parts + [text for text, holds in extras.items() if holds])}"


def headline(row: Row, finding: Finding) -> str:
    count = f" ({finding.cases} case{'s' * (finding.cases != 1)})" if finding.cases else ""
    return f"{row.op} on {row.device}: {finding.title}{count}"


def finding_lines(finding: Finding, result_file: Path | None) -> Iterator[str]:
    if finding.case:
        yield from case_lines(finding.case)
    yield from finding.detail.splitlines()
    if finding.others:
        yield "; ".join(f"{party} {what}" for party, what in finding.others.items())
    if finding.likely:
        yield f"likely fault: {finding.likely}"
    if not finding.confirmed:
        yield "A fresh worker did not repeat it: suspect a race, or damage done by an earlier call."
    if finding.case and result_file:
        yield shlex.join(["atenport", "replay", str(result_file), "--finding", finding.id])


def summary(result: Result) -> str:
    count = len(result.findings)
    cases = sum(row.cases for row in result.results)
    unit = "benchmark rows" if result.arguments.command == "bench" else "cases"
    absent = sum(row.verdict == "not-run" for row in result.results)
    rest = f" {absent} of {len(result.results)} rows were NOT RUN." if absent else ""
    if result.interrupted:
        return f"INTERRUPTED after {cases} {unit}, with {count} finding(s) so far."
    if count:
        return f"FAIL: {count} finding(s) in {cases} {unit}.{rest}"
    return f"PASS: {cases} {unit}.{rest}" if result.exit_status == 0 else f"NO VERDICT.{rest}"
