"""A tree's files, parsed, with the files that rules add to it."""

from collections.abc import Collection, Iterator
from itertools import count

from atenport._scan.cpp.file import CppFile
from atenport._scan.cpp.program import Program
from atenport._scan.findings import Finding
from atenport._scan.python.file import PythonFile
from atenport._scan.scripts.file import ScriptFile
from atenport._scan.source import ParseError, Source
from atenport._scan.tree import Change, Tree, language_of

_PARSERS: dict[str, type[Source]] = {"cpp": CppFile, "python": PythonFile}


class Project:
    def __init__(self, tree: Tree, enabled: Collection[str]) -> None:
        self.tree = tree
        self.sources: list[Source] = []
        self.unparsed: dict[str, dict[str, str]] = {"cpp": {}, "python": {}}
        self._written: dict[str, bytes] = {}
        self._reserved: set[str] = set()
        for path, data in sorted(tree.files.items()):
            if language := language_of(path):
                self.sources.append(self._parse(language, path, data, enabled))
        self.python = [each for each in self.sources if isinstance(each, PythonFile)]
        self.scripts = [each for each in self.sources if isinstance(each, ScriptFile)]
        cpp = [each for each in self.sources if isinstance(each, CppFile)]
        self.program = Program(cpp, list(self.unparsed["cpp"].values()))

    def _parse(self, language: str, path: str, data: bytes, enabled: Collection[str]) -> Source:
        try:
            return _PARSERS.get(language, ScriptFile)(path, data, enabled)
        except ParseError as error:
            source = Source(path, data, ())
            source.leaves("unparsed", error.offset, str(error))
            self.unparsed.setdefault(language, {})[path] = source.text
            return source

    def has(self, path: str) -> bool:
        return any(path in paths for paths in (self.tree.files, self.tree.skipped, self._reserved))

    def free_path(self, stem: str, suffix: str) -> str:
        paths = (f"{stem}{f'_{number}' if number > 1 else ''}{suffix}" for number in count(1))
        path = next(path for path in paths if not self.has(path))
        self._reserved.add(path)
        return path

    def write(self, path: str, text: str) -> None:
        """Creates a file, or replaces all of one."""
        self._reserved.add(path)
        self._written[path] = text.encode(errors="surrogateescape")

    def findings(self) -> list[Finding]:
        return [finding for source in self.sources for finding in source.findings()]

    def left(self) -> list[Finding]:
        """The findings for a person, at their places once the changes are made."""
        kept = (each for each in self.sources if each.new_path and each.path not in self._written)
        return [finding for source in kept for finding in source.findings(after_edits=True)]

    def changes(self) -> list[Change]:
        return sorted(self._changes(), key=lambda change: change.new_path or change.old_path or "")

    def _changes(self) -> Iterator[Change]:
        for source in self.sources:
            before = self.tree.files[source.path]
            if source.path in self._written:
                change = Change(source.path, source.path, before, self._written[source.path])
            else:
                after = source.result if source.new_path else b""
                change = Change(source.path, source.new_path, before, after)
            if (change.old_path, change.before) != (change.new_path, change.after):
                yield change
        for path, data in self._written.items():
            if path not in self.tree.files:
                yield Change(None, path, b"", data)
