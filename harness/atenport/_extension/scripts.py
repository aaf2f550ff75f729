"""Finds the Python files that build an extension, without running any."""

import ast
import warnings
from collections.abc import Iterator
from pathlib import Path

from atenport._extension.build_copy import files_in
from atenport._extension.model import Kind

_LOAD = "torch.utils.cpp_extension.load"


def find_scripts(root: Path) -> Iterator[tuple[Path, Kind]]:
    for file in files_in(root, ".py"):
        text = file.read_bytes()
        if b"create_extension" in text and b"ffi" in text:
            yield file, "ffi"
        elif b"ext_modules" in text and b"setup" in text:
            yield file, "setup"
        elif b"cpp_extension" in text and up_to_last_load(file):
            yield file, "jit"


def up_to_last_load(file: Path) -> ast.Module | None:
    """As little of a module as reaches its calls of cpp_extension.load: the rest may train a model.

    A function that loads on first use is called at the end, if it needs no argument.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(file.read_bytes(), str(file))
    except (SyntaxError, ValueError):
        return None
    loaders = _spellings_of_load(module)
    kept, lazy = 0, []
    for count, statement in enumerate(module.body, 1):
        calls = (node for node in ast.walk(statement) if isinstance(node, ast.Call))
        if not any(ast.unparse(call.func) in loaders for call in calls):
            continue
        if isinstance(statement, ast.FunctionDef):
            if not _needs_arguments(statement) and _calls_load_itself(statement, module):
                lazy += ast.parse(f"{statement.name}()").body
                kept = count
            loaders.add(statement.name)
        elif not isinstance(statement, ast.ClassDef):
            kept = count
    if not any(ast.unparse(n.func) in loaders for n in ast.walk(module) if isinstance(n, ast.Call)):
        return None
    return ast.Module([*module.body[:kept], *lazy], [])


def _spellings_of_load(module: ast.Module) -> set[str]:
    spellings = {_LOAD}
    for node in ast.walk(module):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                meaning = prefix + alias.name.replace("*", "load")
                if f"{_LOAD}.".startswith(f"{meaning}."):
                    bound = alias.asname or alias.name.replace("*", "load")
                    spellings.add(bound + _LOAD.removeprefix(meaning))
    return spellings


def _needs_arguments(function: ast.FunctionDef) -> bool:
    given = function.args
    return len(given.posonlyargs + given.args) > len(given.defaults) or None in given.kw_defaults


def _calls_load_itself(function: ast.FunctionDef, module: ast.Module) -> bool:
    calls = {ast.unparse(node.func) for node in ast.walk(function) if isinstance(node, ast.Call)}
    return bool(calls & _spellings_of_load(module))
