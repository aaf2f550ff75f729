"""Converts whole extensions: no half of one builds, so each is done at once or left as it is."""

import ast
import posixpath

from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.cpp.program import Program
from atenport._migration.scan.cpp.tensors import rewrite_tensors
from atenport._migration.scan.ffi import setup_script
from atenport._migration.scan.ffi.bindings import bindings, need_arguments
from atenport._migration.scan.ffi.build_scripts import FfiScript, plan_fate, write_build_scripts
from atenport._migration.scan.ffi.commands import (
    remove_nvcc_command,
    rename_sources,
)
from atenport._migration.scan.ffi.dialect import (
    is_cpp,
    keep_c_linkage,
    keep_inlines_apart,
    make_cpp,
)
from atenport._migration.scan.ffi.extension import Extension, NeedsAPerson, Reader
from atenport._migration.scan.ffi.generic import Generics
from atenport._migration.scan.ffi.meaning import compiled_as_c, keep_meaning, require_one_meaning
from atenport._migration.scan.ffi.own_code import FFI, BuildScript, generated_statements
from atenport._migration.scan.ffi.script import evaluate
from atenport._migration.scan.project import Project
from atenport._migration.scan.python.file import PythonFile
from atenport._migration.scan.rules import RULES
from atenport._migration.scan.source import mends_all

_RULE = "ffi-build"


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
    other_c = (file for file in program if file not in members and stays_c(program, file))
    for file in blocked | program.included_by(other_c):
        file.frozen = file not in members
    project.extension_files = members | blocked
    for script in scripts:
        if script.obstacle:
            script.file.leaves(_RULE, script.at, FFI, script.obstacle)
    if mends_all(_RULE, [(script.file, script.at) for script in ready], FFI):
        _convert(project, ready)
        project.has_converted = bool(ready)
        if ready and len(ready) == len(scripts) and not project.uses_cffi:
            for python in project.python:
                setup_script.drop_cffi(python)
    else:
        for file in members:
            file.enabled = ()
    packages = {f"{e.package}/__init__.py" for script in ready for e in script.extensions}
    for user, node in users:
        if user.path in packages:
            user.mends(_RULE, user.start(node), FFI)
        elif not user.calls("create_extension") and _is_imported(project, user):
            user.leaves(
                _RULE, user.start(node), FFI, "no extension that is converted has this file"
            )


def _is_imported(project: Project, file: PythonFile) -> bool:
    """A package that an earlier build generated is often left behind, with no script or user."""
    if posixpath.basename(file.path) != "__init__.py" or "_wrap_function" not in file.text:
        return True
    parent, name = file.path.split("/")[-3:-1] if file.path.count("/") > 1 else ("", "")
    users = (each for each in project.python if each is not file and parent in each.text)
    if not name or any(
        f"{parent}.{name}" in each.text for each in project.python if each.calls("create_extension")
    ):
        return True
    return any(f"{parent}.{name}." in f"{n}." for f in users for _, n in f.imported())


def _is_c(file: CppFile) -> bool:
    return file.path.endswith(".c")


def stays_c(program: Program, file: CppFile) -> bool:
    """cpp_extension.load compiles a .c file as C++, and some rely on that."""
    return _is_c(file) and not program.includers[file] and not is_cpp(program, file)


def _ffi_import(file: PythonFile) -> ast.stmt | None:
    if "ffi" not in file.text:
        return None
    return next((node for node, name in file.imported() if name.startswith(FFI)), None)


def _read(project: Project, file: PythonFile, node: ast.stmt) -> FfiScript:
    program = project.program
    traces = [evaluate(file, program.by_path, has_gpu) for has_gpu in (True, False)]
    with_gpu, without = ([a for each in t.extensions.values() for a in each] for t in traces)
    script = FfiScript(file, file.start(node), BuildScript(file, traces))
    reader = Reader(program, project.scripts, file.path)
    try:
        if file.calls("setup"):
            raise NeedsAPerson("it also calls setup(); move create_extension to its own script")
        reached = {call for trace in traces for call in trace.extensions}
        names = [arguments.get("name") for arguments in with_gpu]
        if not reached.issuperset(script.code.creations):
            raise NeedsAPerson("its call of create_extension cannot be followed without running it")
        if not names or any(arguments.get("name") not in names for arguments in without):
            raise NeedsAPerson("it builds an extension only when it sees no GPU")
        for arguments in with_gpu:
            plain = next((a for a in without if a.get("name") == arguments.get("name")), None)
            extension = reader.read(arguments, plain)
            script.extensions.append(extension)
            script.files |= program.included_by(extension.files)
        Generics(program, script.files)
        for extension in script.extensions:
            bindings(extension, "")
            _check_files(project, extension)
            require_one_meaning(program, extension)
        plan_fate(project, script)
    except NeedsAPerson as obstacle:
        script.obstacle = str(obstacle)
    return script


def _check_files(project: Project, extension: Extension) -> None:
    for file in filter(_is_c, extension.files):
        if includers := project.program.includers[file]:
            raise NeedsAPerson(f"{includers[0].path} includes {file.path}, which would be renamed")
    path = f"{extension.package}/__init__.py"
    if wrapper := project.python_file(path):
        generated_statements(wrapper)
    elif project.has(path):
        raise NeedsAPerson(f"{path} is a link, or could not be read")


def _convert(project: Project, scripts: list[FfiScript]) -> None:
    program = project.program
    extensions = [extension for script in scripts for extension in script.extensions]
    members = sorted({file for script in scripts for file in script.files}, key=lambda f: f.path)
    sources = [file for extension in extensions for file in extension.files]
    c_files = compiled_as_c(program, extensions)
    for file in members:
        file.enabled = RULES.keys()
    Generics(program, set(members)).convert()
    rewrite_tensors(members)
    headers = [file for extension in extensions for file in extension.cuda.headers]
    keep_c_linkage(list(dict.fromkeys(c_files + headers)), [f for f in sources if f not in c_files])
    make_cpp(c_files)
    keep_inlines_apart(c_files, members)
    keep_meaning(program, extensions, c_files)
    need_arguments(extensions)
    for file in dict.fromkeys(filter(_is_c, sources)):
        stem = file.path.removesuffix(".c")
        # Two sources with one stem would be compiled to one object.
        file.new_path = project.free_path(
            f"{stem}_host" if f"{stem}.cu" in program.by_path else stem, ".cpp"
        )
    for script in scripts:
        for extension in script.extensions:
            _write_package(project, extension, script.file)
            for nvcc in extension.nvcc_commands:
                remove_nvcc_command(nvcc.command)
    write_build_scripts(project, scripts)
    for shell_script in project.scripts:
        rename_sources(shell_script, program)


def _write_package(project: Project, extension: Extension, script: PythonFile) -> None:
    folder, line = extension.base, setup_script.wrapper(extension)
    for part in extension.name.split("."):
        folder = posixpath.join(folder, part)
        path, is_last = f"{folder}/__init__.py", folder == extension.package
        if not project.has(path):
            project.create(path, line if is_last else "", [script])
        elif is_last and (wrapper := project.python_file(path)):
            generated = generated_statements(wrapper)
            wrapper.remove_statements(generated)
            at = wrapper.line_start(wrapper.start(generated[0])) if generated else len(wrapper.text)
            if line.strip() not in wrapper.text:
                wrapper.insert_lines(at, line)
