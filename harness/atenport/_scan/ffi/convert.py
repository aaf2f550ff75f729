"""Converts whole extensions: no half of one builds, so each is done at once or left as it is."""

import ast
import posixpath
from collections import defaultdict
from dataclasses import dataclass, field

from atenport._scan.cpp.file import CppFile
from atenport._scan.cpp.includes import th_includes
from atenport._scan.cpp.tensors import rewrite_tensors
from atenport._scan.ffi import setup_script
from atenport._scan.ffi.bindings import bindings
from atenport._scan.ffi.commands import remove_nvcc_command, rename_sources, replace_build_commands
from atenport._scan.ffi.dialect import keep_c_linkage, make_cpp
from atenport._scan.ffi.extension import Extension, NeedsAPerson, Reader
from atenport._scan.ffi.script import evaluate
from atenport._scan.project import Project
from atenport._scan.python.file import PythonFile
from atenport._scan.rules import RULES
from atenport._scan.source import mends_all

_RULE = "ffi-build"
_FFI = "torch.utils.ffi"
_CUDA_WORDS = ("THCState", "THCudaTensor", "cudaStream_t")


@dataclass
class _Script:
    file: PythonFile
    at: int
    extensions: list[Extension] = field(default_factory=list)
    files: set[CppFile] = field(default_factory=set)
    obstacle: str = ""


def convert_extensions(project: Project) -> None:
    """Also freezes the C files that stay C, since every other rewrite would make C++ of them."""
    program = project.program
    users = [(file, node) for file in project.python if (node := _ffi_import(file))]
    scripts = [_read(project, f, node) for f, node in users if f.calls("create_extension")]
    blocked = {file for script in scripts if script.obstacle for file in script.files}
    for script in scripts:
        if not script.obstacle and script.files & blocked:
            script.obstacle = "it shares files with an extension that needs a person"
    ready = [script for script in scripts if not script.obstacle]
    members = {file for script in ready for file in script.files}
    blocked = {file for script in scripts if script.obstacle for file in script.files}
    for file in blocked | program.included_by(f for f in program if _is_c(f) and f not in members):
        file.frozen = file not in members
    for script in scripts:
        if script.obstacle:
            script.file.leaves(_RULE, script.at, _FFI, script.obstacle)
    if mends_all(_RULE, [(script.file, script.at) for script in ready], _FFI):
        _convert(project, ready, [script.file.path for script in scripts])
    else:
        for file in members:
            file.enabled = ()
    packages = {f"{e.package}/__init__.py" for script in ready for e in script.extensions}
    for user, node in users:
        if user.path in packages:
            user.mends(_RULE, user.start(node), _FFI)
        elif not user.calls("create_extension"):
            user.leaves(
                _RULE, user.start(node), _FFI, "no extension that is converted has this file"
            )


def _is_c(file: CppFile) -> bool:
    """cpp_extension.load compiles a .c file as C++, and some rely on that."""
    return file.path.endswith(".c") and "::" not in file.tokens.vocabulary


def _ffi_import(file: PythonFile) -> ast.stmt | None:
    if "ffi" not in file.text:
        return None
    return next((node for node, name in file.imported() if name.startswith(_FFI)), None)


def _read(project: Project, file: PythonFile, node: ast.stmt) -> _Script:
    program, script = project.program, _Script(file, file.start(node))
    with_gpu, without = (evaluate(file, program.by_path, has_gpu) for has_gpu in (True, False))
    reader = Reader(program, project.scripts, file.path)
    try:
        if file.calls("setup"):
            raise NeedsAPerson("it also calls setup(); move create_extension to its own script")
        if not with_gpu:
            raise NeedsAPerson("its call of create_extension cannot be followed without running it")
        for arguments in with_gpu:
            plain = next((a for a in without if a.get("name") == arguments.get("name")), None)
            extension = reader.read(arguments, plain)
            script.extensions.append(extension)
            script.files |= program.included_by(extension.files)
        for member in sorted(script.files, key=lambda each: each.path):
            if any("Generate" in directive.header for directive in th_includes(program, member)):
                raise NeedsAPerson(f"{member.path} uses generic files; make templates of them")
        for extension in script.extensions:
            bindings(extension, "")
    except NeedsAPerson as obstacle:
        script.obstacle = str(obstacle)
    return script


def _convert(project: Project, scripts: list[_Script], all_scripts: list[str]) -> None:
    program = project.program
    extensions = [extension for script in scripts for extension in script.extensions]
    members = sorted({file for script in scripts for file in script.files}, key=lambda f: f.path)
    sources = [file for extension in extensions for file in extension.files]
    kernels = [file for extension in extensions for file in extension.cuda.kernels]
    headers = [file for e in extensions for parts in e.variants for file in parts.headers]
    was_c = program.included_by([*filter(_is_c, sources), *headers])
    c_files = [file for file in members if file in was_c]
    for file in members:
        file.enabled = RULES.keys()
    rewrite_tensors(members)
    keep_c_linkage(c_files, kernels)
    for file in c_files:
        make_cpp(file)
    for file in dict.fromkeys(filter(_is_c, sources)):
        stem = file.path.removesuffix(".c")
        # Two sources with one stem would be compiled to one object.
        file.new_path = project.free_path(
            f"{stem}_host" if f"{stem}.cu" in program.by_path else stem, ".cpp"
        )
    for extension in extensions:
        _write_package(project, extension)
        for shell_script, words in extension.nvcc_commands:
            remove_nvcc_command(shell_script, words)
    renamed = {file.path: file.new_path for file in filter(_is_c, sources) if file.new_path}
    successors: dict[str, str | None] = dict.fromkeys(all_scripts)
    successors.update(_write_setup_scripts(project, scripts))
    for shell_script in project.scripts:
        replace_build_commands(shell_script, successors)
        rename_sources(shell_script, renamed)


def _write_package(project: Project, extension: Extension) -> None:
    folder = extension.base
    for part in extension.name.split("."):
        folder = posixpath.join(folder, part)
        path = f"{folder}/__init__.py"
        old = project.tree.files.get(path, b"")
        if folder == extension.package and (_FFI.encode() in old or not old.strip()):
            project.write(path, setup_script.wrapper(extension))
        elif not project.has(path):
            project.write(path, "")


def _write_setup_scripts(project: Project, scripts: list[_Script]) -> dict[str, str]:
    """One for each folder that extensions are named from. Returns what replaces each script."""
    by_base: dict[str, list[tuple[_Script, Extension]]] = defaultdict(list)
    for script in scripts:
        script.file.new_path = None
        for extension in script.extensions:
            by_base[extension.base].append((script, extension))
    successors: dict[str, str] = {}
    for base, pairs in by_base.items():
        targets = [_target(project, extension) for _, extension in pairs]
        path = posixpath.join(base, "setup.py")
        own = next((file for file in project.python if file.path == path), None)
        if own and own.new_path and setup_script.setup_call(own):
            modules = {posixpath.basename(script.file.path)[:-3] for script, _ in pairs}
            setup_script.extend_setup_script(own, project.program, targets, modules)
        else:
            if project.has(path) and not (own and own.new_path is None):
                path = project.free_path(posixpath.join(base, "setup_extension"), ".py")
            text = setup_script.new_setup_script(project.program, targets)
            text = text.replace("setup.py", posixpath.basename(path), 1)
            project.write(path, text.replace("\n", pairs[0][0].file.newline))
        successors |= {script.file.path: path for script, _ in pairs}
    return successors


def _target(project: Project, extension: Extension) -> setup_script.Target:
    first = (extension.cuda.headers or extension.files)[0]
    stem = f"{extension.module.strip('_')}_bindings"
    path = project.free_path(posixpath.join(posixpath.dirname(first.path), stem), ".cpp")
    project.write(path, bindings(extension, path).replace("\n", first.newline))
    uses_cuda = (
        bool(extension.cuda.kernels)
        or extension.cpu is None
        or extension.cpu.sources != extension.cuda.sources
        or any(file.tokens.vocabulary.intersection(_CUDA_WORDS) for file in extension.cuda.sources)
    )
    return setup_script.Target(extension, path, uses_cuda)
