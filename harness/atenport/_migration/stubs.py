"""Writes a generator for the entry points that no recording calls, for its owner to fill in."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from atenport._base.files import write_atomically
from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.ffi.dialect import prototypes
from atenport._migration.scan.project import Project
from atenport._migration.scan.tree import read_tree
from atenport._migration.workspace import Migration

_OPENING = '''\
"""Calls of the entry points that nothing has recorded. Replace each `...` with a valid value."""

import torch


def generate(device):
    """Is run for each device. Delete the calls that you do not want, or that it does not serve."""
'''


def write_stub(workspace: Migration, entries: Sequence[str]) -> Path:
    """One that is there is its owner's, and stays."""
    path = workspace.root / "generator.py"
    if not path.exists():
        files = Project(read_tree(workspace.original), ()).program.files
        calls = (line for entry in entries for line in _call(entry, files))
        write_atomically(path, (_OPENING + "".join(calls)).encode(), private=True)
    return path


def _call(entry: str, files: list[CppFile]) -> Iterator[str]:
    parameters = _parameters(entry.rpartition(".")[2], files)
    yield f"    yield {entry!r}, (\n"
    for parameter in ["its arguments"] if parameters is None else parameters:
        yield f"        ...,  # {parameter}\n"
    yield "    )\n"


def _parameters(name: str, files: list[CppFile]) -> list[str] | None:
    """Of the function that `m.def("name", &function)` binds, or else of the one with that name."""
    for file in files:
        for index in file.tokens.where([f'"{name}"']):
            bound = (file.tokens.arguments(index - 1) or [])[1:2]
            if bound and file.words[index - 2] == "def":
                name = file.words[bound[0].stop - 1]
    for file in files:
        openings = [opening for _, opening in prototypes(file)]
        openings += [function.parameters.start - 1 for function in file.functions]
        for opening in (each for each in openings if file.words[each - 1] == name):
            spelt = map(file.tokens.spelling, file.call_arguments(opening) or ())
            return [each for each in spelt if each != "void"]
    return None
