"""Removes THCState from globals, locals, signatures and call sites, across files.

A variable stays while a call that no rule has rewritten needs it, and so do the parameters and
variables that it is passed down from.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial

from atenport._migration.scan.cpp.calls import STATE_GETTERS, context_calls, is_plain_state
from atenport._migration.scan.cpp.file import MEMBER_ACCESS, CppFile, Function
from atenport._migration.scan.cpp.program import Program, reach
from atenport._migration.scan.source import Reason

_QUALIFIERS = ("extern", "static", "const", "struct", '"C"')
_NULLS = ("NULL", "nullptr", "0")


@dataclass(eq=False)
class _Holder:
    """A variable, or the state parameter of all functions of one name."""

    at: list[tuple[CppFile, int]] = field(default_factory=list)  # Where it is reported.
    items: list[tuple[CppFile, range]] = field(default_factory=list)  # Parameters and arguments.
    statements: list[tuple[CppFile, range]] = field(default_factory=list)
    sources: list["_Holder"] = field(default_factory=list)  # What must stay if this does.
    positions: set[int] = field(default_factory=set)
    stays: Reason = ""


class _Analysis:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.functions: dict[str, _Holder] = defaultdict(_Holder)
        self.variables: list[_Holder] = []
        self.scoped: dict[tuple[CppFile, str], dict[Function, _Holder | None]] = defaultdict(dict)
        self.globals: dict[tuple[CppFile, str], list[_Holder]] = defaultdict(list)
        self.externs: dict[str, _Holder] = defaultdict(_Holder)  # Ties externs to definitions.
        self.defined: set[str] = set()
        self.names: set[str] = set()
        self.accounted: dict[CppFile, set[int]] = defaultdict(set)
        self.passed_to: dict[tuple[CppFile, int], _Holder] = {}

    def run(self) -> list[_Holder]:
        for file in self.program:
            for index in list(file.uses(["THCState"])):
                self._declaration(file, index)
            self._getters(file)
            self._macro_parameters(file)
        for name, holder in self.functions.items():
            if name not in self.defined:
                holder.stays = f"{name} is not defined in this tree"
            elif name in self.program.unparsed_words:
                holder.stays = f"a file that does not parse names {name}"
        heads = {name.partition("(")[0] for name in self.functions}
        for file in self.program:
            self._calls(file, heads)
        for file in self.program:
            self._uses(file)
        holders = [*self.functions.values(), *self.variables]
        for holder in holders:
            if any(file.frozen for file, _ in holder.items + holder.statements):
                holder.stays = holder.stays or "a file that stays C uses it"
        for holder in reach([h for h in holders if h.stays], lambda each: each.sources):
            holder.stays = holder.stays or "it is passed to a function that still needs it"
        return holders

    def _declaration(self, file: CppFile, index: int) -> None:
        words, first, name = file.words, index, index + 1
        while words[first - 1] in _QUALIFIERS:
            first -= 1
        while words[name] in ("*", "const"):
            name += 1
        bracket = file.tokens.enclosing(index)
        if "*" not in words[index:name]:
            file.leave("thc-state", index, "this is not a plain variable or parameter")
        elif bracket is not None and words[bracket] == "(":
            self._parameter(file, index, bracket, name)
        else:
            self._variable(file, index, first, name)

    def _parameter(self, file: CppFile, index: int, opening: int, name: int) -> None:
        callee, at = file.callee(opening)
        parameters = file.tokens.arguments(opening)
        start = at
        while file.words[start - 1] == "::":
            start -= 2
        has_result = file.is_declared(start) or file.words[start - 1] in (">", ")")
        if parameters and callee and has_result and file.words[start - 1] != "explicit":
            holder = self.functions[callee]
            position = next(n for n, each in enumerate(parameters) if index in each)
            holder.positions.add(position)
            holder.items.append((file, parameters[position]))
            self.accounted[file].update([at, *parameters[position]])
        else:
            holder = _Holder(stays="this is not the parameter of a plain function")
            self.variables.append(holder)
        holder.at.append((file, index))
        function = file.function_at(index)
        if function and index in function.parameters:
            self.defined.add(callee)
        if file.words[name].isidentifier():
            self.names.add(file.words[name])
            self.accounted[file].add(name)
            if function:
                self.scoped[file, file.words[name]][function] = holder

    def _variable(self, file: CppFile, index: int, first: int, name: int) -> None:
        words, holder = file.words, _Holder(at=[(file, index)])
        self.variables.append(holder)
        end = _semicolon(file, name)
        function, bracket = file.function_at(index), file.tokens.enclosing(index)
        is_set_plainly = words[name + 1] == "=" and is_plain_state(file, range(name + 2, end))
        if not words[name].isidentifier() or not (end == name + 1 or is_set_plainly):
            holder.stays = "this is not a plain declaration"
        elif not function and bracket is not None and _opens_a_class(file, bracket):
            holder.stays = "it is a member of a class"
        holder.statements.append((file, range(first, end + 1)))
        self.names.add(words[name])
        self.accounted[file].add(name)
        for value in range(name + 2, end):
            self.passed_to[file, value] = holder
        if "extern" in words[first:index]:
            holder.sources.append(self.externs[words[name]])
        elif not function and "static" not in words[first:index]:
            self.externs[words[name]].sources.append(holder)
        if function:
            self.scoped[file, words[name]][function] = holder
        else:
            for other in self.program.compiled_with([file]):
                self.globals[other, words[name]].append(holder)

    def _getters(self, file: CppFile) -> None:
        """Finds `auto state = at::globalContext().lazyInitCUDA();`."""
        for first, member in context_calls(file, STATE_GETTERS):
            name = first - 2
            kind = name - 1 - (file.words[name - 1] == "*")
            if file.words[first - 1] == "=" and file.words[kind] == "auto":
                start = kind - (file.words[kind - 1] in _QUALIFIERS)
                self._variable(file, member, start, name)

    def _macro_parameters(self, file: CppFile) -> None:
        """A macro that hands its `state` to THC is followed as a function is."""
        for name, macro in file.tokens.macros.items() if "state" in file.tokens.vocabulary else ():
            opening = macro.span.start + 3
            listed = [] if file.tokens.gaps[opening] else file.tokens.arguments(opening) or []
            body = file.words[opening : macro.span.stop]
            for position, each in enumerate(listed):
                if file.words[each.start] == "state" and any(w.startswith("THC") for w in body):
                    holder = self.functions[name]
                    holder.positions.add(position)
                    holder.items.append((file, each))
                    holder.at.append((file, each.start))
                    self.accounted[file].update([opening - 1, each.start])
                    self.defined.add(name)
                    self.names.add("state")

    def _calls(self, file: CppFile, heads: set[str]) -> None:
        namesakes = cache(partial(_defined_without_state, file))
        for index in sorted({*file.tokens.where(heads), *file.callees}):
            if index in self.accounted[file] or (index in file.gone and index not in file.callees):
                continue
            name, opening = file.callees.get(index, (file.words[index], index + 1))
            if name not in self.functions and index not in file.callees:
                name, opening = "".join(file.words[index : index + 4]), index + 4
            if file.words[opening] == "<":
                opening = file.angle_partner(opening, 1) + 1
            is_listed = file.words[index - 2].startswith("OLD_TH_INSTANTIATE")
            if is_listed or not (holder := self.functions.get(name)):
                continue
            arguments = file.tokens.arguments(opening)
            if arguments is None:
                holder.stays = file.cite(f"{name} is used other than in a plain call", index)
                continue
            for argument in (arguments[n] for n in sorted(holder.positions) if n < len(arguments)):
                if self._is_state(file, argument):
                    holder.items.append((file, argument))
                    self.passed_to |= {(file, each): holder for each in argument}
                    break
            else:
                if not file.is_declared(index) and name not in namesakes():
                    holder.stays = file.cite(f"{name} gets something else for it", index)

    def _is_state(self, file: CppFile, argument: range) -> bool:
        words = file.words[argument.start : argument.stop]
        known = self.names.union(_NULLS, STATE_GETTERS, ["state"])
        return is_plain_state(file, argument) and not known.isdisjoint(words)

    def _uses(self, file: CppFile) -> None:
        for index in file.tokens.where(self.names):
            if index in self.accounted[file] or index in file.gone:
                continue
            if file.words[index - 1] in MEMBER_ACCESS:
                continue
            receiver = self.passed_to.get((file, index))
            for holder in self._holders(file, index):
                if receiver:
                    receiver.sources.append(holder)
                elif statement := _plain_statement(file, index):
                    holder.statements.append((file, statement))
                    self.accounted[file].update(statement)
                else:
                    holder.stays = holder.stays or file.cite("it is still used", index)

    def _holders(self, file: CppFile, index: int) -> Iterator[_Holder]:
        name, directive = file.words[index], file.tokens.directive_at(index)
        function = file.function_at(index)
        if directive and not function:
            yield from self._holders_in_macro(file, directive.span, name)
        elif function and function in self.scoped[file, name]:
            yield from filter(None, [self.scoped[file, name][function]])
        elif file.is_declared(index):  # Such as `curandState state`.
            if function:
                self.scoped[file, name][function] = None
        else:
            yield from self.globals.get((file, name), ())

    def _holders_in_macro(self, file: CppFile, macro: range, name: str) -> Iterator[_Holder]:
        """A macro can be expanded wherever it is visible."""
        opening = macro.start + 3
        takes_arguments = file.words[opening] == "(" and not file.tokens.gaps[opening]
        closing = file.tokens.partner.get(opening, opening) if takes_arguments else opening
        if name in file.words[opening:closing]:
            yield from filter(None, [self.functions.get(file.words[opening - 1])])
        else:
            yield from self.globals.get((file, name), ())
            for other in self.program.compiled_with([file]):
                yield from filter(None, self.scoped[other, name].values())


def remove_state(program: Program) -> None:
    for holder in _Analysis(program).run():
        if holder.stays:
            for file, index in holder.at:
                file.leave("thc-state", index, holder.stays, "THCState")
            continue
        answers = [file.mend("thc-state", index, "THCState") for file, index in holder.at]
        if all(answers):
            for file, item in holder.items:
                if item.start not in file.gone:
                    file.remove_item(item)
            for file, statement in dict.fromkeys(holder.statements):
                if statement.start not in file.gone:
                    file.remove(statement.start, statement.stop - 1)
    for file in program:
        _rewrite_bare_getters(file)


def _rewrite_bare_getters(file: CppFile) -> None:
    for first, member in context_calls(file, STATE_GETTERS):
        is_bare = file.starts_statement(first) and file.tokens.reads(member + 1, "(", ")", ";")
        if is_bare and file.words[member] == "lazyInitCUDA":
            if file.mend("lazy-init", member):
                file.replace(member, member + 2, "lazyInitDevice(at::kCUDA)")
        elif file.words[first - 1] == "=":  # Its variable has the finding.
            file.seen.add(member)
        else:
            file.leave("thc-state", member, "what takes its result still needs a THCState")


def _semicolon(file: CppFile, index: int) -> int:
    stops = (";", "{", "}", "")
    return next(i for i in file.tokens.siblings(index, len(file.words)) if file.words[i] in stops)


def _plain_statement(file: CppFile, index: int) -> range | None:
    """`state = <getter>;` or `(void)state;`, where it is not the whole body of an `if`."""
    first = index - 3 if file.tokens.reads(index - 3, "(", "void", ")") else index
    if file.words[first - 1] not in (";", "{", "}") or file.words[index + 1] not in ("=", ";"):
        return None
    end = _semicolon(file, index)
    is_plain = end == index + 1 or is_plain_state(file, range(index + 2, end))
    return range(first, end + 1) if is_plain else None


def _opens_a_class(file: CppFile, brace: int) -> bool:
    return not {"namespace", '"C"'}.intersection(file.words[max(0, brace - 6) : brace])


def _defined_without_state(file: CppFile) -> set[str]:
    return {
        function.name
        for function in file.functions
        if "THCState" not in file.words[function.parameters.start : function.parameters.stop]
    }
