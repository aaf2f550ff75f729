"""Writes the Python that builds converted extensions, for a setup.py or an old build script."""

import ast
import json
import posixpath
import re
import textwrap
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from atenport._migration.scan.cpp.program import Program
from atenport._migration.scan.ffi.extension import Extension, Parts
from atenport._migration.scan.ffi.script import ROOT, folder_of
from atenport._migration.scan.python.builds import FORCED
from atenport._migration.scan.python.file import PythonFile

_IMPORTS = """\
import torch
from torch.utils.cpp_extension import BuildExtension, CppExtension, CUDAExtension
"""
_BUILDER_IMPORT = "from torch.utils.cpp_extension import BuildExtension\n"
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
_BUILDER = """

def build_extensions():
    from setuptools import setup

    started_in = os.getcwd()  # setuptools builds in the working folder.
    os.chdir({folder})
    try:
{call}    finally:
        os.chdir(started_in)


"""
_COMMANDS = 'cmdclass={"build_ext": BuildExtension}'
_HERE = "os.path.dirname(os.path.abspath(__file__))"
_CFFI = re.compile(r"cffi *([<>=!~;].*)?")
_C_ONLY_FLAG = re.compile(r"--?std=.*|-Wstrict-prototypes")
# Strict C rounded a * b + c twice even where the processor could fuse it. C++ does not.
_MAY_FUSE = re.compile(r"^(?=.*-std=c\d)(?=.*-m(arch|fma|avx512))")


@dataclass
class Target:
    """An extension, with the paths that it has once it is converted."""

    extension: Extension
    bindings: str
    uses_cuda: bool


def wrapper(extension: Extension) -> str:
    return f"from .{extension.module} import *\n"


def new_setup_script(program: Program, targets: list[Target], name: str) -> str:
    imports = _IMPORTS.replace("\nfrom", "\nfrom setuptools import setup\nfrom")
    return (
        f"# Build with: python {name} build_ext --inplace\n\nimport os\n\n{imports}"
        f"{_functions(program, targets)}\n\n{_setup(targets)}"
    )


def build_functions(program: Program, targets: list[Target], script: PythonFile) -> str:
    """For a build script that stays, and still builds when it is run with no arguments."""
    call = textwrap.indent(_setup(targets, 'script_args=["build_ext", "--inplace"]'), " " * 8)
    folder = _way(script.path, targets[0].extension.base)
    lacking = [
        line for line in ("import os\n", *_IMPORTS.splitlines(True)) if not _has(script, line)
    ]
    return (
        "".join(lacking)
        + _functions(program, targets, folder)
        + _BUILDER.format(folder=folder, call=call)
    )


def _has(script: PythonFile, line: str) -> bool:
    leading = takewhile(
        lambda s: isinstance(s, ast.Import | ast.ImportFrom | ast.Expr), script.module.body
    )
    return any(ast.unparse(statement) == line.strip() for statement in leading)


def _way(script: str, base: str) -> str:
    """An expression for the folder `base`."""
    way = posixpath.relpath(posixpath.join(ROOT, base), folder_of(script))
    return _HERE if way == "." else f"os.path.join({_HERE}, {_literal(way)})"


def _setup(targets: list[Target], *more: str) -> str:
    name = json.dumps(targets[0].extension.name.rpartition(".")[2].strip("_") or "extension")
    arguments = (f"name={name}", "packages=[]", "ext_modules=torch_extensions()", _COMMANDS, *more)
    return "setup(\n" + "".join(f"    {each},\n" for each in arguments) + ")\n"


def setup_call(file: PythonFile) -> ast.Call | None:
    """The call that extensions can be added to, unless it has some of another kind."""
    calls = file.calls("setup")
    keywords = {keyword.arg for call in calls for keyword in call.keywords}
    is_plain = len(calls) == 1 and keywords and not keywords & {"ext_modules", "cmdclass", None}
    return calls[0] if is_plain else None


def cffi_modules(file: PythonFile) -> dict[ast.expr, str]:
    """What setup() lists as "build.py:ffi", each with the path of its script."""
    keywords = (keyword for call in file.calls("setup") for keyword in call.keywords)
    listed = {}
    for value in (keyword.value for keyword in keywords if keyword.arg == "cffi_modules"):
        for item in getattr(value, "elts", [value]):
            # os.path.join(here, "build.py:ffi") is common.
            texts = [str(n.value) for n in ast.walk(item) if isinstance(n, ast.Constant)]
            script = "/".join(texts).partition(":")[0].lstrip("/")
            listed[item] = posixpath.normpath(posixpath.join(posixpath.dirname(file.path), script))
    return listed


def drop_cffi(file: PythonFile) -> None:
    """From the lists of requirements in a setup script."""
    if "cffi" not in file.text or not file.new_path or not file.calls("setup"):
        return
    for listed in file.nodes(ast.List):
        texts = {each: str(each.value) for each in listed.elts if isinstance(each, ast.Constant)}
        if getattr(file.parents[listed], "arg", None) != "keywords":
            doomed = [each for each, text in texts.items() if _CFFI.fullmatch(text)]
            file.remove_items(listed.elts, doomed)


def extend_setup_script(
    file: PythonFile, program: Program, targets: list[Target], gone: set[str], kept: set[str]
) -> None:
    """`targets` come from the scripts that are `gone`. It runs a `kept` one if cffi did."""
    call, listed = setup_call(file), cffi_modules(file)
    assert call
    folder = posixpath.dirname(file.path) or "."
    run = [
        posixpath.relpath(path, folder) for path in dict.fromkeys(listed.values()) if path in kept
    ]
    terms = ["torch_extensions()"] * bool(targets)
    terms += [f'runpy.run_path({_literal(path)})["torch_extensions"]()' for path in run]
    top = next(each for each in file.module.body if (each.end_lineno or 0) >= call.lineno)
    for module in ["os"] * bool(targets) + ["runpy"] * bool(run):
        file.need_module(module)
    definitions = _IMPORTS + _functions(program, targets) if targets else _BUILDER_IMPORT
    file.insert_lines(file.line_start(file.decorated_start(top)), f"{definitions}\n\n")
    old = next((each for each in call.keywords if each.arg == "cffi_modules"), None)
    anchor = old or call.keywords[-1]
    indent = file.indentation(anchor)
    separator = ", " if indent.strip() else f",{file.newline}{indent}"
    keywords = f"ext_modules={' + '.join(terms)}{separator}{_COMMANDS}"
    converted = [item for item, path in listed.items() if path in gone | kept]
    if old and len(converted) == len(listed):
        file.replace(old, keywords)
    else:
        file.remove_items(list(listed), converted)
        file.edit(file.end(anchor), file.end(anchor), separator + keywords)


def _functions(program: Program, targets: list[Target], folder: str = _HERE) -> str:
    def listed(has_gpu: bool, indent: str) -> str:
        calls = [_call(program, t, has_gpu) for t in targets if has_gpu or t.extension.cpu]
        if not calls:
            return f'{indent}raise SystemExit("This extension needs CUDA.")\n'
        lines = ["return [", *(f"    {line}" for call in calls for line in call), "]"]
        return "".join(f"{indent}{line}\n" for line in lines)

    helper = _HELPER.replace(_HERE, folder)
    if not any(target.uses_cuda for target in targets):
        return helper + listed(True, " " * 4)
    return helper + _CHOICE + listed(True, " " * 8) + listed(False, " " * 4)


def _call(program: Program, target: Target, has_gpu: bool) -> list[str]:
    extension = target.extension
    parts = extension.cuda if has_gpu or not extension.cpu else extension.cpu
    with_cuda = has_gpu and target.uses_cuda

    def relative(path: str) -> str:
        base = posixpath.join(ROOT, extension.base)
        return posixpath.relpath(path, base) if path.startswith(ROOT) else path

    files = parts.sources + parts.kernels
    sources = [target.bindings, *(file.renamed(parts.names.get(file, file.path)) for file in files)]
    flags = [f for f in parts.options["extra_compile_args"] if not _C_ONLY_FLAG.fullmatch(f)]
    if _MAY_FUSE.search(" ".join(parts.options["extra_compile_args"])):
        flags.insert(0, "-ffp-contract=off")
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
                name = parts.names.get(file, file.path)
                beside = posixpath.join(posixpath.dirname(name), directive.header)
                if directive.quoted and posixpath.normpath(beside) in program.by_path:
                    continue
                names = program.by_name[posixpath.basename(directive.header)]
                fitting = (n for n in names if f"/{n}".endswith(f"/{directive.header}"))
                path = next((n for n in fitting if program.by_path[n] is included), included.path)
                folders.add(f"{ROOT}/{path.removesuffix(directive.header)}")
    return [*parts.options["include_dirs"], *sorted(folders)]


def _literal(value: Any) -> str:
    text = ascii(value)
    return text if '"' in text or "\\" in text else text.replace("'", '"')
