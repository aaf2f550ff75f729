"""Runs a user's generator, and records the calls that it yields."""

import sys
from collections.abc import Iterator
from typing import Any

import torch

from atenport._base.errors import UsageError
from atenport._base.text import printable
from atenport._engine.recordings.portable import Function, Json, Unstorable
from atenport._engine.workers import callables
from atenport._migration.extension.activate import entry_points
from atenport._migration.recorder import Recorder, start

_FORM = "It must yield (entry, args) or (entry, args, kwargs), where args is a tuple or a list."


def _natives(recorder: Recorder) -> Iterator[tuple[str, Function]]:
    for entry, function in entry_points().items():
        yield entry.key, recorder.wrap_native(entry, function)


def _target(entry: Any, natives: dict[str, Function]) -> Any:
    if not isinstance(entry, str):
        return entry
    found = [function for key, function in natives.items() if f".{key}".endswith(f".{entry}")]
    if len(found) != 1:
        raise UsageError(f"{entry!r} does not name one of: {', '.join(sorted(natives))}")
    return found[0]


def generate(name: str) -> None:
    recorder = start()
    natives = dict(_natives(recorder))
    generator = callables.find(name)[0]
    on_gpu = recorder.job.build.cuda and torch.cuda.is_available()
    for device in ("cpu", "cuda") if on_gpu else ("cpu",):
        torch.manual_seed(0)
        for number, item in enumerate(generator(device) or (), 1):
            match item:
                case (entry, list() | tuple() as args):
                    kwargs: Json = {}
                case (entry, list() | tuple() as args, dict() as kwargs):
                    pass
                case _:
                    raise UsageError(f"Item {number} of {name} is no call. {_FORM}")
            try:
                recorder.store(_target(entry, natives), args, kwargs)
            except Unstorable as error:
                raise UsageError(f"Item {number} of {name} cannot be recorded: {error}") from None


if __name__ == "__main__":
    try:
        generate(sys.argv[1])
    except UsageError as error:
        print(printable(f"error: {error}"), file=sys.stderr)
        sys.exit(error.exit_status)
