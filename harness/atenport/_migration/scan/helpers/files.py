"""Finds the header that defines a helper, and writes those that the edits need."""

import posixpath
import re
from pathlib import Path
from typing import TYPE_CHECKING

from atenport._base.files import BUNDLED
from atenport._migration.scan.cpp.file import CppFile

if TYPE_CHECKING:
    from atenport._migration.scan.project import Project

_TEXTS = {path.name: path.read_text() for path in sorted(Path(__file__).parent.glob("*.h"))}
DEVICE_TENSOR = "old_th_device_tensor.cuh"  # It needs nothing of THC, and keeps its names.
_DEFINITION = re.compile(
    r"^(?:#define (OLD_TH_\w+)\(|(?:class|struct|using) (\w+)|[a-z].*? (\w+)(?:\(| =)|T (\w+)\()",
    re.MULTILINE,
)
_HEADER_OF = {
    "".join(names): header for header, text in _TEXTS.items() for names in _DEFINITION.findall(text)
}
_TEXTS[DEVICE_TENSOR] = (BUNDLED / "legacy/THC/THCDeviceAccessor.cuh").read_text()
_USE = re.compile(r"old_th::(\w+)|\b(OLD_TH_\w+)")
_INCLUDE = re.compile(r'#include "(.*)"')


def need_helpers(file: CppFile, code: str, index: int) -> None:
    """`code` is what an edit puts at that token."""
    for names in _USE.findall(code):
        file.need(f'"{_HEADER_OF["".join(names)]}"', index)


def write_helpers(project: "Project") -> None:
    """Beside each file that needs them, so that no build needs another include folder."""
    for file in project.program:
        file.hand_needs_to_hosts()
    for file in project.program:
        for header in [name for name in _TEXTS if f'"{name}"' in file.needs]:
            file.needs[f'"{helper_beside(project, file, header)}"'] = file.needs.pop(f'"{header}"')


def helper_beside(project: "Project", file: CppFile, header: str) -> str:
    """Writes it unless it is there, and gives the name that it has."""
    path = posixpath.join(posixpath.dirname(file.path), header)
    if path not in project.helpers:
        text = _INCLUDE.sub(
            lambda other: f'#include "{helper_beside(project, file, other[1])}"', _TEXTS[header]
        )
        project.helpers[path] = path
        if project.tree.files.get(path, b"").splitlines() != text.encode().splitlines():
            project.helpers[path] = project.free_path(*posixpath.splitext(path))
            project.create(project.helpers[path], text.replace("\n", file.newline), [file])
    return posixpath.basename(project.helpers[path])


def unedited_helper(content: bytes) -> str | None:
    """Which header it is, if it is one as that was written."""
    lines = content.splitlines()
    return next(
        (name for name, text in _TEXTS.items() if lines == text.encode().splitlines()), None
    )
