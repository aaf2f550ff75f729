"""Checking a kernel from Python."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, Literal

from atenport._base.errors import UsageError


@dataclass(frozen=True)
class Report:
    """What `check` found. It is true if the kernel passed, and prints as the command line does."""

    passed: bool
    cases: int
    findings: tuple[str, ...]
    not_run: tuple[str, ...]
    result_file: str
    coverage: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        verdict = "PASS" if self.passed else "FAIL" if self.findings else "NO VERDICT"
        skipped = (f"not run: {reason}" for reason in self.not_run)
        return "\n".join(
            [
                f"{verdict}: {len(self.findings)} finding(s) in {self.cases} cases",
                *self.findings,
                *skipped,
                *self.coverage,
            ]
        )


def check(
    op: str,
    candidate: Callable[..., Any] | str | EllipsisType = ...,
    *,
    device: Literal["cpu", "cuda"] | None = None,
    dtypes: Any = (),
    level: Literal["default", "full", "huge"] = "default",
    seed: int = 0,
    workspace: str | os.PathLike[str] | None = None,
) -> Report:
    """Checks `candidate`, or the workspace's port, as `atenport parity` does, in other processes.

    `candidate` is a callable or "FILE.py:NAME". `dtypes` is a name or a torch dtype, or several.
    """
    from atenport._base.files import new_result_file, write_json
    from atenport._ports.parity import run_parity
    from atenport._report.coverage import coverage_lines
    from atenport._report.model import Arguments
    from atenport._report.text import finding_lines, headline

    if not isinstance(op, str):
        raise UsageError("The op's name comes first: check('NAME', kernel).")
    if device not in (None, "cpu", "cuda") or level not in ("default", "full", "huge"):
        raise UsageError("device is 'cpu' or 'cuda', and level is 'default', 'full' or 'huge'.")
    # None is what a failed optional import leaves, so it must not stand for the port.
    if not (candidate is ... or isinstance(candidate, str) or callable(candidate)):
        raise UsageError(f"The candidate is a callable or 'FILE.py:NAME', not {candidate!r}.")
    if callable(candidate):
        from atenport._ports.addresses import address_of

        candidate = address_of(candidate)
    is_one_dtype = isinstance(dtypes, str) or not isinstance(dtypes, Iterable)
    arguments = Arguments(
        workspace=None if workspace is None else os.fspath(workspace),
        ops=[op],
        devices=[device] if device else [],
        dtypes=[str(dtype) for dtype in ([dtypes] if is_one_dtype else dtypes)],
        candidate=None if candidate is ... else candidate,
        level=level,
        seed=seed,
    )
    result = run_parity(arguments, timed=False)
    path = new_result_file()
    write_json(path, result)
    if result.interrupted:
        raise KeyboardInterrupt
    rows = result.results
    findings = (
        "\n  ".join([headline(row, f), *finding_lines(f, path)])
        for row in rows
        for f in row.findings
    )
    not_run = (
        f"{row.device}: {why}"
        for row in rows
        for why in (row.reason, *row.not_run, *row.not_covered)
        if why
    )
    return Report(
        result.exit_status == 0,
        sum(row.cases for row in rows),
        tuple(findings),
        tuple(not_run),
        str(path),
        tuple(f"{label}: {line}." for label, line in coverage_lines(result)),
    )
