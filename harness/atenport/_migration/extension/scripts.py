"""Finds the scripts that build an extension, without running any."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from atenport._migration.extension.build_copy import files_in
from atenport._migration.extension.model import Kind
from atenport._migration.scan.python.file import PythonFile
from atenport._migration.scan.source import ParseError

_LOADERS = ("load", "load_inline")
_LISTS = "CMakeLists.txt"
_FINDS_TORCH = re.compile(rb"(?i)find_package\s*\(\s*Torch")


def find_scripts(root: Path) -> Iterator[tuple[Path, Kind]]:
    for file in files_in(root, ".py"):
        text = file.read_bytes()
        if b"create_extension" in text and b"ffi" in text and _may_call(file, "create_extension"):
            yield file, "ffi"
        elif b"ext_modules" in text and _may_call(file, "setup"):
            yield file, "setup"
        elif b"cpp_extension" in text and up_to_last_load(file):
            yield file, "jit"
    yield from ((file, "cmake") for file in _cmake_projects(root))


def _cmake_projects(root: Path) -> Iterator[Path]:
    """The outermost CMakeLists.txt above each file that looks for torch."""
    files = [f for f in files_in(root, ".txt", ".cmake") if f.suffix != ".txt" or f.name == _LISTS]
    lists = {file.parent for file in files if file.name == _LISTS}
    seeking = (file for file in files if _FINDS_TORCH.search(file.read_bytes()))
    tops = (next((f for f in reversed(file.parents) if f in lists), None) for file in seeking)
    return (folder / _LISTS for folder in dict.fromkeys(tops) if folder)


def up_to_last_load(file: Path) -> ast.Module | None:
    """As little of a module as reaches its calls of cpp_extension.load: the rest may train a model.

    A function that loads on first use is called at the end, if it needs no argument.
    """
    if not (parsed := _parse(file)):
        return None

    def calls_in(tree: ast.AST) -> set[str]:
        return {parsed.full_name(n.func) for n in ast.walk(tree) if isinstance(n, ast.Call)}

    module = parsed.module
    spellings = {f"torch.utils.cpp_extension.{name}" for name in _LOADERS}
    spellings.update(_LOADERS if "*torch.utils.cpp_extension." in parsed.imports else ())
    if not spellings & calls_in(module):
        return None
    loaders, kept, lazy = set(spellings), 0, []
    for count, statement in enumerate(module.body, 1):
        calls = calls_in(statement)
        if isinstance(statement, ast.ClassDef) or not calls & loaders:
            continue
        if not isinstance(statement, ast.FunctionDef):
            kept = count
            continue
        loaders.add(statement.name)
        if calls & spellings and not _needs_arguments(statement):
            lazy += ast.parse(f"{statement.name}()").body
            kept = count
    return ast.Module([*module.body[:kept], *lazy], [])


def _parse(file: Path) -> PythonFile | None:
    try:
        return PythonFile(file.name, file.read_bytes(), ())
    except ParseError:
        return None


def _may_call(file: Path, function: str) -> bool:
    """A file that does not parse may: running it then reports why."""
    parsed = _parse(file)
    return parsed is None or bool(parsed.calls(function))


def _needs_arguments(function: ast.FunctionDef) -> bool:
    given = function.args
    return len(given.posonlyargs + given.args) > len(given.defaults) or None in given.kw_defaults
