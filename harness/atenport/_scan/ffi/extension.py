"""What one ffi extension is made of, read from its build script and the nvcc commands near it."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from atenport._scan.cpp.file import CppFile
from atenport._scan.cpp.program import Program, nearest
from atenport._scan.ffi.script import ROOT, Unknown
from atenport._scan.scripts.file import ScriptFile, Word

_PATH_OPTIONS = ("include_dirs", "library_dirs")
_PLAIN_OPTIONS = ("define_macros", "libraries", "extra_compile_args", "extra_link_args")
_UNIMPORTANT = ("verbose", "package", "with_cuda")
_KEPT_NVCC_FLAG = re.compile(
    r"-D\w\S*|-O\d|--?use_fast_math|--?(?:fmad|ftz|prec-\w+)=\w+|--expt-\S+"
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


@dataclass
class Extension:
    name: str
    base: str  # The folder that the dotted name starts from.
    cuda: Parts
    cpu: Parts | None  # None if it cannot be built without CUDA.
    nvcc_commands: list[tuple[ScriptFile, list[Word]]]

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

    @property
    def nvcc_flags(self) -> list[str]:
        texts = (" ".join(word.unquoted for word in words) for _, words in self.nvcc_commands)
        flags = (flag for text in texts for flag in text.replace("-D ", "-D").split())
        return [f for f in dict.fromkeys(flags) if _KEPT_NVCC_FLAG.fullmatch(f) and "$" not in f]


class Reader:
    def __init__(self, program: Program, scripts: list[ScriptFile], script_path: str) -> None:
        self.program, self.scripts, self.script_path = program, scripts, script_path
        self.commands: list[tuple[ScriptFile, list[Word]]] = []

    def read(self, with_gpu: dict[str, Any], without: dict[str, Any] | None) -> Extension:
        name = with_gpu.get("name")
        if not isinstance(name, str) or not re.fullmatch(r"(?a)\w+(\.\w+)*", name):
            raise NeedsAPerson("the extension's name is not a plain string")
        folder = posixpath.join(ROOT, posixpath.dirname(self.script_path))
        anchor = _known(with_gpu, "relative_to", "./")[0]
        base = self._inside(posixpath.dirname(posixpath.join(folder, anchor)))
        self.commands = []
        cuda = self._parts(with_gpu, base, has_gpu=True)
        is_cuda_only = not without or without.get("with_cuda") or not without.get("sources")
        cpu = None if not without or is_cuda_only else self._parts(without, base, has_gpu=False)
        return Extension(name, base, cuda, cpu, self.commands)

    def _parts(self, arguments: dict[str, Any], base: str, has_gpu: bool) -> Parts:
        def paths(option: str) -> list[str]:
            full = (posixpath.join(ROOT, base, path) for path in _known(arguments, option, []))
            return [posixpath.normpath(path) for path in full]

        handled = {"name", "headers", "sources", "relative_to", "extra_objects"}
        if odd := arguments.keys() - handled.union(_PATH_OPTIONS, _PLAIN_OPTIONS, _UNIMPORTANT):
            raise NeedsAPerson(f"its option {min(odd)} is not known")
        options = {name: paths(name) for name in _PATH_OPTIONS}
        options |= {name: _known(arguments, name, []) for name in _PLAIN_OPTIONS}
        # Some scripts link the kernels even when they leave out what calls them.
        objects = paths("extra_objects") if has_gpu else []
        return Parts(
            [self._file(path) for path in paths("headers")],
            [self._file(path) for path in paths("sources")],
            list(dict.fromkeys(file for path in objects for file in self._sources_of(path))),
            options,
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
        commands = [(s, words) for s, words in _nvcc_commands(self.scripts) if _makes(words, name)]
        closest = nearest((script.path for script, _ in commands), self.script_path)
        # A script further up often repeats the command, to build several extensions.
        self.commands += [
            (script, words)
            for script, words in commands
            if script.path in closest or path.startswith(posixpath.dirname(f"{ROOT}/{script.path}"))
        ]
        commands = [(script, words) for script, words in commands if script.path in closest]
        wanted = [
            posixpath.basename(word.unquoted)
            for _, words in commands
            for word in words
            if word.unquoted.endswith(".cu")
        ] or [re.sub(r"([._]cu)?\.\w+$", ".cu", name)]
        sources = []
        for each in dict.fromkeys(wanted):
            units = (p for p in program.by_name[each] if not program.includers[program.by_path[p]])
            found = nearest(units, path.removeprefix(f"{ROOT}/"))
            if len(found) != 1:
                raise NeedsAPerson(f"no single source of {name} could be found")
            sources.append(program.by_path[found[0]])
        return sources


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


def _nvcc_commands(scripts: list[ScriptFile]) -> Iterator[tuple[ScriptFile, list[Word]]]:
    for script in scripts:
        for words in script.commands:
            if "nvcc" in words[0].text.lower() and "=" not in words[0].text:
                yield script, words


def _makes(words: list[Word], name: str) -> bool:
    return any(
        flag.text == "-o" and posixpath.basename(output.unquoted) == name
        for flag, output in zip(words, words[1:], strict=False)
    )
