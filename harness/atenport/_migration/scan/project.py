"""A tree's files, parsed, with the files that rules add to it."""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import count

from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.cpp.program import Program
from atenport._migration.scan.findings import ScanFinding
from atenport._migration.scan.python.file import PythonFile
from atenport._migration.scan.scripts.file import ScriptFile
from atenport._migration.scan.source import ParseError, Source
from atenport._migration.scan.tree import FileChange, FileKind, Tree, language_of

_PARSERS: dict[str, type[Source]] = {"cpp": CppFile, "python": PythonFile}


class Project:
    def __init__(self, tree: Tree, enabled: Collection[str]) -> None:
        self.tree = tree
        self.sources: list[Source] = []
        self.unparsed: dict[str, dict[str, str]] = {"cpp": {}, "python": {}}
        self._created: list[FileChange] = []
        self._reserved: set[str] = set()
        for path, data in sorted(tree.files.items()):
            if language := language_of(path):
                self.sources.append(self._parse(language, path, data, enabled))
        self.python = [each for each in self.sources if isinstance(each, PythonFile)]
        self.scripts = [each for each in self.sources if isinstance(each, ScriptFile)]
        cpp = [each for each in self.sources if isinstance(each, CppFile)]
        self.program = Program(cpp, list(self.unparsed["cpp"].values()), tree.aliases)
        self.documents = [Source(path, data, ()) for path, data in sorted(tree.documents.items())]
        self.extension_files: set[CppFile] = set()  # Those that an ffi script names.
        self.has_converted = False
        self.helpers: dict[str, str] = {}  # The path that each would have, and the one that it has.

    @property
    def uses_cffi(self) -> bool:
        """Whether any of its own code imports it."""
        users = (file for file in self.python if "cffi" in file.text)
        return any(name.partition(".")[0] == "cffi" for f in users for _, name in f.imported())

    def _parse(self, language: str, path: str, data: bytes, enabled: Collection[str]) -> Source:
        try:
            return _PARSERS.get(language, ScriptFile)(path, data, enabled)
        except ParseError as error:
            source = Source(path, data, ())
            source.leaves("unparsed", error.offset, str(error))
            self.unparsed.setdefault(language, {})[path] = source.text
            return source

    def has(self, path: str) -> bool:
        tree = self.tree
        return any(path in each for each in (tree.files, tree.unread, tree.aliases, self._reserved))

    def python_file(self, path: str) -> PythonFile | None:
        return next((file for file in self.python if file.path == path), None)

    def free_path(self, stem: str, suffix: str) -> str:
        paths = (f"{stem}{f'_{number}' if number > 1 else ''}{suffix}" for number in count(1))
        path = next(path for path in paths if not self.has(path))
        self._reserved.add(path)
        return path

    def create(self, path: str, text: str, made_from: Iterable[Source]) -> None:
        self._reserved.add(path)
        data, sources = text.encode(errors="surrogateescape"), (each.path for each in made_from)
        self._created.append(FileChange(None, path, b"", data, made_from=tuple(sources)))

    def findings(self) -> list[ScanFinding]:
        return [found for each in (*self.sources, *self.documents) for found in each.findings()]

    def left(self) -> list[ScanFinding]:
        """The findings for a person, at their places once the changes are made."""
        kept = (each for each in (*self.sources, *self.documents) if each.new_path)
        return [finding for source in kept for finding in source.findings(after_edits=True)]

    def changes(self) -> list[FileChange]:
        return sorted(self._changes(), key=lambda change: change.new_path or change.old_path or "")

    def result(self) -> Tree:
        """The tree as it is once the changes are made."""
        tree, by_path = self.tree, {each.path: each for each in self.sources}
        files = {each.new_path: each.result for each in self.sources if each.new_path}
        files |= {change.new_path: change.after for change in self._created if change.new_path}

        def moved(names: dict[str, str]) -> dict[str, str]:
            renamers = {name: by_path[tree.aliases[name]].renamed for name in names}
            return {renamed(name): renamed(names[name]) for name, renamed in renamers.items()}

        files = dict(sorted(files.items()))
        return replace(tree, files=files, links=moved(tree.links), aliases=moved(tree.aliases))

    def _changes(self) -> Iterator[FileChange]:
        tree = self.tree
        for source in self.sources:
            before, after = tree.files[source.path], source.result if source.new_path else b""
            kind: FileKind = "executable" if source.path in tree.executable else "file"
            if (source.path, before) != (source.new_path, after):
                yield FileChange(source.path, source.new_path, before, after, kind, kind)
        for name, target in tree.links.items():
            file = self.program.by_path.get(name)
            if file and file.new_path != file.path:
                targets = os.fsencode(target), os.fsencode(file.renamed(target))
                yield FileChange(name, file.renamed(name), *targets, "link", "link")
        yield from self._created
