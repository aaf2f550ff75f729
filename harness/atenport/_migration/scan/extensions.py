"""Lists the extensions that a tree's build files declare, without running any of them."""

import ast
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

from atenport._migration.scan.cpp.removed import mark_foreign_macros
from atenport._migration.scan.era import FFI_ERA, Era, era_of
from atenport._migration.scan.ffi.script import evaluate
from atenport._migration.scan.project import Project
from atenport._migration.scan.python.file import PythonFile
from atenport._migration.scan.tree import Tree

Devices = Literal["CPU", "CPU and CUDA", "CUDA"]
_CMAKE_TARGET = re.compile(
    r"(?im)^\s*(?:(?:cuda_)?add_library|pybind11_add_module)\s*\(\s*([^\s)]+)"
)
_BY_SETUP = ("CppExtension", "CUDAExtension")


@dataclass(frozen=True)
class ListedExtension:
    name: str
    script: str
    built_by: str
    devices: Devices
    era: Era | None


def declared_extensions(tree: Tree) -> list[ListedExtension]:
    project = Project(tree, ())
    mark_foreign_macros(project.program)
    found = [each for file in project.python for each in _in_python(project, file)]
    for script in project.scripts:
        if script.language == "cmake" and re.search(r"(?i)find_package\s*\(\s*Torch", script.text):
            devices: Devices = "CUDA" if ".cu" in script.text else "CPU"
            era = _era_below(project, script.path)
            names = _CMAKE_TARGET.findall(script.text)
            found += [ListedExtension(name, script.path, "CMake", devices, era) for name in names]
    return list(dict.fromkeys(found))


def _in_python(project: Project, file: PythonFile) -> Iterator[ListedExtension]:
    if "ffi" in file.text and file.calls("create_extension"):
        yield from _of_ffi(project, file)
    if "cpp_extension" not in file.text:
        return
    names = {file.full_name(node).rpartition(".")[2] for node in file.nodes(ast.Name)}
    names |= {node.attr for node in file.nodes(ast.Attribute)}
    chooses = set(_BY_SETUP) <= names and not all(map(file.calls, _BY_SETUP))
    calls = file.calls(*_BY_SETUP, "load", "load_inline", "torch_extension")
    calls += [call for call in file.nodes(ast.Call) if chooses and _calls_a_chosen_kind(file, call)]
    by_name: dict[tuple[str, str], set[bool]] = {}
    sources: dict[str, list[str]] = defaultdict(list)
    for call in calls:
        callee = file.full_name(call.func)
        if callee.endswith(("load", "load_inline")) and "cpp_extension" not in callee:
            continue
        builder = f"{callee.rpartition('.')[2]}()" if "load" in callee else "setuptools"
        text = file.source(call)
        on_gpu = "CUDAExtension" in text or "cuda_sources" in text or re.search(r"\.cu\b", text)
        kinds = {True, False} if _calls_a_chosen_kind(file, call) else {bool(on_gpu)}
        by_name.setdefault((_name_in(call), builder), set()).update(kinds)
        sources[_name_in(call)] += re.findall(r"[\w.-]+\.(?:c|cc|cpp|cu)\b", text)
    for (name, builder), kinds in by_name.items():
        era = _era_below(project, file.path, sources[name])
        yield ListedExtension(name, file.path, builder, _devices(kinds), era)


def _of_ffi(project: Project, file: PythonFile) -> Iterator[ListedExtension]:
    by_name: dict[str, set[bool]] = {}
    for has_gpu in (True, False):
        trace = evaluate(file, project.program.by_path, has_gpu)
        for arguments in (each for calls in trace.extensions.values() for each in calls):
            name = arguments.get("name")
            if arguments.get("sources"):
                kinds = by_name.setdefault(name if isinstance(name, str) else "?", set())
                kinds.add(bool(arguments.get("with_cuda")))
    for name, kinds in (by_name or {"?": {True, False}}).items():
        yield ListedExtension(name, file.path, "torch.utils.ffi", _devices(kinds), FFI_ERA)


def _calls_a_chosen_kind(file: PythonFile, call: ast.Call) -> bool:
    """As in `kind = CUDAExtension if ... else CppExtension`, and then `kind(name, sources)`."""
    return isinstance(call.func, ast.Name) and any(
        ast.unparse(each.targets[0]) == call.func.id and "CUDAExtension" in ast.unparse(each.value)
        for each in file.nodes(ast.Assign)
    )


def _name_in(call: ast.Call) -> str:
    given = [*(each.value for each in call.keywords if each.arg == "name"), *call.args[:2]]
    texts = (each.value for each in given if isinstance(each, ast.Constant))
    return next((text for text in texts if isinstance(text, str)), "?")


def _devices(on_gpu: set[bool]) -> Devices:
    return "CPU and CUDA" if len(on_gpu) > 1 else "CUDA" if True in on_gpu else "CPU"


def _era_below(project: Project, script: str, names: Collection[str] = ()) -> Era | None:
    """Of the sources with these names, or of all in the script's folder if it spells none out."""
    folder = posixpath.join(posixpath.dirname(script), "")
    files = [file for file in project.program if file.path.startswith(folder)]
    named = [file for file in files if posixpath.basename(file.path) in names]
    return era_of(project.program.included_by(named or files))
