"""What becomes of an ffi build script: a setup.py takes its place, or it stays and is edited."""

import ast
import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import product

from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.cpp.program import Program
from atenport._migration.scan.ffi import setup_script
from atenport._migration.scan.ffi.bindings import bindings
from atenport._migration.scan.ffi.commands import plain_runs, run_setup_instead
from atenport._migration.scan.ffi.extension import Extension, NeedsAPerson
from atenport._migration.scan.ffi.own_code import BuildScript
from atenport._migration.scan.helpers.files import helper_beside
from atenport._migration.scan.project import Project
from atenport._migration.scan.python.file import PythonFile

_CUDA_WORDS = ("THCState", "THCudaTensor", "cudaStream_t")
_RUNNERS = ("system", "call", "check_call", "check_output", "run", "Popen")
_NVCC_COMMAND = re.compile(r"nvcc\b(?! -V| --version)")


@dataclass
class FfiScript:
    file: PythonFile
    at: int
    code: BuildScript
    extensions: list[Extension] = field(default_factory=list)
    files: set[CppFile] = field(default_factory=set)
    obstacle: str = ""
    stays: bool = False
    used_elsewhere: set[str] = field(default_factory=set)  # Names that its importers may want.


def plan_fate(project: Project, script: FfiScript) -> None:
    """A script goes only if a setup.py can take its place in every way."""
    file, tree, name = script.file, project.tree, posixpath.basename(script.file.path)
    if link := next((link for link in tree.links if tree.aliases[link] == file.path), None):
        raise NeedsAPerson(f"{link} is a link to it, and may build other files")
    if file.calls(*_RUNNERS) and any(map(_NVCC_COMMAND.search, _strings(file))):
        raise NeedsAPerson("it runs nvcc itself; move that command to a shell script")
    module = name.removesuffix(".py")
    others = [each for each in project.python if each is not file and module in each.text]
    bases = {extension.base for extension in script.extensions}
    for other in others:
        listed = setup_script.cffi_modules(other).values()
        can_extend = setup_script.setup_call(other) and bases == {posixpath.dirname(other.path)}
        is_unclear = f"{name}:" in other.text and not all(path in tree.files for path in listed)
        if is_unclear or (file.path in listed and not can_extend):
            raise NeedsAPerson(f"{other.path} names it in cffi_modules, which cannot be edited")
    importers = [e for e in others if any(module in n.split(".") for _, n in e.imported())]
    for importer in importers:
        script.used_elsewhere |= {node.attr for node in importer.nodes(ast.Attribute)}
        script.used_elsewhere |= {node.name for node in importer.nodes(ast.alias)}
        if any(key.startswith("*") for key in importer.imports):
            script.used_elsewhere |= {node.id for node in importer.nodes(ast.Name)}
    for text in project.unparsed["python"].values():  # Python 2 is as old as ffi.
        if module in (words := set(re.findall(r"\w+", text))):
            script.used_elsewhere |= words
    is_needed = name == "setup.py" or script.used_elsewhere or _is_named(project, others, module)
    script.stays = bool(is_needed) or not script.code.is_only_ffi
    if script.stays:
        if len(bases) > 1:
            raise NeedsAPerson("its extensions are named from different folders")
        script.code.check_editable(script.used_elsewhere)


def _is_named(project: Project, python: list[PythonFile], module: str) -> bool:
    """Whether some file may use a script of this name in a way that cannot be updated."""
    naming = re.compile(r"(?<![\w.-])(?:{0}\.py(?![\w:])|-m +{0}\b)".format(re.escape(module)))
    namesakes = [e.path for e in project.python if posixpath.basename(e.path) == f"{module}.py"]
    for shell in project.scripts:
        mentions = naming.findall(" ".join(w.text for words in shell.commands for w in words))
        if mentions and len(mentions) > sum(len(list(plain_runs(shell, p))) for p in namesakes):
            return True
    return any(naming.search(text) for file in python for text in _strings(file))


def _strings(file: PythonFile) -> list[str]:
    """But for docstrings."""
    nodes = (n for n in file.nodes(ast.Constant) if not isinstance(file.parents[n], ast.Expr))
    return [node.value for node in nodes if isinstance(node.value, str)]


def write_build_scripts(project: Project, scripts: list[FfiScript]) -> None:
    """Those that go leave one setup script in each folder that extensions are named from."""
    program = project.program
    by_base: dict[str, list[tuple[PythonFile, setup_script.Target]]] = defaultdict(list)
    for script in scripts:
        targets = [_target(project, extension) for extension in script.extensions]
        if script.stays:
            functions = setup_script.build_functions(program, targets, script.file)
            script.code.edit(functions, script.used_elsewhere)
            _rename_in_strings(script.file, program, targets[0].extension.base)
        else:
            script.file.new_path = None
            for target in targets:
                by_base[target.extension.base].append((script.file, target))
    kept = {script.file.path for script in scripts if script.stays}
    gone = {script.file.path for script in scripts} - kept
    listers = [
        f for f in project.python if kept.intersection(setup_script.cffi_modules(f).values())
    ]
    for base, pairs in by_base.items():
        files, targets = [file for file, _ in pairs], [target for _, target in pairs]
        path = posixpath.join(base, "setup.py")
        own = project.python_file(path)
        if own and own.new_path and setup_script.setup_call(own):
            setup_script.extend_setup_script(own, program, targets, gone, kept)
            listers = [each for each in listers if each is not own]
        else:
            if project.has(path):
                path = project.free_path(posixpath.join(base, "setup_extension"), ".py")
            text = setup_script.new_setup_script(program, targets, posixpath.basename(path))
            project.create(path, text.replace("\n", files[0].newline), files)
        for file, shell_script in product(dict.fromkeys(files), project.scripts):
            for command in plain_runs(shell_script, file.path):
                run_setup_instead(command, path)
    for lister in listers:
        setup_script.extend_setup_script(lister, program, [], gone, kept)


def _rename_in_strings(script: PythonFile, program: Program, base: str) -> None:
    for node in script.nodes(ast.Constant):
        name = str(node.value)
        file = program.by_path.get(posixpath.normpath(posixpath.join(base, name)))
        if file and file.new_path != file.path:
            script.replace(node, script.source(node).replace(name, file.renamed(name)))


def _target(project: Project, extension: Extension) -> setup_script.Target:
    first = (extension.cuda.headers or extension.files)[0]
    stem = f"{extension.module.strip('_')}_bindings"
    path = project.free_path(posixpath.join(posixpath.dirname(first.path), stem), ".cpp")
    headers = [header for parts in extension.variants for header in parts.headers]
    text = bindings(extension, path, lambda: helper_beside(project, first, "old_th_pointer.h"))
    project.create(path, text.replace("\n", first.newline), headers)
    uses_cuda = (
        bool(extension.cuda.kernels)
        or extension.cpu is None
        or extension.cpu.sources != extension.cuda.sources
        or any(file.tokens.vocabulary.intersection(_CUDA_WORDS) for file in extension.cuda.sources)
    )
    return setup_script.Target(extension, path, uses_cuda)
