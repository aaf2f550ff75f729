"""What one ffi extension is made of, read from its build script and the nvcc commands near it."""

import posixpath
import re
from dataclasses import dataclass
from typing import Any

from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.cpp.program import Program, nearest
from atenport._migration.scan.ffi.script import ROOT, Unknown, folder_of
from atenport._migration.scan.scripts.commands import Compilation, compilations
from atenport._migration.scan.scripts.file import ScriptFile
from atenport._migration.scan.scripts.flags import ARCHITECTURE_OPTIONS, options

_PATH_OPTIONS = ("include_dirs", "library_dirs")
_PLAIN_OPTIONS = ("define_macros", "libraries", "extra_compile_args", "extra_link_args")
_UNIMPORTANT = ("verbose", "package", "with_cuda")
# Torch's builder chooses the architectures, the standard, the host compiler and its own headers.
_SET_BY_TORCH = re.compile(
    rf"--?({ARCHITECTURE_OPTIONS}|std|ccbin)[ =].*|-m64"
    r"|(-Xcompiler|--compiler-options)[ =]'?-fPIC'?|-I ?/.*(torch|cuda|python).*"
)
_UNKNOWN_BUT_HARMLESS = re.compile(
    r"(?i)\$[<^]|-ccbin.*|.*(arch|gencode).*|-I.*(torch|cuda|python|/lib/include(/THC?)?$).*"
)


class NeedsAPerson(Exception):
    """Why the extension cannot be converted."""


@dataclass
class Parts:
    """One way to build it: with a GPU in sight, or without."""

    headers: list[CppFile]
    sources: list[CppFile]
    kernels: list[CppFile]  # The sources of the objects that nvcc made beforehand.
    options: dict[str, list[Any]]
    names: dict[CppFile, str]  # Each source as the script names it, which may be through a link.


@dataclass
class Extension:
    name: str
    base: str  # The folder that the dotted name starts from.
    cuda: Parts
    cpu: Parts | None  # None if it cannot be built without CUDA.
    nvcc_commands: list[Compilation]
    nvcc_flags: list[str]

    @property
    def package(self) -> str:
        return posixpath.join(self.base, *self.name.split("."))

    @property
    def module(self) -> str:
        return "_" + self.name.rpartition(".")[2]

    @property
    def variants(self) -> list[Parts]:
        return [self.cuda, self.cpu] if self.cpu else [self.cuda]

    @property
    def files(self) -> list[CppFile]:
        files = (each.headers + each.sources + each.kernels for each in self.variants)
        return list(dict.fromkeys(file for listed in files for file in listed))


class Reader:
    def __init__(self, program: Program, scripts: list[ScriptFile], script_path: str) -> None:
        self.program, self.script_path = program, script_path
        self.known = [each for file in scripts for each in compilations(file, folder_of(file.path))]
        self.commands: list[Compilation] = []
        self.flags: list[list[str]] = []  # Of each kernel.
        self.include_folders: list[str] = []

    def read(self, with_gpu: dict[str, Any], without: dict[str, Any] | None) -> Extension:
        name = with_gpu.get("name")
        if not isinstance(name, str) or not re.fullmatch(r"(?a)\w+(\.\w+)*", name):
            raise NeedsAPerson("the extension's name is not a plain string")
        folder = folder_of(self.script_path)
        anchor = _known(with_gpu, "relative_to", "./")[0]
        base = self._inside(posixpath.dirname(posixpath.join(folder, anchor)))
        self.commands, self.flags, self.include_folders = [], [], []
        cuda = self._parts(with_gpu, base, has_gpu=True)
        is_cuda_only = not without or without.get("with_cuda") or not without.get("sources")
        cpu = None if not without or is_cuda_only else self._parts(without, base, has_gpu=False)
        if any(sorted(flags) != sorted(self.flags[0]) for flags in self.flags):
            raise NeedsAPerson("its nvcc commands differ in their flags, and torch takes one list")
        links = (flag for nvcc in self.commands for flag in nvcc.link_flags)
        cuda.options["extra_link_args"] += [flag for flag in links if not flag.startswith("-lTH")]
        cuda.options["include_dirs"] += self.include_folders
        return Extension(name, base, cuda, cpu, self.commands, next(iter(self.flags), []))

    def _parts(self, arguments: dict[str, Any], base: str, has_gpu: bool) -> Parts:
        def paths(option: str) -> list[str]:
            full = (posixpath.join(ROOT, base, path) for path in _known(arguments, option, []))
            return [posixpath.normpath(path) for path in full]

        handled = {"name", "headers", "sources", "relative_to", "extra_objects"}
        if odd := arguments.keys() - handled.union(_PATH_OPTIONS, _PLAIN_OPTIONS, _UNIMPORTANT):
            raise NeedsAPerson(f"its option {min(odd)} is not known")
        given = {name: paths(name) for name in _PATH_OPTIONS}
        given |= {name: _known(arguments, name, []) for name in _PLAIN_OPTIONS}
        # Some scripts link the kernels even when they leave out what calls them.
        objects = paths("extra_objects") if has_gpu else []
        return Parts(
            [self._file(path) for path in paths("headers")],
            [self._file(path) for path in paths("sources")],
            list(dict.fromkeys(file for path in objects for file in self._sources_of(path))),
            given,
            {self._file(path): self._inside(path) for path in paths("sources")},
        )

    def _inside(self, path: str) -> str:
        path = posixpath.normpath(path)
        if not f"{path}/".startswith(f"{ROOT}/"):
            raise NeedsAPerson(f"{path.removeprefix('/')} is outside the tree")
        return path.removeprefix(ROOT).lstrip("/")

    def _file(self, path: str) -> CppFile:
        if file := self.program.by_path.get(self._inside(path)):
            return file
        raise NeedsAPerson(f"{self._inside(path)} is missing, or could not be read")

    def _sources_of(self, path: str) -> list[CppFile]:
        program, name = self.program, posixpath.basename(path)
        makers = [each for each in self.known if posixpath.basename(each.output or "") == name]
        # A Makefile's pattern rule makes any object below it.
        makers = makers or [e for e in self.known if e.output == "$@" and _is_above(e, path)]
        closest = nearest((each.command.script.path for each in makers), self.script_path)
        chosen = [each for each in makers if each.command.script.path in closest]
        # A script further up often repeats the command, to build several extensions.
        repeats = [each for each in makers if each in chosen or _is_above(each, path)]
        self.commands += repeats
        spellings = sorted(map(self._flags_of, repeats), key=len)
        self.flags += [flags for flags in spellings if not set(flags) < set(spellings[-1])]
        wanted = [posixpath.basename(source) for each in chosen for source in each.sources]
        wanted = wanted or [re.sub(r"([._]cu)?\.\w+$", ".cu", name)]
        sources: list[CppFile] = []
        for each in dict.fromkeys(wanted):
            units = (p for p in program.by_name[each] if not program.includers[program.by_path[p]])
            found = {program.by_path[p] for p in nearest(units, path.removeprefix(f"{ROOT}/"))}
            if len(found) != 1:
                raise NeedsAPerson(f"no single source of {name} could be found")
            sources += found
        return sources

    def _flags_of(self, nvcc: Compilation) -> list[str]:
        script, first = nvcc.command.script, nvcc.command.words[0]
        for word in nvcc.unknown:
            if not _UNKNOWN_BUT_HARMLESS.fullmatch(word):
                where = f"{script.path}:{script.line_of(first.start)}"
                raise NeedsAPerson(f"nvcc is given {word} at {where}; spell it out, and run again")
        flags: list[str] = []
        for option in options(nvcc.flags):
            if _SET_BY_TORCH.fullmatch(" ".join(option)):
                continue
            if option[0].startswith("-I"):
                folder = posixpath.join(nvcc.command.folder, "".join(option)[2:])
                self.include_folders.append(posixpath.normpath(folder))
            else:
                flags += ["".join(option)] if option[0] in ("-D", "-U") else option
        return flags


def _known(arguments: dict[str, Any], option: str, default: Any) -> list[Any]:
    """A list of strings, or of pairs for define_macros."""
    value = arguments.get(option) or default
    items = value if isinstance(value, list) else [value]
    for item in items:
        is_pair = option == "define_macros" and isinstance(item, list)
        for each in item if is_pair else [item]:
            if not isinstance(each, str | int | None if is_pair else str):
                where = f" on line {each.line}" if isinstance(each, Unknown) else ""
                raise NeedsAPerson(f"{option} is computed{where}; spell it out, and run again")
    return [tuple(item) if isinstance(item, list) else item for item in items]


def _is_above(nvcc: Compilation, path: str) -> bool:
    return path.startswith(f"{folder_of(nvcc.command.script.path)}/")
