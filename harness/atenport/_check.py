"""Checking a kernel from Python."""

import hashlib
import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from atenport._errors import UsageError


@dataclass(frozen=True)
class Report:
    """What `check` found. It is true if the kernel passed, and prints as the command line does."""

    passed: bool
    cases: int
    findings: tuple[str, ...]
    not_run: tuple[str, ...]
    result_file: str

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
            ]
        )


def check(
    op: str,
    candidate: Callable[..., Any] | str | None = None,
    *,
    device: Literal["cpu", "cuda"] | None = None,
    dtypes: Iterable[Any] = (),
    level: Literal["default", "full", "huge"] = "default",
    seed: int = 0,
    workspace: str | os.PathLike[str] | None = None,
) -> Report:
    """Checks `candidate`, or the workspace's port, as `atenport parity` does, in other processes.

    `candidate` is a callable or "FILE.py:NAME". `dtypes` holds names or torch dtypes.
    """
    from atenport._files import new_result_file, write_json
    from atenport._parity.run import run_parity
    from atenport._results.model import Arguments
    from atenport._results.text import finding_lines, headline

    if not isinstance(op, str):
        raise UsageError("The op's name comes first: check('NAME', kernel).")
    if device not in (None, "cpu", "cuda") or level not in ("default", "full", "huge"):
        raise UsageError("device is 'cpu' or 'cuda', and level is 'default', 'full' or 'huge'.")
    arguments = Arguments(
        workspace=None if workspace is None else os.fspath(workspace),
        ops=[op],
        devices=[device] if device else [],
        dtypes=[dtypes] if isinstance(dtypes, str) else [str(dtype) for dtype in dtypes],
        candidate=candidate
        if candidate is None or isinstance(candidate, str)
        else _address_of(candidate),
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
    not_run = (f"{row.device}: {why}" for row in rows for why in (row.reason, *row.not_run) if why)
    return Report(
        result.exit_status == 0,
        sum(row.cases for row in rows),
        tuple(findings),
        tuple(not_run),
        str(path),
    )


def _address_of(function: Callable[..., Any]) -> str:
    """A FILE.py:NAME by which a worker, or a later replay, gets the callable."""
    import cloudpickle
    import torch

    from atenport._files import cache_folder, write_atomically

    lines = [
        f"import sys, pickle, torch\nsys.path[:0] = {[os.path.abspath(path) for path in sys.path]!r}"
    ]
    lines += [f"torch.ops.load_library({path!r})" for path in sorted(torch.ops.loaded_libraries)]
    definition = torch._library.custom_ops._maybe_get_opdef(
        str(function).replace(".", "::", 1).partition(".")[0]
    )
    if isinstance(function, torch._ops.OpOverloadPacket | torch._ops.OpOverload):
        if str(function).startswith("atenport"):
            lines.append(f"import atenport\natenport.load(ops=[{str(function).split('.')[1]!r}])")
        elif definition:
            lines.append(f"import {definition._init_fn.__module__}")
        lines.append(f"kernel = torch.ops.{function}")
        if isinstance(function, torch._ops.OpOverloadPacket):
            lines.append(
                f"kernel_ = getattr(torch.ops.{str(function).split('.')[0]}, '{function.__name__}_', None)"
            )
    else:
        origin = getattr(function, "_init_fn", function)  # A torch.library.custom_op has one.
        name, module = (
            getattr(origin, "__name__", ""),
            sys.modules.get(getattr(origin, "__module__", None) or ""),
        )
        is_global = module is not None and getattr(module, name, None) is function
        if is_global and module and module.__name__ != "__main__":
            lines.append(f"import importlib\nmodule = importlib.import_module({module.__name__!r})")
            lines.append(f"kernel, kernel_ = module.{name}, getattr(module, '{name}_', None)")
        else:
            try:
                pickled = cloudpickle.dumps(
                    (function, getattr(module, f"{name}_", None) if is_global else None)
                )
            except Exception as error:
                raise UsageError(
                    f"Cannot send {function!r} to a worker ({error}). Pass it as 'FILE.py:NAME'."
                ) from None
            lines.append(f"kernel, kernel_ = pickle.loads({pickled!r})")
    source = "\n".join(lines).encode()
    path = cache_folder("candidates") / f"candidate_{hashlib.sha256(source).hexdigest()[:16]}.py"
    write_atomically(path, source)
    return f"{path}:kernel"
