"""Writes the setup.py that takes the place of ffi build scripts, or extends the package's own."""

import ast
import json
import posixpath
import re
from dataclasses import dataclass
from typing import Any

from atenport._scan.cpp.program import Program
from atenport._scan.ffi.extension import Extension, Parts
from atenport._scan.ffi.script import ROOT
from atenport._scan.python.builds import FORCED
from atenport._scan.python.file import PythonFile

_IMPORTS = """\
import torch
from torch.utils.cpp_extension import BuildExtension, CppExtension, CUDAExtension
"""
_HELPER = '''

def torch_extension(kind, name, sources, include_dirs=(), **options):
    """The package `name`, which re-exports a compiled module inside it."""
    here = os.path.dirname(os.path.abspath(__file__))
    parts = name.split(".")
    for depth in range(1, len(parts) + 1):  # Version control often ignores these folders.
        folder = os.path.join(here, *parts[:depth])
        os.makedirs(folder, exist_ok=True)
        if not os.path.exists(os.path.join(folder, "__init__.py")):
            with open(os.path.join(folder, "__init__.py"), "w") as file:
                file.write(f"from ._{parts[-1]} import *\\n" if depth == len(parts) else "")
    include_dirs = [os.path.join(here, folder) for folder in include_dirs]
    return kind(f"{name}._{parts[-1]}", sources, include_dirs=include_dirs, **options)


def torch_extensions():
'''
_CHOICE = f"""\
    # With no GPU in sight, set FORCE_CUDA=1 and TORCH_CUDA_ARCH_LIST.
    if torch.cuda.is_available() or {FORCED}:
"""
_KEYWORDS = ("ext_modules=torch_extensions()", 'cmdclass={"build_ext": BuildExtension}')
_C_ONLY_FLAG = re.compile(r"--?std=.*|-Wstrict-prototypes")


@dataclass
class Target:
    """An extension, with the paths that it has once it is converted."""

    extension: Extension
    bindings: str
    uses_cuda: bool


def wrapper(extension: Extension) -> str:
    return f"from .{extension.module} import *\n"


def new_setup_script(program: Program, targets: list[Target]) -> str:
    imports = _IMPORTS.replace("\nfrom", "\nfrom setuptools import setup\nfrom")
    name = json.dumps(targets[0].extension.name.rpartition(".")[2].strip("_") or "extension")
    arguments = "".join(f"    {each},\n" for each in (f"name={name}", "packages=[]", *_KEYWORDS))
    return (
        f"# Build with: python setup.py build_ext --inplace\n\nimport os\n\n{imports}"
        f"{_functions(program, targets)}\n\nsetup(\n{arguments})\n"
    )


def setup_call(file: PythonFile) -> ast.Call | None:
    """The call that extensions can be added to, unless it has some of another kind."""
    calls = file.calls("setup")
    keywords = {keyword.arg for call in calls for keyword in call.keywords}
    is_plain = len(calls) == 1 and keywords and not keywords & {"ext_modules", "cmdclass", None}
    return calls[0] if is_plain else None


def extend_setup_script(
    file: PythonFile, program: Program, targets: list[Target], modules: set[str]
) -> None:
    """`modules` are the build scripts that go, which it may import."""
    call = setup_call(file)
    assert call
    body = file.module.body
    for statement in body:
        if isinstance(statement, ast.Import) and {a.name for a in statement.names} <= modules:
            file.remove_statement(statement)
    top = next(each for each in body if (each.end_lineno or 0) >= call.lineno)
    start = file.decorated_start(top)
    file.need_module("os")
    file.insert_lines(file.line_start(start), f"{_IMPORTS}{_functions(program, targets)}\n\n")
    old = next((each for each in call.keywords if each.arg == "cffi_modules"), None)
    anchor = old or call.keywords[-1]
    indent = file.indentation(anchor)
    separator = ", " if indent.strip() else f",{file.newline}{indent}"
    if old:
        file.replace(old, separator.join(_KEYWORDS))
    else:
        file.edit(file.end(anchor), file.end(anchor), separator + separator.join(_KEYWORDS))


def _functions(program: Program, targets: list[Target]) -> str:
    def listed(has_gpu: bool, indent: str) -> str:
        calls = [_call(program, t, has_gpu) for t in targets if has_gpu or t.extension.cpu]
        if not calls:
            return f'{indent}raise SystemExit("This extension needs CUDA.")\n'
        lines = ["return [", *(f"    {line}" for call in calls for line in call), "]"]
        return "".join(f"{indent}{line}\n" for line in lines)

    if not any(target.uses_cuda for target in targets):
        return _HELPER + listed(True, " " * 4)
    return _HELPER + _CHOICE + listed(True, " " * 8) + listed(False, " " * 4)


def _call(program: Program, target: Target, has_gpu: bool) -> list[str]:
    extension = target.extension
    parts = extension.cuda if has_gpu or not extension.cpu else extension.cpu
    with_cuda = has_gpu and target.uses_cuda

    def relative(path: str) -> str:
        base = posixpath.join(ROOT, extension.base)
        return posixpath.relpath(path, base) if path.startswith(ROOT) else path

    sources = [target.bindings, *(file.new_path for file in parts.sources + parts.kernels)]
    flags = [f for f in parts.options["extra_compile_args"] if not _C_ONLY_FLAG.fullmatch(f)]
    macros = [each for each in parts.options["define_macros"] if each[0] != "WITH_CUDA"]
    links = parts.options["extra_link_args"] + [flag for flag in flags if flag == "-fopenmp"]
    options: dict[str, Any] = {
        "include_dirs": list(dict.fromkeys(map(relative, _include_folders(program, parts)))),
        "define_macros": macros + [("WITH_CUDA", None)] * with_cuda,
        "extra_compile_args": {"cxx": flags, "nvcc": extension.nvcc_flags}
        if with_cuda and (flags or extension.nvcc_flags)
        else flags,
        "extra_link_args": list(dict.fromkeys(links)),
        "library_dirs": list(map(relative, parts.options["library_dirs"])),
        "libraries": parts.options["libraries"],
    }
    return [
        "torch_extension(",
        "    CUDAExtension," if with_cuda else "    CppExtension,",
        f"    {_literal(extension.name)},",
        "    [",
        *(f"        {_literal(relative(f'{ROOT}/{path}'))}," for path in sources),
        "    ],",
        *(f"    {name}={_literal(value)}," for name, value in options.items() if value),
        "),",
    ]


def _include_folders(program: Program, parts: Parts) -> list[str]:
    """The script's own, and those that only nvcc's command line named."""
    folders = set()
    for file in program.included_by(parts.sources + parts.kernels):
        for directive in file.tokens.directives:
            if included := program.resolve(file, directive):
                beside = posixpath.join(posixpath.dirname(file.path), directive.header)
                if not directive.quoted or posixpath.normpath(beside) != included.path:
                    folders.add(f"{ROOT}/{included.path.removesuffix(directive.header)}")
    return [*parts.options["include_dirs"], *sorted(folders)]


def _literal(value: Any) -> str:
    text = ascii(value)
    return text if '"' in text or "\\" in text else text.replace("'", '"')
