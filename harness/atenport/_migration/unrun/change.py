"""Which statements a patch changes, directly or through a macro or a constant that they use."""

from collections import defaultdict
from collections.abc import Iterable
from difflib import SequenceMatcher
from pathlib import Path

from atenport._migration import snapshots
from atenport._migration.scan.cpp.program import reach
from atenport._migration.scan.helpers.files import unedited_helper
from atenport._migration.scan.project import Project
from atenport._migration.scan.python.kept_instance import lines_of_unedited_base
from atenport._migration.scan.tree import Tree, language_of
from atenport._migration.snapshots import Snapshot
from atenport._migration.unrun import pieces
from atenport._migration.unrun.pieces import Piece

_OTHER_CODE = (".pyx", ".pxd", ".pxi", ".tcc", ".def", ".ptx", ".bat", ".ps1")


def _is_library(path: str, content: bytes) -> bool:
    """A helper header, or the package that only re-exports what was an ffi module."""
    package = Path(path).parent.name
    is_package = content.strip() == f"from ._{package} import *".encode()
    return is_package or bool(unedited_helper(content))


class Sources:
    """A tree's C++ and Python files, less those that do not parse."""

    def __init__(self, snapshot: Snapshot, paths: Iterable[str]) -> None:
        files = {path: snapshot[path].content for path in paths if language_of(path)}
        project = Project(Tree(Path(), files), ())
        self.program = project.program
        self.pieces = {file.path: pieces.of_cpp(file) for file in self.program}
        self.pieces |= {file.path: pieces.of_python(file) for file in project.python}
        self.all = [piece for file in self.pieces.values() for piece in file]


class Change:
    def __init__(self, old: Snapshot, new: Snapshot) -> None:
        # A helper header or class is a library until it is edited: only its callers have to run.
        added = (name for name in new.keys() - old.keys() if _is_library(name, new[name].content))
        names = sorted({*snapshots.changed(old, new)}.difference(added))
        self.before = Sources(old, (name for name in names if name in old))
        self.after = Sources(new, (name for name, file in new.items() if file.kind != "link"))
        self.respelt: set[Piece] = set()  # They raise an error, as what they replace did.
        self.opaque = [  # Code in which no statements are told apart.
            name
            for name in names
            if name in new and name not in self.after.pieces and _is_code(name, new[name])
        ]
        self._edited: set[Piece] = set()
        self._redefined: set[str] = set()
        for name in self.after.pieces.keys() & names:
            was = name if name in old else name.removesuffix("pp")  # As x.c becomes x.cpp.
            library = lines_of_unedited_base(new[name].content)
            own = [piece for piece in self.after.pieces[name] if piece.line not in library]
            self._compare(self.before.pieces.get(was, []), own)
        users = defaultdict(list)
        for piece in self.after.all:
            for name in piece.mentions:
                users[name].append(piece)
        self.pieces = reach(
            self._edited.union(*(users[name] for name in self._redefined)),
            lambda piece: (user for name in piece.defines for user in users[name]),
        )

    def _compare(self, old: list[Piece], new: list[Piece]) -> None:
        before, after = ([(p.function, p.conditions, p.text) for p in side] for side in (old, new))
        for tag, a, b, c, d in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
            if tag == "equal":
                continue
            gone, come = old[a:b], new[c:d]
            self._edited.update(come)
            self._redefined.update(*(piece.defines for piece in gone))
            if any(piece.raises for piece in gone):
                self.respelt.update(piece for piece in come if piece.raises)
            # What is only taken away is judged by the place where it was.
            places = {piece.function for piece in gone} - {piece.function for piece in come}
            if following := next(iter(new[d:]), None):
                self._edited.update([following] if following.function in places - {""} else [])
            if "" in places:
                self._edited.update([piece for piece in new if not piece.function][:1])

    def removed_functions(self) -> list[tuple[str, str]]:
        """The public ones of Python, by path and name."""
        old, new = (
            {(p.path, p.function) for p in side.all if language_of(p.path) == "python"}
            for side in (self.before, self.after)
        )
        return sorted(
            (path, name)
            for path, name in old - new
            if name and "._" not in f".{name}" and path not in self.opaque
        )


def _is_code(name: str, file: snapshots.File) -> bool:
    if file.kind == "link":
        return False
    is_script = file.content.startswith(b"#!")
    return bool(language_of(name)) or is_script or Path(name).suffix in _OTHER_CODE
