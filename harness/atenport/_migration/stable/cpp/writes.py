"""Whether a function writes a tensor, as far as its source shows."""

import re
from enum import IntEnum

from atenport._migration.scan.cpp.file import MEMBER_ACCESS, CppFile
from atenport._migration.stable.cpp import aten, syntax
from atenport._migration.stable.cpp.declarations import CppFunction, Declarations, declared_at

_TENSOR = 99  # Indexing it, however often, still gives a tensor.
_PASSES_ON = re.compile(r"\w+_cast|move|Argument")
_WRITES_FIRST = re.compile(
    r"(gpu|fast)?[aA]tomic\w+|(cudaM|m)em(set|cpy|move)\w*|fill(_n)?|resize\w*|cadd|set(_at)?"
)
_ONLY_READS = re.compile(
    r"\w*(CHECK|ASSERT|[cC]heck)\w*|device_of|TensorArg|__ldg|make_tuple|AT_\w+"
)


class Writes(IntEnum):
    NO = 0
    PERHAPS = 1
    YES = 2


class WriteFinder:
    """It follows a tensor through views, pointers and accessors, and into the tree's functions."""

    def __init__(self, declarations: Declarations) -> None:
        self.declarations = declarations
        self._known: dict[tuple[CppFunction, str, int], Writes] = {}

    def of_parameter(self, function: CppFunction, position: int) -> Writes:
        parameter = function.parameters[position]
        spelt = self.declarations.spelt(parameter.type)
        if parameter.points_to_const:
            return Writes.NO
        if not function.body:
            return Writes.PERHAPS
        dims = re.search(r"Accessor\w*<\w+,(\d)", spelt)
        depth = int(dims[1]) if dims else 1 if "*" in spelt and "Tensor" not in spelt else _TENSOR
        return self._of_name(function, parameter.name, depth)

    def _of_name(self, function: CppFunction, name: str, depth: int) -> Writes:
        """`depth` is how many times it can be indexed before a number comes of it."""
        key, file = (function, name, depth), function.file
        if key not in self._known:
            self._known[key] = Writes.NO
            uses = [at for at in file.tokens.where([name]) if name and at in function.body]
            uses = [at for at in uses if file.words[at - 1] not in (*MEMBER_ACCESS, "::")]
            found = (
                self._of_use(function, at, at, depth) for at in uses if not declared_at(file, at)
            )
            writes = max(found, default=Writes.NO)
            # After `x = x.clone()` it is another tensor.
            is_rebound = depth == _TENSOR and any(_rebinds(file, at) for at in uses)
            self._known[key] = min(writes, Writes.PERHAPS) if is_rebound else writes
        return self._known[key]

    def _of_use(self, function: CppFunction, first: int, last: int, depth: int) -> Writes:
        file, words, is_part = function.file, function.file.words, False
        while words[last + 1] in ("[", *MEMBER_ACCESS):
            if words[last + 1] == "[":
                last, depth, is_part = file.tokens.partner.get(last + 1, last + 1), depth - 1, True
                continue
            member, opening = words[last + 2], syntax.opening_after(file, last + 2)
            if opening is None:  # A field of an element.
                last, depth, is_part = last + 2, 0, True
                continue
            if member.endswith("_") and aten.overloads(member):
                return Writes.YES
            if member in ("data_ptr", "mutable_data_ptr", "data"):
                depth = 1
            elif "accessor" in member:
                depth = next((int(w) for w in words[last:opening] if w.isdigit()), _TENSOR)
            elif member not in ("get", "value", "at") and not any(
                each.is_view for each in aten.overloads(member)
            ):
                return Writes.NO
            last = file.tokens.partner[opening]
        if words[first - 1] == "*" and not syntax.ends_operand(file, first - 2):
            first, depth, is_part = first - 1, depth - 1, True
        sign = words[last + 1]
        is_update = sign in "+-*/|&^" and words[last + 2] in ("=", *[sign] * (sign in "+-"))
        if sign == "=" or is_update:
            return Writes.YES if is_part or (is_update and depth > 9) else Writes.NO
        if words[first - 1] == "&" and words[first - 2] != "&":
            first, depth = first - 1, max(depth, 1)
        is_arithmetic = depth > 9 and {sign, words[first - 1]} & set("+-*/<>")
        if is_arithmetic or (depth <= 0 and words[first - 3 : first : 2] != ["&", "="]):
            return Writes.NO
        return self._of_handing_over(function, first, depth)

    def _of_handing_over(self, function: CppFunction, first: int, depth: int) -> Writes:
        """To a variable, a call or the caller."""
        file, words = function.file, function.file.words
        bracket, at = file.tokens.enclosing(first), first - 1
        while at != bracket and words[at] not in ("=", ",", ";", "}", "return", ":", ""):
            at = min(at, file.tokens.partner.get(at, at)) - 1
        if words[at] in ("=", ":") and syntax.is_name(words[at - 1]):
            if words[at - 2] in MEMBER_ACCESS:
                return Writes.PERHAPS
            declared = declared_at(file, at - 1)
            if declared and "*" in declared.type and declared.type[0] == "const":
                return Writes.NO
            return self._of_name(function, words[at - 1], depth)
        if words[at] == "return":
            return Writes.PERHAPS if depth < 9 and "const" not in function.result else Writes.NO
        if bracket is None or words[bracket] != "(" or words[at] in (";", "}"):
            return Writes.PERHAPS if depth < 9 else Writes.NO
        name, closing = syntax.name_before(file, bracket), file.tokens.partner[bracket]
        if name is None and words[bracket - 1] in ("if", "while"):
            return Writes.NO
        if name is None or _PASSES_ON.fullmatch(words[name]):
            if name is not None and "const" in words[name:bracket]:
                return Writes.NO
            return self._of_use(function, syntax.postfix_start(file, closing), closing, depth)
        if words[name - 1] == "Contiguous":  # A mend's copy, which is written back.
            return self._of_name(function, words[name], depth)
        return self.of_argument(file, name, bracket, first)

    def of_argument(self, file: CppFile, name: int, opening: int, inside: int) -> Writes:
        word, arguments = file.words[name], syntax.items(file, opening)
        position = next((n for n, each in enumerate(arguments) if inside in each), 0)
        is_own = file.words[name - 2] != "old_th"
        if is_own and (callees := self.declarations.called(word, file, len(arguments))):
            defined = [each for each in callees if each.body] or callees
            return max(self.of_parameter(each, position) for each in defined)
        if file.words[name - 1] in MEMBER_ACCESS:
            return Writes.NO if aten.is_method(word) else Writes.PERHAPS
        if not is_own and word == "copy":
            return Writes.NO if position else Writes.YES
        if file.words[name - 2] == "std" and aten.overloads(word) and word != "fill":
            return Writes.PERHAPS  # Such as std::copy and std::sort, which only share a name.
        if _WRITES_FIRST.fullmatch(word) or (aten.overloads(word) and word.endswith(("_", "_out"))):
            return Writes.NO if position else Writes.YES
        if not is_own or aten.overloads(word) or _ONLY_READS.fullmatch(word):
            return Writes.NO
        return Writes.PERHAPS


def _rebinds(file: CppFile, at: int) -> bool:
    """Whether a variable is given another tensor, and not a view of its own."""
    words = file.words
    is_view = words[at + 2] == words[at] and any(
        each.is_view for each in aten.overloads(words[at + 4])
    )
    return words[at + 1] == "=" and not is_view and not declared_at(file, at)
