"""All the C, C++ and CUDA files of a tree, and which includes which."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.cpp.tokens import Directive

T = TypeVar("T")

_MAY_BE_TORCH = re.compile(r"(?:TH|AT_)\w+")


def reach(starts: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> set[T]:
    found = set(starts)
    pending = list(found)
    while pending:
        for other in neighbours(pending.pop()):
            if other not in found:
                found.add(other)
                pending.append(other)
    return found


def nearest(paths: Iterable[str], to: str) -> list[str]:
    """Those that share the most leading folders with `to`."""
    shared = {path: len(posixpath.commonprefix([path.split("/"), to.split("/")])) for path in paths}
    most = max(shared.values(), default=0)
    return [path for path, folders in shared.items() if folders == most]


class Program:
    def __init__(self, files: list[CppFile], unparsed: list[str], aliases: dict[str, str]) -> None:
        self.files = files
        self.by_path = {file.path: file for file in files}
        self.by_path |= {k: self.by_path[v] for k, v in aliases.items() if v in self.by_path}
        self.unparsed_words = {word for text in unparsed for word in re.findall(r"\w+", text)}
        self.by_name: dict[str, list[str]] = defaultdict(list)
        for path in self.by_path:
            self.by_name[posixpath.basename(path)].append(path)
        self.includes: dict[CppFile, list[CppFile]] = defaultdict(list)
        self.includers: dict[CppFile, list[CppFile]] = defaultdict(list)
        for file in files:
            for directive in file.tokens.directives:
                if included := self.resolve(file, directive):
                    self.includes[file].append(included)
                    self.includers[included].append(file)
        self._mark_own_names()

    def __iter__(self) -> Iterator[CppFile]:
        return iter(self.files)

    def resolve(self, file: CppFile, directive: Directive) -> CppFile | None:
        """The project's own file that an #include means. The search path is not known."""
        if not directive.header:
            return None
        header, folder = directive.header.replace("\\", "/"), posixpath.dirname(file.path)
        beside = self.by_path.get(posixpath.normpath(posixpath.join(folder, header)))
        if directive.quoted and beside and beside is not file:
            return beside
        paths = [
            path
            for path in self.by_name.get(posixpath.basename(header), ())
            if f"/{path}".endswith(f"/{header}")
            and not _only_resembles_torchs(path, header, file)
            and self.by_path[path] is not file
        ]
        return self.by_path[nearest(paths, file.path)[0]] if paths else None

    def included_by(self, files: Iterable[CppFile]) -> set[CppFile]:
        """These files and all that they include."""
        return reach(files, self.includes.__getitem__)

    def compiled_with(self, files: Iterable[CppFile]) -> set[CppFile]:
        """Every file that shares a translation unit with one of these."""
        return self.included_by(reach(files, self.includers.__getitem__))

    def _mark_own_names(self) -> None:
        definers = defaultdict(list)
        for file in self.files:
            names = file.matching(_MAY_BE_TORCH)
            defined = names.intersection(file.tokens.macros)
            defined.update(
                file.words[i] for i in file.tokens.where(names - defined) if _defines(file, i)
            )
            for name in defined:
                definers[name].append(file)
        for name, files in definers.items():
            for file in self.compiled_with(files):
                file.own.add(name)


def _only_resembles_torchs(path: str, header: str, user: CppFile) -> bool:
    """<THC/THC.h> means torch's where the project's own THC.h is at hand by its bare name."""
    folder, name = posixpath.split(path)
    is_also_bare = name != header and any(each.header == name for each in user.tokens.directives)
    return header.startswith("TH") and (folder == posixpath.dirname(user.path) or is_also_bare)


def _defines(file: CppFile, index: int) -> bool:
    words = file.words
    if words[index - 1] in ("struct", "class", "using"):
        return words[index + 1] in ("{", ":", "=")
    return (
        words[index + 1] == "("
        and words[index - 1] not in (";", "{", "}", ",")  # Most are, and no type ends so.
        and not words[index].endswith("_")  # As in `void THTensor_(own)(...)`.
        and file.is_declared(index)
        and not file.function_at(index)
        and not file.tokens.directive_at(index)
    )
