"""A C++ function as an op: the types in its schema, and whether it needs an adapter."""

import keyword
import re
from dataclasses import dataclass
from string import ascii_lowercase

from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.stable.cpp import syntax
from atenport._migration.stable.cpp.declarations import CppFunction, Declarations
from atenport._migration.stable.cpp.kinds import Sorts

_EXACT = {"Tensor": "Tensor", "Variable": "Tensor", "int64_t": "int", "double": "float"}
_EXACT |= {"bool": "bool", "ScalarType": "ScalarType", "Dtype": "ScalarType"}
_EXACT |= {"Device": "Device", "IntArrayRef": "int[]", "IntList": "int[]", "TensorList": "Tensor[]"}
_INTEGER = re.compile(r"((un)?signed ?|short ?|long ?|int ?|char ?)+|u?int\d+_t|s?size_t|ptrdiff_t")
_ADAPTED = {"float": "float", "char*": "str", "string": "str", "string_view": "str"}


class NoSchema(Exception):
    pass


@dataclass
class OpArgument:
    type: str
    name: str
    default: str = ""
    is_written: bool = False
    is_keyword_only: bool = False


@dataclass
class OpSchema:
    arguments: list[OpArgument]
    results: list[str]
    is_tuple: bool
    needs_adapter: bool  # Its C++ types are not those that the dispatcher passes.

    def text(self, name: str) -> str:
        letters, parts = iter([*ascii_lowercase, *(2 * c for c in ascii_lowercase)]), []
        for each in self.arguments:
            parts += ["*"] * (each.is_keyword_only and "*" not in parts)
            kind = each.type
            if each.is_written:
                kind = kind.replace("Tensor", f"Tensor({next(letters)}!)")
            parts.append(f"{kind} {each.name}{f'={each.default}' * bool(each.default)}")
        results = self.results[0] if len(self.results) == 1 else f"({', '.join(self.results)})"
        return f"{name}({', '.join(parts)}) -> {results}"


def schema_of(function: CppFunction, declarations: Declarations) -> OpSchema:
    """Raises NoSchema, with the reason."""
    arguments: list[OpArgument] = []
    are_exact = []
    for number, parameter in enumerate(function.parameters):
        kind, is_exact = _schema_type(declarations.spelt(parameter.type))
        name = parameter.name or f"arg{number}"
        arguments.append(OpArgument(kind, name + "_" * keyword.iskeyword(name)))
        is_mutable = "&" in parameter.type and "const" not in parameter.type
        are_exact.append(is_exact and not (is_mutable and kind != "Tensor"))
    result = declarations.spelt(result_of(function, declarations))
    listed = re.fullmatch(r"(tuple|pair)<(.*)>", result)
    parts = (
        re.findall(r"(?:[^,<]|<[^>]*>+)+", listed[2]) if listed else [result] * (result != "void")
    )
    if any(re.search(r"(tuple|pair)<", each) for each in parts):
        raise NoSchema("an op cannot return a tuple inside another result")
    results = list(map(_schema_type, parts))
    are_exact += [is_exact for _, is_exact in results]
    are_exact += ["&" not in function.result, not result.startswith("pair")]
    return OpSchema(arguments, [kind for kind, _ in results], bool(listed), not all(are_exact))


def _schema_type(spelt: str) -> tuple[str, bool]:
    """And whether the dispatcher passes that very C++ type."""
    if spelt in _EXACT:
        return _EXACT[spelt], True
    if spelt in _ADAPTED or _INTEGER.fullmatch(spelt):
        return _ADAPTED.get(spelt, "int"), False
    if found := re.fullmatch(r"(optional|vector|ArrayRef)<(.*)>", spelt):
        inner, is_exact = _schema_type(found[2])
        return inner + ("?" if found[1] == "optional" else "[]"), is_exact
    if found := re.fullmatch(r"array<(.*),\d+>", spelt):
        return f"{_schema_type(found[1])[0]}[]", False
    if found := re.fullmatch(r"(?:tuple|pair)<([\w ]+)(,\1)+>", spelt):
        return f"{_schema_type(found[1])[0]}[]", False
    raise NoSchema(f"an op cannot take or return `{spelt}`")


def result_of(function: CppFunction, declarations: Declarations) -> tuple[str, ...]:
    """Its type, which for `auto` is that of what it returns."""
    if declarations.spelt(function.result) != "auto":
        return function.result
    if not (returned := _returned(function)):
        return ("void",)
    for span in returned:
        for callee in _callees(function.file, span, declarations):
            if callee is not function:
                return result_of(callee, declarations)
    sorts = {Sorts(declarations).of(function.file, span) for span in returned}
    if "tensor" in sorts or "list" in sorts:
        return ("Tensor",) if "tensor" in sorts else ("vector", "<", "Tensor", ">")
    raise NoSchema("its result's type is not written out")


def constant_result(function: CppFunction, declarations: Declarations, depth: int = 0) -> str:
    """The one number that it always returns, as old code returns 1, or `$2` if that is always
    its third argument. Empty if there is none."""
    file, found = function.file, set()
    assigned = {file.words[at - 1] for at in file.tokens.where("=") if at in function.body}
    own = {p.name: f"${n}" for n, p in enumerate(function.parameters) if p.name not in assigned}
    for span in _returned(function):
        text, callees = file.tokens.spelling(span), _callees(file, span, declarations)
        if re.fullmatch(r"-?(0|[1-9]\d*)", text):
            found.add(text)
        elif text in own:
            found.add(own[text])
        elif depth < 8 and (defined := [each for each in callees if each.body]):
            given = syntax.items(file, file.tokens.partner[span.stop - 1])
            passed = {f"${n}": own.get(file.tokens.spelling(a), "") for n, a in enumerate(given)}
            results = (constant_result(each, declarations, depth + 1) for each in defined)
            found |= {passed.get(each, "") if "$" in each else each for each in results}
        else:
            return ""
    return found.pop() if len(found) == 1 else ""


def _returned(function: CppFunction) -> list[range]:
    """Less what the lambdas in it return."""
    file, spans = function.file, []
    for at in file.tokens.where(["return"]):
        if at in function.body and file.words[at + 1] != ";" and not _in_lambda(function, at):
            spans.append(range(at + 1, syntax.expression_end(file, at + 1)))
    return spans


def _in_lambda(function: CppFunction, at: int) -> bool:
    file, bracket = function.file, function.file.tokens.enclosing(at)
    while bracket is not None and bracket > function.body.start:
        before = bracket - 1
        before = file.tokens.partner[before] - 1 if file.words[before] == ")" else before
        if file.words[bracket] == "(" or file.words[before] == "]":
            return True
        bracket = file.tokens.enclosing(bracket)
    return False


def _callees(file: CppFile, span: range, declarations: Declarations) -> list[CppFunction]:
    """If the expression is one call."""
    last = span.stop - 1
    if file.words[last] != ")" or syntax.postfix_start(file, last) != span.start:
        return []
    name = syntax.name_before(file, file.tokens.partner[last])
    is_free = name is not None and file.words[name - 1] not in (".", "->")
    return declarations.called(file.words[name or 0], file) if is_free else []
