"""Checks a run's arguments, and puts them in their recorded form. This needs no torch."""

import math
from pathlib import Path

import msgspec

from atenport._base import dtypes as _dtypes
from atenport._base.errors import UsageError
from atenport._ports.manifest.model import Op
from atenport._ports.manifest.workspace import Workspace
from atenport._report.model import Arguments


def select_ops(arguments: Arguments) -> tuple[Workspace, list[Op]]:
    """Also makes the paths in `arguments` absolute."""
    workspace = Workspace(arguments.workspace)
    arguments.workspace = arguments.workspace and str(workspace.root)
    arguments.devices = list(dict.fromkeys(arguments.devices))
    try:
        arguments.dtypes = list(dict.fromkeys(map(_dtypes.canonical, arguments.dtypes)))
    except ValueError as error:
        raise UsageError(f"--dtype: {error}.") from None
    for name in ("budget", "timeout", "seconds"):
        if math.isnan(getattr(arguments, name)):
            raise UsageError(f"--{name} must be a number of seconds.")
    if arguments.sanitize and "cpu" in arguments.devices:
        raise UsageError("--sanitize runs the CUDA cases, so it cannot go with --device cpu.")
    if arguments.candidate is not None:
        _settle_candidate(arguments, arguments.candidate, workspace)
    try:
        msgspec.json.encode(arguments)
    except UnicodeEncodeError as error:
        raise UsageError(f"{error.object} is not UTF-8, so no result file can name it.") from None
    ops = workspace.select(arguments.ops or None)
    for op in ops:
        if not arguments.candidate:
            op.require_implementation(arguments.implementation)
    return workspace, ops


def _settle_candidate(arguments: Arguments, candidate: str, workspace: Workspace) -> None:
    source, _, name = candidate.rpartition(":")
    if not source or not all(part.isidentifier() for part in name.split(".")):
        raise UsageError(f"--candidate is FILE.py:NAME or MODULE:NAME, not {candidate!r}.")
    if source.endswith(".py"):
        path = Path(source).expanduser().absolute()
        if not path.is_file():
            raise UsageError(f"--candidate: there is no file {path}.")
        arguments.candidate = f"{path.parent.resolve() / path.name}:{name}"
    if not arguments.ops and (last := name.rpartition(".")[2]) in workspace.ops:
        arguments.ops = [last]
    if len(set(arguments.ops)) != 1:
        raise UsageError("--candidate needs exactly one --op, to say which op it implements.")
