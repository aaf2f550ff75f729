"""Checks a run's arguments, and puts them in their recorded form. This needs no torch."""

from atenport._base.errors import UsageError
from atenport._ports.manifest.model import Op
from atenport._ports.manifest.workspace import Workspace
from atenport._report.model import Arguments
from atenport._report.request import settle_arguments


def select_ops(arguments: Arguments) -> tuple[Workspace, list[Op]]:
    """Also makes the paths in `arguments` absolute."""
    workspace = Workspace(arguments.workspace)
    arguments.workspace = arguments.workspace and str(workspace.root)
    settle_arguments(arguments)
    if arguments.candidate is not None:
        _name_its_op(arguments, arguments.candidate, workspace)
    ops = workspace.select(arguments.ops or None)
    if arguments.strict and all(op.family.has_spec for op in ops):
        raise UsageError(
            "--strict is for a kernel with examples. An op with a spec is always strict."
        )
    for op in ops:
        if not arguments.candidate:
            op.require_implementation(arguments.implementation)
    known = list(dict.fromkeys(name for op in ops for name in op.schemas))
    for name in (name for name in arguments.overloads if name not in known):
        raise UsageError(f"There is no overload {name!r}. There are: {', '.join(known)}.")
    return workspace, ops


def _name_its_op(arguments: Arguments, candidate: str, workspace: Workspace) -> None:
    last = candidate.rpartition(":")[2].rpartition(".")[2]
    if not arguments.ops and last in workspace.ops:
        arguments.ops = [last]
    if len(set(arguments.ops)) != 1:
        raise UsageError(
            "--candidate needs exactly one --op, to say which op it implements, "
            "or else a --reference or --examples. "
            "For a function that torch has, add --reference torch:NAME."
        )
