"""Checks the arguments of a kernel's run, and puts them in their recorded form."""

from atenport._base.errors import UsageError
from atenport._report.model import Arguments
from atenport._report.request import settle_arguments


def settle_kernel(arguments: Arguments) -> None:
    """With only one callable, it is checked against itself."""
    settle_arguments(arguments)
    if arguments.overloads:
        raise UsageError("Only a workspace's op has overloads. A kernel's examples show its own.")
    if arguments.opinfo:
        if arguments.level == "huge":
            raise UsageError("--opinfo has no level huge.")
        if arguments.reference or arguments.candidate or arguments.examples:
            raise UsageError("--opinfo checks torch against itself, so it takes no callable.")
        return
    arguments.candidate = arguments.candidate or arguments.reference
    arguments.reference = arguments.reference or arguments.candidate
    if not arguments.candidate:
        raise UsageError("--examples needs a --candidate to call, and perhaps a --reference.")
    if len(arguments.ops) > 1:
        raise UsageError("With --reference or --examples, one --op may name the kernel's row.")
    arguments.ops = arguments.ops or [arguments.candidate.rpartition(":")[2]]
