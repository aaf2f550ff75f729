"""The last torch that some code can have been written for, told by the names that it uses."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.cpp.leftovers import th_names
from atenport._migration.scan.cpp.tokens import Directive
from atenport._migration.scan.removed import removed

LIKE = re.compile(r"(?:zeros|ones|empty|full|rand|randn|randint)_like|clone")
_TH_WENT_AFTER = "1.10"
_TO_C = re.compile(r"toC[A-Z]\w+")


class Era(NamedTuple):
    last: tuple[int, ...]
    sign: str  # The name that shows it.

    def __str__(self) -> str:
        return f"PyTorch {'.'.join(map(str, self.last))} or older ({self.sign})"

    @property
    def truncates_division(self) -> bool:
        """`/` on integer tensors did up to 1.5, when `full` also still gave floats."""
        return self.last < (1, 6)

    @property
    def makes_contiguous(self) -> bool:
        """`clone`, `zeros_like` and their kin took no strides from their argument up to 1.4."""
        return self.last < (1, 5)

    @property
    def aligns_corners(self) -> bool:
        return self.last < (1, 3)

    @property
    def compares_to_bytes(self) -> bool:
        return self.last < (1, 2)

    def of(self, subject: str) -> str:
        return f"{subject} in code for {self}"


FFI_ERA = Era((0, 4), "torch.utils.ffi")


def era_of(files: Iterable[CppFile]) -> Era | None:
    signs = (sign for file in files for sign in _signs(file))
    eras = (Era(tuple(map(int, last.split(".")))[:2], name) for last, name in signs)
    return min(eras, default=None)


def _signs(file: CppFile) -> Iterator[tuple[str, str]]:
    """Not what is under an #if, by which code may serve several versions."""
    macros = removed("macro")
    names = {name: macros[name].last for name in file.tokens.vocabulary & macros.keys()}
    names |= dict.fromkeys(th_names(file), _TH_WENT_AFTER)
    members = {name: removed("member").get(f"Tensor::{name}") for name in file.matching(_TO_C)}
    for index in file.tokens.where(["globalContext"]):
        members[file.words[index + 4]] = removed("member").get(f"Context::{file.words[index + 4]}")
    names |= {name: member.last for name, member in members.items() if member}
    for index in file.tokens.where(names.keys() - file.own):
        tests = filter(None, map(file.tokens.directive_at, file.tokens.conditions_at(index)))
        if all(_is_include_guard(file, test) for test in tests):
            yield names[file.words[index]], file.words[index]


def _is_include_guard(file: CppFile, test: Directive) -> bool:
    definition = file.tokens.macros.get(file.words[test.span.start + 2])
    return test.name == "ifndef" and definition is not None and len(definition.span) == 3
