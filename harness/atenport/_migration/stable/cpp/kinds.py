"""Which expressions are tensors, or hold them. Nothing is compiled, so some stay unknown."""

import re
from functools import cache
from typing import Literal

from atenport._migration.scan.cpp.file import MEMBER_ACCESS, CppFile
from atenport._migration.stable.cpp import aten, syntax
from atenport._migration.stable.cpp.declarations import Declarations, declared_at, variable
from atenport._migration.stable.cpp.names import ATEN_NAMESPACES, MEMBERS, NAMES

# `holder` is an optional or a pointer, and `tuple` has tensors alone.
Sort = Literal["tensor", "list", "holder", "tuple", "options", "stream", "other", "unknown"]
_OF_TYPES: dict[str, Sort] = {
    r"Tensor|Variable|(old_th::)?Contiguous": "tensor",
    r"TensorList|(vector|\w*ArrayRef|array|deque|List|SmallVector)<Tensor(,.*)?>": "list",
    r"optional<Tensor>|Tensor\*": "holder",
    r"(tuple|pair)<Tensor(,Tensor)*>": "tuple",
    r"(Tensor)?Options": "options",
    r"CUDAStream": "stream",
    r"auto|.*\bTensor\b.*": "unknown",
}
_OF_RESULTS: dict[tuple[str, ...], Sort] = {("Tensor",): "tensor", ("Tensor[]",): "list"}
_OF_CALLS: dict[str, Sort] = dict.fromkeys(
    ["cpu", "cuda", "toType", "from_blob", "tensor"], "tensor"
)
_OF_CALLS |= {
    "options": "options",
    "TensorOptions": "options",
    "Options": "options",
    "getCurrentCUDAStream": "stream",
}
_OPERATORS = frozenset("+ - * / % < > <= >= == != & | ^ ~".split())  # noqa: SIM905
# A receiver of unknown type that has one of these may well be no tensor.
_OF_THE_LIBRARY = re.compile(
    r"data|size|min|max|count|real|imag|sort|unique|type|index|put|copy|fill"
)
_OF_MATRICES = re.compile(r"norm|dot|cross|sum|mean|abs|t|transpose|inverse|all|any|select|reshape")
_MATRIX_LIBRARIES = ("Eigen", "cv", "glm", "arma", "cute", "cutlass")


class Sorts:
    def __init__(self, declarations: Declarations) -> None:
        self.declarations = declarations
        self._of_name = cache(self._find_name)
        self._of_field = cache(self._find_field)
        self.of_postfix = cache(self._find_postfix)

    def of_type(self, kind: tuple[str, ...]) -> Sort:
        spelt = self.declarations.spelt(kind)
        if spelt in self.declarations.type_parameters:
            return "unknown"
        return next(
            (s for pattern, s in _OF_TYPES.items() if re.fullmatch(pattern, spelt)), "other"
        )

    def of(self, file: CppFile, span: range) -> Sort:
        words, sorts, at = file.words, [], span.start
        marks = [i for i in file.tokens.siblings(span.start, span.stop) if words[i] == "?"]
        at = marks[0] + 1 if marks else at
        while at < span.stop:
            if words[at] in ("&&", "||"):
                return "other"
            if not (syntax.is_name(words[at]) or words[at] in ("(", "::")):
                at = max(at, file.tokens.partner.get(at, at)) + 1
                continue
            end = syntax.postfix_end(file, at)
            sorts.append(self.of_operand(file, at, end))
            at = end + 1
        if "tensor" in sorts:
            return "tensor"
        return sorts[0] if len(set(sorts)) == 1 else "unknown" if "unknown" in sorts else "other"

    def of_operand(self, file: CppFile, first: int, last: int) -> Sort:
        """With the `*` or `&` before it."""
        sort = self.of_postfix(file, last)
        if syntax.ends_operand(file, first - 2):
            return sort
        sign = file.words[first - 1], sort
        return (
            "tensor" if sign == ("*", "holder") else "holder" if sign == ("&", "tensor") else sort
        )

    def is_tensor_member(self, file: CppFile, name: int) -> bool:
        """Whether `.name` or `->name` is taken of a tensor."""
        sort, word = self.of_postfix(file, name - 2), file.words[name]
        if sort == "unknown":
            has_matrices = not file.tokens.vocabulary.isdisjoint(_MATRIX_LIBRARIES)
            is_common = _OF_THE_LIBRARY.fullmatch(word) or (
                has_matrices and _OF_MATRICES.fullmatch(word)
            )
            return not is_common and word not in self.declarations.methods
        return sort == ("holder" if file.words[name - 1] == "->" else "tensor")

    def is_aten_function(self, file: CppFile, name: int, opening: int) -> bool:
        """Whether it is qualified as one, or is found through an argument."""
        words = file.words
        if words[name - 1] == "::":
            return words[syntax.postfix_start(file, name)] in (*ATEN_NAMESPACES, "stable_ops")
        if words[name] in self.declarations.names or variable(file, name):
            return False
        sorts = {self.of(file, each) for each in syntax.items(file, opening)}
        return bool(sorts & {"tensor", "list", "options"})

    def operators(self, file: CppFile) -> set[str]:
        """All those of each expression that applies one to a tensor."""
        found, words = set[str](), file.words
        for at in file.tokens.where(_OPERATORS):
            if self._has_tensor_operand(file, at):
                bracket = file.tokens.enclosing(at)
                first = at
                while words[first - 1] not in (";", ",", "{", "}", "") and first - 1 != bracket:
                    first = min(first - 1, file.tokens.partner.get(first - 1, first))
                span = range(first, syntax.expression_end(file, at))
                found |= {self._operator(file, i) for i in file.tokens.siblings(first, span.stop)}
        return found - {""}

    def _operator(self, file: CppFile, at: int) -> str:
        words = file.words
        if words[at] not in _OPERATORS or words[at] in (words[at - 1], words[at + 1]):
            return ""
        if words[at] in "<>" and file.angle_partner(at, 1 if words[at] == "<" else -1) != at:
            return ""
        if not syntax.ends_operand(file, at - 1):
            return {"-": "negative", "~": "~"}.get(words[at], "")
        is_declaration = syntax.is_name(words[at + 1]) and declared_at(file, at + 1)
        return "" if is_declaration else words[at] + "=" * (words[at + 1] == "=")

    def _has_tensor_operand(self, file: CppFile, at: int) -> bool:
        if not self._operator(file, at):
            return False
        if syntax.ends_operand(file, at - 1) and self.of_postfix(file, at - 1) == "tensor":
            return True
        right = at + 1 + (file.words[at + 1] == "*")
        if not (syntax.is_name(file.words[right]) or file.words[right] == "("):
            return False
        return self.of_operand(file, right, syntax.postfix_end(file, right)) == "tensor"

    def _find_postfix(self, file: CppFile, last: int) -> Sort:
        words, opening = file.words, file.tokens.partner.get(last, last)
        if words[last] == "]":
            sort = self.of_postfix(file, opening - 1)
            return "tensor" if sort in ("tensor", "list", "holder") else sort
        if words[last] == ")":
            name = syntax.name_before(file, opening)
            if name is None:
                return self.of(file, range(opening + 1, last))
            if words[name - 1] in MEMBER_ACCESS:
                return self._of_member(file, name, opening)
            return self._of_call(file, name, opening)
        if not syntax.is_name(words[last]) or words[last - 1] == "::":
            return "other"
        if words[last - 1] in MEMBER_ACCESS:
            is_of_pair = self.of_postfix(file, last - 2) == "tuple"
            return "tensor" if is_of_pair else self._of_field(words[last])
        return self._of_name(file, last)

    def _of_member(self, file: CppFile, name: int, opening: int) -> Sort:
        word, owner = file.words[name], self.of_postfix(file, name - 2)
        if (owner, word) in (("holder", "value"), ("holder", "value_or")):
            return "tensor"
        if owner == "list":
            return "tensor" if word in ("at", "front", "back") else "other"
        if owner == "options":
            return "options" if file.words[opening + 1] != ")" else "other"
        if self.is_tensor_member(file, name):
            if word == "data" and opening == name + 1:
                return "tensor"
            return self._of_op(file, word, opening)
        return self._of_own(word, file) or ("other" if owner == "other" else "unknown")

    def _of_call(self, file: CppFile, name: int, opening: int) -> Sort:
        word, arguments = file.words[name], syntax.items(file, opening)
        if file.words[name - 2 : name + 1] in (["std", "::", "get"], ["std", "::", "move"]):
            sort = self.of(file, arguments[0]) if arguments else "unknown"
            return sort if word == "move" else "tensor" if sort == "tuple" else "unknown"
        if word in ("Tensor", "Variable"):
            return "tensor"
        if self.is_aten_function(file, name, opening):
            if word in ("dtype", "device", "requires_grad"):
                return "options"
            return self._of_op(file, word, opening)
        return self._of_own(word, file) or "unknown"

    def _of_op(self, file: CppFile, name: str, opening: int) -> Sort:
        if name in _OF_CALLS or name in NAMES or name in MEMBERS:
            return _OF_CALLS.get(name, "other")
        if not aten.overloads(name):
            return "other" if "accessor" in name or "_ptr" in name else "unknown"
        sorts = {
            _OF_RESULTS.get(each.results, "tuple" if "Tensor" in each.results else "other")
            for each in aten.overloads(name)
        }
        if sorts != {"tensor", "tuple"}:
            return sorts.pop() if len(sorts) == 1 else "unknown"
        # As with `max`, it gives a tuple if it is given a dim.
        given = [self.of(file, each) for each in syntax.items(file, opening)]
        return "tensor" if all(sort == "tensor" for sort in given) else "tuple"

    def _of_own(self, name: str, file: CppFile) -> Sort | None:
        sorts = {self.of_type(each.result) for each in self.declarations.called(name, file)}
        return sorts.pop() if len(sorts) == 1 else None

    def _find_name(self, file: CppFile, index: int) -> Sort:
        if not (found := variable(file, index)):
            return (
                "unknown" if file.tokens.directive_at(index) else self._of_field(file.words[index])
            )
        sort, after = self.of_type(found.type), file.words[found.at + 1]
        if "auto" not in found.type:
            return "list" if sort == "tensor" and after == "[" else sort
        if after not in ("=", ":", "(", "{"):
            return "unknown"
        value = range(found.at + 2, syntax.expression_end(file, found.at + 2))
        if index in value:
            return "unknown"
        sort = self.of(file, value)
        if after == ":" or "[" in found.type:
            return (
                "tensor" if sort in ("list", "tuple") else "other" if sort == "other" else "unknown"
            )
        return sort

    def _find_field(self, name: str) -> Sort:
        """Of a member or a global, if all of that name are alike."""
        sorts = {
            self.of_type(found.type)
            for file in self.declarations.files
            for at in file.tokens.where([name])
            if not file.function_at(at) and (found := declared_at(file, at))
        }
        return sorts.pop() if len(sorts) == 1 else "unknown"
