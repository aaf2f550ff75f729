"""Checking a kernel from Python."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Literal

from atenport._base.errors import UsageError

if TYPE_CHECKING:
    from atenport._report.model import Arguments

Function = Callable[..., Any]


@dataclass(frozen=True)
class Report:
    """What `check` found. It is true if the kernel passed, and prints as the command line does."""

    passed: bool
    cases: int
    findings: tuple[str, ...]
    not_run: tuple[str, ...]
    result_file: str
    coverage: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        verdict = "PASS" if self.passed else "FAIL" if self.findings else "NO VERDICT"
        skipped = (f"not checked: {reason}" for reason in self.not_run)
        return "\n".join(
            [
                f"{verdict}: {len(self.findings)} finding(s) in {self.cases} cases",
                *self.findings,
                *skipped,
                *(f"note: {note}" for note in self.notes),
                *self.coverage,
            ]
        )


def check(
    op: str | Function,
    candidate: Function | str | EllipsisType = ...,
    *,
    examples: Any = None,
    device: Literal["cpu", "cuda"] | None = None,
    dtypes: Any = (),
    strict: bool = False,
    where: Function | str | None = None,
    overloads: Iterable[str] = (),
    forms: Iterable[str] = (),
    time_limit: float | None = None,
    timeout: float | None = None,
    level: Literal["default", "full", "huge"] = "default",
    seed: int = 0,
    workspace: str | os.PathLike[str] | None = None,
) -> Report:
    """Checks a kernel as `atenport parity` does, in other processes.

    `op` is the reference: a callable, "FILE.py:NAME" or "torch:NAME". With no `candidate` it is
    checked against itself. A bare name is a workspace's op, whose port is the default candidate.

    `examples` is a list of valid calls: tuples of arguments, or `atenport.example(...)`. `dtypes`
    adds to their dtypes, or narrows a workspace op's. `where` takes a call's arguments, and says
    whether to try it. `strict` makes a finding of every refusal.
    """
    from atenport._base.files import new_result_file, write_json
    from atenport._kernels.run import run_kernel
    from atenport._ports.parity import run_parity
    from atenport._report.coverage import coverage_lines
    from atenport._report.model import Arguments
    from atenport._report.progress import progress
    from atenport._report.text import finding_lines, headline, narrowed

    if device not in (None, "cpu", "cuda") or level not in ("default", "full", "huge"):
        raise UsageError("device is 'cpu' or 'cuda', and level is 'default', 'full' or 'huge'.")
    arguments = Arguments(
        workspace=None if workspace is None else os.fspath(workspace),
        devices=[device] if device else [],
        dtypes=_listed(dtypes),
        strict=strict,
        where=None if where is None else _address("`where`", where),
        overloads=_listed(overloads),
        forms=_listed(forms),
        time_limit=time_limit,
        level=level,
        seed=seed,
    )
    _name_the_callables(arguments, op, candidate, examples)
    arguments.timeout = timeout or arguments.usual_timeout
    with progress(logs=False) as show:
        run = run_kernel if arguments.is_of_any_kernel else run_parity
        result = run(arguments, show, timed=False)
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
        for why in dict.fromkeys((row.reason, *row.not_run, *row.not_covered))
        if why
    )
    return Report(
        result.exit_status == 0,
        sum(row.cases for row in rows),
        tuple(findings),
        tuple(not_run),
        str(path),
        (
            *(f"{label}: {line}." for label, line in coverage_lines(result)),
            *[narrowed(arguments)] * bool(arguments.narrowing),
        ),
        tuple(f"{row.device}: {note}" for row in rows for note in row.notes),
    )


def _listed(given: Any) -> list[str]:
    given = () if given is None else given
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    return [str(each) for each in ([given] if is_one else given)]


def _name_the_callables(arguments: "Arguments", op: Any, candidate: Any, examples: Any) -> None:
    if isinstance(candidate, str) and ":" not in candidate and not isinstance(op, str):
        raise UsageError("The op's name comes first: check('NAME', kernel).")
    if candidate is not ...:
        arguments.candidate = _address("The candidate", candidate)
    if isinstance(op, str) and ":" not in op:
        if examples is not None:
            raise UsageError(f"Examples need a reference, such as 'torch:{op}' or a function.")
        arguments.ops = [op]
        return
    arguments.reference = arguments.candidate if op is candidate else _address("The reference", op)
    kernel = op if candidate is ... else candidate
    if not isinstance(kernel, str):
        from atenport._kernels.addresses import name_of

        arguments.ops = [name_of(kernel)]
    if isinstance(examples, str):
        arguments.examples = examples
    elif examples is not None:
        from atenport._kernels.storing import as_examples, store_all

        arguments.stored_examples = store_all(as_examples(examples), op, kernel)


def _address(role: str, given: Any) -> str:
    # None is what a failed optional import leaves, so it must not stand for the port.
    if isinstance(given, str):
        return given
    if not callable(given):
        raise UsageError(f"{role} is a callable or 'FILE.py:NAME', not {given!r}.")
    from atenport._kernels.addresses import address_of
    from atenport._ports.libraries import loading_lines
    from atenport._ports.load import _owners

    namespace, _, name = str(given).partition(".")
    op = name.partition(".")[0].removesuffix("_")
    if namespace.partition("_")[0] == "atenport" and op in _owners:  # A workspace's, in torch.ops.
        return address_of(given, [loading_lines(str(_owners[op].parents[1]), op)])
    return address_of(given)
