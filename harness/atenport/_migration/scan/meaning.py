"""Keeps the meaning that calls had in the era of their extension."""

import posixpath

from atenport._migration.scan.cpp.meaning import keep_cpp_meaning
from atenport._migration.scan.era import FFI_ERA, Era, era_of
from atenport._migration.scan.project import Project
from atenport._migration.scan.python.meaning import keep_python_meaning


def keep_meaning(project: Project) -> None:
    eras = _eras_by_folder(project)
    if not (oldest := min(filter(None, eras.values()), default=None)):
        return

    def era_at(path: str) -> Era | None:
        """A wrapper may lie outside every extension's folder."""
        above = [folder for folder in eras if path.startswith(folder)]
        return eras[max(above, key=len)] if above else oldest

    defined = {function.name for file in project.program for function in file.functions}
    natives = defined | {name for file in project.program for name, _ in file.bindings()}
    for cpp in project.program:
        if era := era_at(cpp.path):
            keep_cpp_meaning(cpp, era, defined)
    for python in project.python:
        if era := era_at(python.path):
            keep_python_meaning(python, era, natives)


def _eras_by_folder(project: Project) -> dict[str, Era | None]:
    """Of each folder with a build script and sources. What one script builds is of one era."""

    def folder_of(path: str) -> str:
        return posixpath.join(posixpath.dirname(path), "")

    ffi = {folder_of(file.path) for file in project.python if file.calls("create_extension")}
    scripts = [file.path for file in project.python if "cpp_extension" in file.text]
    scripts += [script.path for script in project.scripts if script.language == "cmake"]
    folders = sorted({*ffi, *map(folder_of, scripts)}, key=len, reverse=True)
    left, eras = list(project.program), dict[str, Era | None]()
    for folder in dict.fromkeys([*folders, ""]):
        own = [file for file in left if file.path.startswith(folder)]
        left = [file for file in left if not file.path.startswith(folder)]
        if own or folder in ffi:
            eras[folder] = FFI_ERA if folder in ffi else era_of(own)
    return eras
