"""A variable of an enum was an unsigned int in C, or an int if some value was negative.

C++ would compute with it as an int, and would refuse to put a plain number in it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from atenport._migration.scan.cpp.declarations import declared_at
from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.cpp.program import Program

_AS_A_NUMBER = frozenset({"-", "<", ">", "<=", ">=", "~", "/", "%"})


@dataclass
class _Enum:
    at: int
    closing: int
    tag: str
    is_typedef: bool
    integer: str | None  # None if its values cannot be told.


def _enums(file: CppFile) -> Iterator[_Enum]:
    words = file.words
    for index in file.tokens.where(["enum"]):
        brace = index + 1 + (words[index + 1] != "{")
        if words[brace] != "{" or file.tokens.directive_at(index):
            continue
        closing = file.tokens.partner[brace]
        signs = [i for i in range(brace, closing) if words[i] in ("-", "~")]
        is_negative = any(words[i - 1] == "=" and words[i + 2] in (",", "}") for i in signs)
        integer = "int" if is_negative else None if signs else "unsigned int"
        tag = words[index + 1] if brace > index + 1 else ""
        if tag or words[closing + 1] != ";":
            yield _Enum(index, closing, tag, words[index - 1] == "typedef", integer)


def doubtful_enums(
    program: Program, file: CppFile, c_files: list[CppFile], is_shared: bool
) -> Iterator[tuple[int, str]]:
    for enum in _enums(file):
        if enum.integer is None:
            yield enum.at, "the values decide whether this enum is signed; write them as numbers"
        elif is_shared and enum.integer != "int":
            names = {enum.tag, file.words[enum.closing + 1] if enum.is_typedef else ""}
            users = program.compiled_with([file]).intersection(c_files)
            if any(_computes_with(each, names) for each in users):
                yield enum.at, "C and C++ share this enum, which only C computes with as unsigned"


def _computes_with(file: CppFile, types: set[str]) -> bool:
    words = file.words
    variables = {
        words[index + 1]
        for index in file.tokens.where(types - {""})
        if declared_at(file, index + 1)
    }
    uses = file.tokens.where(variables)
    return any(not _AS_A_NUMBER.isdisjoint((words[i - 1], words[i + 1])) for i in uses)


def make_integers(program: Program, file: CppFile, c_files: list[CppFile]) -> None:
    """The enum stays, to name its values."""
    for enum in _enums(file):
        if enum.is_typedef:
            file.remove(enum.at - 1, enum.at - 1)
        if file.words[enum.closing + 1] != ";":
            storage = file.words[enum.at - 1]
            moved = f"{storage} " if storage in ("typedef", "static", "extern") else ""
            if moved and not enum.is_typedef:
                file.remove(enum.at - 1, enum.at - 1)
            file.append(enum.closing, f"; {moved}{enum.integer}")
        for user in program.compiled_with([file]).intersection(c_files) if enum.tag else ():
            for index in user.tokens.where([enum.tag]):
                is_use = user.words[index - 1] == "enum" and user.words[index + 1] != "{"
                if is_use and index not in user.gone:
                    user.replace(index - 1, index, str(enum.integer))
        if enum.tag and enum.is_typedef and file.words[enum.closing + 1] == enum.tag:
            file.remove(enum.at + 1, enum.at + 1)  # In C++ a tag and a typedef share their names.
