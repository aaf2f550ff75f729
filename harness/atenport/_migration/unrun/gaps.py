"""Sets what a patch changes against what ran, and says what would close each gap."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from atenport._migration.results import Gap
from atenport._migration.scan.cpp.program import reach
from atenport._migration.scan.tree import language_of
from atenport._migration.unrun.change import Change
from atenport._migration.unrun.pieces import Piece
from atenport._migration.unrun.trace import Counts, Ran

_CUDA = re.compile(r"cuda|nvcc|\.cuh?$", re.IGNORECASE)
_WITH_CUDA = re.compile(r"#\s*(ifdef|if\s+defined|if)[\s(]+\w*(?<!NO_)(?<!WITHOUT_)CUDA\w*\)?")
_INCLUDES_CUDA = re.compile(r"#\s*include.*(cuda|CUDA|THC)")
_IF_CUDA = re.compile(r"if (?!.*\b(not|or)\b)[\w.() >-]*\bis_cuda[() ]*")
_NEEDS_GPU = "It is for CUDA, and no call ran on a GPU. Record CUDA calls on a machine with one."


def _is_named_for_cuda(path: str) -> bool:
    return bool(_CUDA.search(PurePosixPath(path).name))


@dataclass
class Reached:
    change: Change
    counts: Counts
    sources: Collection[str]  # Those that were compiled.
    scripts: Collection[str]  # The build scripts that ran.
    uncalled: Collection[str]  # Native entry points with no compared call.
    built_cuda: bool
    ran_cuda: bool

    def gaps(self) -> Iterator[Gap]:
        unrun = defaultdict(list)
        for piece in self.change.after.all:
            if piece in self.change.pieces and not self._ran(piece):
                is_apart = piece.function and piece.path in self._used
                name = f"{piece.path}:{piece.function}" if is_apart else piece.path
                unrun[name, not self.ran_cuda and self._is_for_cuda(piece)].append(piece)
        for (name, needs_gpu), pieces in unrun.items():
            lines = {p.line for p in pieces if p.lines} or {p.line for p in pieces}
            why = _NEEDS_GPU if needs_gpu else self._why(pieces)
            yield Gap(name, why, tuple(sorted(lines)), needs_gpu)
        for path in (each for each in self.change.opaque if each not in self.scripts):
            yield Gap(
                path, "atenport cannot run this file, or see what runs of it. Try it yourself."
            )

    @cached_property
    def _used(self) -> set[str]:
        """The files that were compiled or imported."""
        program = self.change.after.program
        compiled = program.included_by(file for file in program if file.path in self.sources)
        return {*(file.path for file in compiled), *self.counts}

    def _is_for_cuda(self, piece: Piece) -> bool:
        """Only a GPU could run it. This must not take in any code for the CPU."""
        if piece.path in self.scripts or piece.path.endswith((".cu", ".cuh")):
            return True
        if self.built_cuda:
            is_left_for_cuda = _is_named_for_cuda(piece.path)
        else:
            is_left_for_cuda = piece.path not in self._used and piece.path in self._cuda_files
        return bool(
            (is_left_for_cuda and language_of(piece.path) == "cpp")
            or any(map(_WITH_CUDA.fullmatch, piece.conditions))
            or any(_IF_CUDA.fullmatch(scope.guard) for scope in piece.outwards())
        )

    @cached_property
    def _cuda_files(self) -> set[str]:
        """With what they include, such as generic files."""
        program = self.change.after.program
        paths = {
            piece.path
            for piece in self._native
            if _is_named_for_cuda(piece.path) or _INCLUDES_CUDA.match(piece.text)
        }
        return paths | {f.path for f in program.included_by(f for f in program if f.path in paths)}

    def _ran(self, piece: Piece) -> bool:
        if piece.path in self.scripts:
            return self.built_cuda or not (self._has_kernels and _CUDA.search(piece.text))
        is_left_out = not self.built_cuda and any(map(_WITH_CUDA.fullmatch, piece.conditions))
        if is_left_out or piece.path not in self._used or self._entry_of(piece):
            return False
        if piece.declares or (
            language_of(piece.path) == "cpp" and piece.function in self._launched
        ):
            return True
        # Another spelling of an error cannot give a wrong answer, so its function is enough.
        return self._was_called(piece) if piece in self.change.respelt else self._was_reached(piece)

    def _was_called(self, piece: Piece) -> bool:
        """Its function."""
        file = self.change.after.pieces[piece.path]
        return any(self._counted(p for p in file if p.function == piece.function))

    def _was_reached(self, piece: Piece) -> bool:
        """One with no counted line of its own is judged by its block, or else by the next above."""
        for scope in piece.outwards():
            if scope.declares or scope.function != piece.function:
                break
            alike = (p for p in scope.within() if p.conditions == piece.conditions)
            own = self._counted([scope]) if scope.conditions == piece.conditions else []
            seen = own if own and scope is piece else self._counted(alike) or own
            if seen or scope.guard:  # A branch with no counted line, as in a macro, is not known.
                return any(seen)
        return False

    def _counted(self, pieces: Iterable[Piece]) -> list[bool]:
        """For each of their lines that holds code, whether it ran."""
        seen = []
        for piece in pieces:
            counts = self.counts.get(piece.path, {})
            unlisted = Ran.NO if language_of(piece.path) == "python" else None
            needed = Ran.WHOLLY if piece.shares_line else Ran.PARTLY
            marks = (counts.get(line, unlisted) for line in piece.lines)
            seen += [mark >= needed for mark in marks if mark is not None]
        return seen

    @cached_property
    def _native(self) -> list[Piece]:
        return [piece for piece in self.change.after.all if language_of(piece.path) == "cpp"]

    @cached_property
    def _has_kernels(self) -> bool:
        return any(piece.path.endswith(".cu") for piece in self._native)

    @cached_property
    def _mentions(self) -> dict[str, set[str]]:
        """The names in each native function and macro."""
        mentions = defaultdict[str, set[str]](set)
        for piece in self._native:
            for name in filter(None, (piece.function, *piece.defines)):
                mentions[name] |= piece.mentions
        return mentions

    def _reach(self, names: Iterable[str]) -> set[str]:
        return reach(names, lambda name: self._mentions.get(name, ()))

    @cached_property
    def _launched(self) -> set[str]:
        """A GPU counts no lines. A kernel ran if its launch did, and so did all that it calls."""
        if not self.ran_cuda:
            return set()
        kernels = {p.function for p in self._native if "__global__" in p.mentions} - {""}
        macros = {name for piece in self._native for name in piece.defines}
        hosts = (p for p in self._native if p.function not in kernels and self._was_reached(p))
        named = reach(
            (name for piece in hosts for name in piece.mentions),
            lambda name: self._mentions[name] if name in macros else (),
        )
        return self._reach(named & kernels) - {""}

    def _entry_of(self, piece: Piece) -> str | None:
        """The uncalled entry point that it binds. A binding runs on import, which shows nothing."""
        words = next((p.mentions for p in piece.outwards() if "def" in p.mentions), ())
        return next((e for e in self.uncalled if f'"{e.rpartition(".")[2]}"' in words), None)

    @cached_property
    def _behind_entries(self) -> dict[str, set[str]]:
        named = defaultdict[str, set[str]](set)
        for piece in self._native:
            if entry := self._entry_of(piece):
                named[entry] |= piece.mentions
        return {entry: self._reach(names) for entry, names in named.items()}

    def _why(self, pieces: list[Piece]) -> str:
        path, function = pieces[0].path, pieces[0].function
        is_python = language_of(path) == "python"
        if path not in self._used:
            verb = "imported by any compared call" if is_python else "compiled"
            return f"It was not {verb}. Record a call that uses it."
        entries = {entry for entry, names in self._behind_entries.items() if function in names}
        if entries := entries.union(filter(None, map(self._entry_of, pieces))):
            return f"Record a call of {' or '.join(sorted(entries))}."
        if not function or self._was_called(pieces[0]):
            return "No compared call was seen to reach these lines. Record one whose arguments do."
        if is_python and function.endswith(".backward"):
            return (
                "No compared call took this gradient. Record the function or module that applies "
                "it, with an input that requires a gradient."
            )
        return "It was never called. Record a call that leads to it."
