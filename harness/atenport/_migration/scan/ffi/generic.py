"""TH's generic files become templates on `real`, compiled for the types that they were.

`scale_(rows)`, which was `scale_rows_Float` and so on, becomes `scale_rows<real>`. The bindings
keep the old names, and are the one place where a type is picked.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from atenport._migration.scan.cpp.declarations import declared_at, statement_start
from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.cpp.includes import th_includes
from atenport._migration.scan.cpp.program import Program
from atenport._migration.scan.cpp.tensors import ELEMENTS
from atenport._migration.scan.cpp.tokens import Directive
from atenport._migration.scan.ffi.dialect import prototypes
from atenport._migration.scan.ffi.extension import NeedsAPerson
from atenport._migration.scan.ffi.pasting import (
    FLOATS,
    INTEGERS,
    REALS,
    name_macros,
    pasted,
    tested_types,
)
from atenport._migration.scan.helpers.files import need_helpers

_RULE = "generic-file"
_GENERATE = re.compile(r"(?:\w+/)*THC?Generate(\w+)\.h")
_GENERATED = {
    "AllTypes": REALS,
    "FloatTypes": (*FLOATS, "Half"),
    "IntTypes": INTEGERS,
    **{f"{real}Type": (real,) for real in REALS},
}
_GUARDS = ("TH_GENERIC_FILE", "THC_GENERIC_FILE")
_SPELLINGS = {
    "scalar_t": "real",
    "accreal": "old_th::accreal<real>",
    "THInf": "old_th::largest<real>",
}
_PER_TYPE = frozenset({"real", "Real", "CReal", "THTensor", "THCTensor", *_SPELLINGS})
_LINKAGE = frozenset({"extern", '"C"', "TH_API", "THC_API", "TH_EXTERNC"})
_SETS = {"ALL": {*FLOATS, *INTEGERS}, "FLOATS": set(FLOATS), "INTEGERS": set(INTEGERS)}
_HEAD = "template <typename real>"


@dataclass
class _Generation:
    """One file's run of `#include "generic/x.c"` and `#include "THGenerate...h"`."""

    host: CppFile
    directives: list[Directive] = field(default_factory=list)
    reals: set[str] = field(default_factory=set)


@dataclass
class _Item:
    """A function that a generic file defines or declares."""

    file: CppFile
    first: int
    at: int
    opening: int
    name: str  # Of its template.
    reals: set[str]
    is_definition: bool


def is_generic(file: CppFile) -> bool:
    directives = file.tokens.directives
    is_guarded = [each.name for each in directives[:3]] == ["ifndef", "define", "else"]
    return is_guarded and file.words[directives[1].span.start + 2] in _GUARDS


class Generics:
    """Making one raises NeedsAPerson, or else `convert` can be called."""

    def __init__(self, program: Program, members: set[CppFile]) -> None:
        self.program, self.members = program, sorted(members, key=lambda file: file.path)
        self.generations: dict[CppFile, list[_Generation]] = defaultdict(list)
        for file in self.members:
            self._find_generations(file)
        self.macros = {
            file: name_macros(program.compiled_with([file]))
            for file in (self.members if self.generations else ())
        }
        self.taken = {name for file in members for name in file.tokens.vocabulary}
        self.taken -= {name for macros in self.macros.values() for name in macros}
        self.instances: dict[str, tuple[str, str]] = {}  # Old name to its template and its Real.
        self.items = [item for file in self.generations for item in self._read(file)]
        definitions = [(item.file, item.name) for item in self.items if item.is_definition]
        for item in self.items:
            if definitions.count((item.file, item.name)) > 1:
                raise _refusal(item.file, item.at, "a function is defined apart for some types")

    # Reading

    def _find_generations(self, host: CppFile) -> None:
        generators = {each.span.start for each in th_includes(self.program, host)}
        previous: tuple[CppFile, Directive] | None = None
        for directive in host.tokens.directives:
            found = _GENERATE.fullmatch(directive.header)
            if (included := self.program.resolve(host, directive)) and is_generic(included):
                previous = included, directive
            elif found and directive.span.start in generators:
                if not previous or found[1] not in _GENERATED:
                    problem = "no #include of a generic file leads to these types"
                    raise _refusal(host, directive.span.start, problem)
                runs = self.generations[previous[0]]
                if not runs or runs[-1].host is not host:
                    runs.append(_Generation(host))
                runs[-1].directives += [previous[1], directive]
                runs[-1].reals.update(_GENERATED[found[1]])
                previous = None

    def _read(self, file: CppFile) -> Iterator[_Item]:
        words, tokens = file.words, file.tokens
        generated = {real for run in self.generations[file] for real in run.reals}
        defined = {function.parameters.start - 1: function for function in file.functions}
        covered: set[int] = set()
        for opening in tokens.where("("):
            closing = tokens.partner.get(opening, opening)
            is_top = tokens.enclosing(opening) is None and not tokens.directive_at(opening)
            if not is_top or not (opening in defined or words[closing + 1] == ";"):
                continue
            at = file.callee(opening)[1]
            first = statement_start(file, at)
            if words[at] not in self.macros[file] or words[first] == "template":
                continue
            names = {real: pasted(words[at:opening], self.macros[file], real) for real in REALS}
            name = self._template_name(pasted(words[at:opening], self.macros[file], ""))
            reals = generated & _types_at(file, at)
            self.instances |= {names[real]: (name, real) for real in REALS}
            covered.update(
                range(first, defined[opening].body.stop if opening in defined else closing)
            )
            yield _Item(file, first, at, opening, name, reals, opening in defined)
        for index in tokens.where(_PER_TYPE | self.macros[file].keys()):
            if index not in covered and not tokens.directive_at(index):
                raise _refusal(file, index, f"{words[index]} is used outside a generic function")
        for chain in _type_tests(file):
            if file.function_at(chain[0].span.start):
                _check_branches(file, chain)

    def _template_name(self, untyped: str) -> str:
        name = re.sub(r"^TH(\w*?)(?:Tensor_|_)", lambda m: f"th{m[1].lower()}_", untyped)
        name = re.sub(r"__+", "_", name).strip("_")
        return f"{name}_generic" if name in self.taken else name

    # Editing

    def convert(self) -> None:
        for file, runs in self.generations.items():
            file.hosts = [(run.host, run.directives[0].span.start) for run in runs]
            _remove_guard(file)
            for chain in _type_tests(file):
                _rewrite_type_test(file, chain)
        declared = {item.name for item in self.items if not item.is_definition}
        for item in self.items:
            runs = self.generations[item.file]
            in_c = any(run.host.tokens.enclosing(run.directives[0].span.start) for run in runs)
            _make_template(item.file, item.first, item.at, item.opening, item.name, in_c)
        for file in self.macros:
            declared |= self._merge_prototypes(file)
        for file in self.macros:
            self._rename(file)
        named = {word for file in self.members for word in file.tokens.vocabulary}
        halves = {n for old, (n, real) in self.instances.items() if real == "Half" and old in named}
        for file, runs in self.generations.items():
            exported = [item for item in self.items if item.file is file and _is_exported(item)]
            for run in runs:
                wanted = {i.name: i.reals & run.reals for i in exported if i.name in declared}
                for name in wanted.keys() - halves:  # Old builds often had no half type.
                    wanted[name].discard("Half")
                _instantiate(run, wanted)

    def _merge_prototypes(self, file: CppFile) -> set[str]:
        """One for each type becomes one of the template. Gives the names of those."""
        merged: set[str] = set()
        for first, opening in prototypes(file):
            if file.words[opening - 1] not in self.instances:
                continue
            name, real = self.instances[file.words[opening - 1]]
            file.instances[file.words[opening - 1]] = f"{name}<{ELEMENTS[real][0]}>"
            if name in merged:
                file.mend(_RULE, opening - 1)
                file.remove(first, file.tokens.partner[opening] + 1)
                continue
            merged.add(name)
            in_c = file.tokens.enclosing(first) is not None
            _make_template(file, first, opening - 1, opening, name, in_c)
            _copy_numbers(
                next(each for each in self.items if each.name == name), file, first, opening
            )
        return merged

    def _rename(self, file: CppFile) -> None:
        words, tokens, macros = file.words, file.tokens, self.macros[file]
        for name in macros.keys() & tokens.macros.keys():
            span = tokens.macros[name].span
            file.mend(_RULE, span.start + 2)
            file.remove(span.start, span.stop - 1)
        for index in tokens.where(macros.keys() | self.instances.keys()):
            if index in file.gone or words[index - 1] in ("##", ".", "->"):
                continue
            if words[index] in self.instances:
                name, real = self.instances[words[index]]
                _name_instance(file, index, index, name, ELEMENTS[real][0])
                continue
            last = index if macros[words[index]].parameters is None else index + 3
            is_plain = last == index or tokens.reads(index + 1, "(", words[index + 2], ")")
            old = pasted(words[index : last + 1], macros, "Float") if is_plain else ""
            if old in self.instances:
                _name_instance(file, index, last, self.instances[old][0], "real")
            elif not words[index].startswith("TH"):
                file.leave(_RULE, index, "no generic file has the function that it names")
        for index in tokens.where(_SPELLINGS):
            macro = tokens.directive_at(index)
            if index not in file.gone and (
                file.hosts or (macro and self._serves_generics(file, macro))
            ):
                file.replace(index, index, _SPELLINGS[words[index]])
                file.seen.add(index)
                need_helpers(file, _SPELLINGS[words[index]], index)

    def _serves_generics(self, file: CppFile, macro: Directive) -> bool:
        name = file.words[macro.span.start + 2]
        is_used = any(name in each.tokens.vocabulary for each in self.generations)
        return macro.name == "define" and is_used and name not in _SPELLINGS


def _refusal(file: CppFile, index: int, problem: str) -> NeedsAPerson:
    line = file.line_of(file.tokens.starts[index])
    return NeedsAPerson(
        f"its generic files cannot become templates: {problem}, at {file.path}:{line}"
    )


def _is_exported(item: _Item) -> bool:
    return item.is_definition and {"static", "inline"}.isdisjoint(
        item.file.words[item.first : item.at]
    )


def _make_template(file: CppFile, first: int, at: int, opening: int, name: str, in_c: bool) -> None:
    """`in_c` says that it stands inside `extern "C"`, where no template may."""
    indent = re.split(r"[\r\n]", file.tokens.gaps[first])[-1]
    head = 'extern "C++" ' * in_c + _HEAD + file.newline + indent * indent.isspace()
    file.insert(first, head)
    for index in range(first, at):
        if file.words[index] in _LINKAGE:
            file.remove(index, index)
    file.mend(_RULE, at)
    file.replace(at, opening - 1, name)
    file.callees[at] = name, opening


def _name_instance(file: CppFile, first: int, last: int, name: str, element: str) -> None:
    file.mend(_RULE, first)
    file.replace(first, last, f"{name}<{element}>")
    file.callees[first] = name, last + 1


def _copy_numbers(model: _Item, file: CppFile, first: int, opening: int) -> None:
    """Where the generic function has `real`, a prototype for one type has that type."""
    theirs = model.file.tokens.arguments(model.opening) or []
    ours = file.tokens.arguments(opening) or []
    results = range(model.first, model.at), range(first, opening - 1)
    for generic, typed in (results, *zip(theirs, ours, strict=False)):
        words = model.file.words[generic.start : generic.stop]
        if not {"real", *_SPELLINGS}.isdisjoint(words):
            text = model.file.tokens.spelling(generic)
            text = re.sub(r"\w+", lambda word: _SPELLINGS.get(word[0], word[0]), text)
            start = next(index for index in typed if file.words[index] not in _LINKAGE)
            file.replace(start, typed.stop - 1, re.sub(r"\b(THC?_API|extern) ", "", text))
            need_helpers(file, text, start)


def _remove_guard(file: CppFile) -> None:
    opening, *others = file.tokens.directives
    guard = [opening, *others[:2], others[-1]]
    file.mend(_RULE, opening.span.start, _GUARDS[0])
    for directive in guard:
        file.gone.update(directive.span)
        start = file.line_start(file.tokens.starts[directive.span.start])
        end = file.tokens.line_after(directive.span.stop - 1)
        file.edit(start, end, "")


def _instantiate(run: _Generation, wanted: dict[str, set[str]]) -> None:
    host, lines = run.host, []
    for name, reals in wanted.items():
        for label, members in _SETS.items():
            if members <= reals:
                lines.append(f"OLD_TH_INSTANTIATE_{label}({name});\n")
                reals = reals - members
        types = (ELEMENTS[real][0] for real in REALS if real in reals)
        lines += [f"OLD_TH_INSTANTIATE({name}, {each});\n" for each in types]
    last = run.directives[-1].span
    host.insert_lines(host.line_start(host.tokens.starts[last.start]), "".join(lines))
    need_helpers(host, "".join(lines), run.directives[0].span.start)
    for directive in run.directives[1:]:
        host.mend(_RULE, directive.span.start, directive.header)
        host.remove(directive.span.start, directive.span.stop - 1)


# Tests of the type: #if defined(TH_REAL_IS_FLOAT)


def _type_tests(file: CppFile) -> Iterator[list[Directive]]:
    """Each #if with its #elif, #else and #endif."""
    open_chains: list[list[Directive]] = []
    for directive in file.tokens.directives:
        if directive.name.startswith("if"):
            open_chains.append([])
        if directive.name.startswith(("if", "el", "endif")):
            open_chains[-1].append(directive)
        if directive.name == "endif":
            chain = open_chains.pop()
            if any("_REAL_IS_" in file.words[index] for each in chain for index in each.span):
                for each in chain:
                    if each.name not in ("else", "endif") and tested_types(file, each) is None:
                        raise _refusal(file, each.span.start, "an #if tests more than the type")
                yield chain


def _types_at(file: CppFile, index: int) -> set[str]:
    reals = set(REALS)
    for chain in _type_tests(file):
        for directive, following in zip(chain, chain[1:], strict=False):
            tested = (
                set(REALS) if directive.name == "else" else tested_types(file, directive) or set()
            )
            if directive.span.start < index < following.span.start:
                reals &= tested
            elif following.span.start < index < chain[-1].span.start:
                reals -= tested
    return reals


def _check_branches(file: CppFile, chain: list[Directive]) -> None:
    """Each has to be whole statements, which declare nothing for the code after it."""
    function = file.function_at(chain[0].span.start)
    later = set(file.words[chain[-1].span.stop : function.body.stop if function else 0])
    for directive, following in zip(chain, chain[1:], strict=False):
        branch = list(file.tokens.siblings(directive.span.stop, following.span.start))
        ends = (file.words[each.span.start - 1] for each in (directive, following))
        is_whole = all(word in (";", "{", "}", "") for word in ends)
        is_whole = is_whole and file.words[directive.span.stop] != "else"
        names = (i for i in branch if file.words[i] in later and file.words[i].isidentifier())
        defines = any(file.tokens.reads(index, "#", "define") for index in branch)
        if not is_whole or defines or any(declared_at(file, index) for index in names):
            raise _refusal(file, directive.span.start, "an #if on the type is no `if` statement")


def _rewrite_type_test(file: CppFile, chain: list[Directive]) -> None:
    """Around whole functions it goes, since they are compiled only for the types that it names."""
    is_inside = file.function_at(chain[0].span.start)
    for directive in chain:
        first, last = directive.span.start, directive.span.stop - 1
        reals = tested_types(file, directive) or set()
        types = "".join(f", {ELEMENTS[real][0]}" for real in REALS if real in reals)
        test = f"if constexpr (old_th::is_one_of<real{types}>) {{"
        text = {"else": "} else {", "elif": f"}} else {test}", "endif": "}"}.get(
            directive.name, test
        )
        if is_inside:
            file.replace(first, last, text)
            need_helpers(file, text, first)
        else:
            file.remove(first, last)
