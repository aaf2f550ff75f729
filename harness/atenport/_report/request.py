"""Checks the arguments that every door takes, and puts them in their recorded form."""

import math
from pathlib import Path
from typing import get_args

import msgspec

from atenport._base import dtypes
from atenport._base.errors import UsageError
from atenport._base.names import Form
from atenport._report.model import Arguments


def settle_arguments(arguments: Arguments) -> None:
    arguments.devices = list(dict.fromkeys(arguments.devices))
    try:
        arguments.dtypes = list(dict.fromkeys(map(dtypes.canonical, arguments.dtypes)))
    except ValueError as error:
        raise UsageError(f"There is an {error}.") from None
    for name in ("budget", "timeout", "seconds", "time_limit"):
        if (seconds := getattr(arguments, name)) is not None and (
            math.isnan(seconds) or seconds < 0
        ):
            raise UsageError(f"--{name.replace('_', '-')} must be a number of seconds.")
    for form in arguments.forms:
        if form not in get_args(Form):
            raise UsageError(f"A form is functional, in-place or out, not {form!r}.")
    if arguments.sanitize and "cpu" in arguments.devices:
        raise UsageError("--sanitize runs the CUDA cases, so it cannot go with --device cpu.")
    for name in ("candidate", "reference", "examples", "where"):
        if (address := getattr(arguments, name)) is not None:
            setattr(arguments, name, _settled(name, address))
    try:
        msgspec.json.encode(arguments)
    except UnicodeEncodeError as error:
        raise UsageError(f"{error.object} is not UTF-8, so no result file can name it.") from None


def _settled(option: str, address: str) -> str:
    source, _, name = address.rpartition(":")
    if not source or not all(part.isidentifier() for part in name.split(".")):
        raise UsageError(f"--{option} is FILE.py:NAME or MODULE:NAME, not {address!r}.")
    if not source.endswith(".py"):
        return address
    path = Path(source).expanduser().absolute()
    if not path.is_file():
        raise UsageError(
            f"--{option}: there is no file {path}. "
            "Give its path from the current folder, or MODULE:NAME for an installed one."
        )
    return f"{path.parent.resolve() / path.name}:{name}"
