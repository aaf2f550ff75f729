"""Headers, macros, functions and members that ATen no longer has."""

import re
from collections.abc import Iterator
from functools import cache

from atenport._migration.scan.cpp.file import MEMBER_ACCESS, CppFile
from atenport._migration.scan.cpp.program import Program
from atenport._migration.scan.removed import Kind, Removed, removed
from atenport._migration.scan.rules import RULES

_NAMESPACES = ("at", "torch", "c10")
_OF_TORCH = re.compile(r"(?:torch|ATen|c10|TH|THC)/")
_TORCH_VERSION = re.compile(r"\w*(?:TORCH_VERSION|VERSION_[GL][ET]_)\w*")
_RENAMED = RULES["renamed"].calls
_MOVED = RULES["moved-header"].calls


def mark_foreign_macros(program: Program) -> None:
    """Names such as CHECK_EQ are torch's only where nothing else could have defined them."""
    macros = {name for name in removed("macro") if not name.startswith(("AT_", "C10_"))}
    users = [file for file in program if not file.tokens.vocabulary.isdisjoint(macros)]
    for file in users:
        unit = program.compiled_with([file])
        headers = [directive.header for each in unit for directive in each.tokens.directives]
        if not any(map(_OF_TORCH.match, headers)) or any("glog/" in each for each in headers):
            file.own |= macros
        file.own |= {name for each in unit for name in macros.intersection(each.tokens.macros)}


def rewrite_removed(program: Program) -> None:
    defined = {function.name for file in program for function in file.functions}
    for file in program:
        _headers(program, file)
        for index in file.uses(removed("macro")):
            _report(file, index, file.words[index], removed("macro")[file.words[index]])
        for first, last, name in _qualified_names(file):
            if name not in _RENAMED:
                _report(file, last, name, removed("name")[name])
            elif file.mend("renamed", last, name):
                file.replace(first, last, _RENAMED[name])
        for index, entry in _members(file, defined):
            if (template := _RENAMED.get(f".{file.words[index]}")) is None:
                _report(file, index, f".{file.words[index]}()", entry)
            elif file.mend("renamed", index, f".{file.words[index]}()"):
                file.replace(index, index, template)


def _report(file: CppFile, index: int, subject: str, entry: Removed) -> None:
    """Code that already chooses by torch's version has a branch for today's."""
    tests = filter(None, map(file.tokens.directive_at, file.tokens.conditions_at(index)))
    spelt = [_text(file, each.span) for each in tests]
    has_versions = bool(file.matching(_TORCH_VERSION))
    if not any(_TORCH_VERSION.search(each) or (has_versions and each == "#") for each in spelt):
        file.leave("removed-name", index, entry.note, subject)


def _text(file: CppFile, span: range) -> str:
    return "".join(file.words[span.start : span.stop])


def _headers(program: Program, file: CppFile) -> None:
    for directive in file.tokens.directives:
        header, span = directive.header, directive.span
        entry = removed("header").get(header)
        if not entry or header.startswith("TH") or program.resolve(file, directive):
            continue
        if header not in _MOVED:
            _report(file, span.start, header, entry)
        elif file.mend("moved-header", span.start, header):
            start = file.text.index(header, file.tokens.starts[span.start])
            file.edit(start, start + len(header), _MOVED[header])


@cache
def _last_parts(kind: Kind) -> set[str]:
    return {name.rpartition("::")[2] for name in removed(kind)}


def _qualified_names(file: CppFile) -> Iterator[tuple[int, int, str]]:
    """torch:: takes in all of at::."""
    words = file.words
    for last in file.uses(_last_parts("name")):
        first = last
        while words[first - 1] == "::" and words[first - 2].isidentifier() and first - last > -6:
            first -= 2
            if words[first] in _NAMESPACES:
                break
        is_namespace = words[last + 1] == "::" and words[last].islower()  # As torch::fft now is.
        if first < last and words[first] in _NAMESPACES and not is_namespace:
            rest = _text(file, range(first + 1, last + 1))
            wider = ("torch", "at") if words[first] == "torch" else (words[first],)
            names = (space + rest for space in wider if space + rest in removed("name"))
            if name := next(names, None):
                yield first, last, name


def _members(file: CppFile, defined: set[str]) -> Iterator[tuple[int, Removed]]:
    """Any class may have a `solve`, so a plain word counts only on a variable that is a Tensor."""
    words = file.words
    uses = [i for i in file.tokens.where(_last_parts("member")) if words[i - 1] in MEMBER_ACCESS]
    tensors = set()
    for index in file.tokens.where(["Tensor", "Scalar"]) if uses else ():
        tensors.add(words[index + 1 + (words[index + 1] == "&")])
    for index in uses:
        name = words[index]
        if index in file.seen or index in file.gone or words[index + 1] != "(":
            continue
        on_context = file.tokens.reads(index - 4, "globalContext", "(", ")")
        classes = ("Context",) if on_context else ("Tensor", "Scalar")
        entry = next(filter(None, (removed("member").get(f"{c}::{name}") for c in classes)), None)
        is_plain_word = f".{name}" not in _RENAMED
        is_ours = on_context or words[index - 2] in tensors or (tensors and not is_plain_word)
        if entry and is_ours and (on_context or name not in defined):
            yield index, entry
