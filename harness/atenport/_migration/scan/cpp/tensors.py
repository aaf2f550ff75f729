"""TH tensors become at::Tensor: their declarations, accessors and struct fields."""

import re
from collections import defaultdict
from collections.abc import Iterator

from atenport._migration.scan.cpp.calls import is_plain_state
from atenport._migration.scan.cpp.file import MEMBER_ACCESS, CppFile, Function
from atenport._migration.scan.cpp.includes import ATEN
from atenport._migration.scan.rules import RULES

# The C type and the dtype of each kind of tensor. THCudaTensor holds floats.
ELEMENTS = {
    "": ("float", "kFloat"),
    "Float": ("float", "kFloat"),
    "Double": ("double", "kDouble"),
    "Half": ("at::Half", "kHalf"),
    "Byte": ("uint8_t", "kByte"),
    "Char": ("int8_t", "kChar"),
    "Short": ("int16_t", "kShort"),
    "Int": ("int", "kInt"),
    "Long": ("int64_t", "kLong"),
}
TENSOR_TYPE = re.compile(rf"TH(?!Tensor)(?P<cuda>Cuda)?(?P<element>{'|'.join(ELEMENTS)})Tensor")
_ACCESSOR = re.compile(rf"{TENSOR_TYPE.pattern}(?P<member>_\w+)")
HELPERS = '"old_th.h"'  # For the calls that no member of at::Tensor matches.
_RULE = "th-tensor"
_ASSIGNMENT = re.compile(r"[-+*/]?=(?!=)|\+\+|--")
_RESULTS = ("void", "int", "long", "float", "double")  # As in a prototype inside a function.
_RECORDS = {"struct", "union"}
_NULLS = ("NULL", "0", "nullptr")

_Variables = set[tuple[Function | None, str]]


def rewrite_tensors(files: list[CppFile]) -> None:
    """`files` are those of the extensions that are being converted."""
    positions: dict[str, set[int]] = defaultdict(set)  # Which parameters are tensors.
    for file in files:
        variables = _declarations(file, positions)
        _same_gpu_checks(file)
        _accessors(file)
        _variable_uses(file, variables)
    defined = {function.name for file in files for function in file.functions}
    for file in files:
        _null_arguments(file, positions)
        _own_calls(file, defined & positions.keys())


def _declarations(file: CppFile, positions: dict[str, set[int]]) -> _Variables:
    variables: _Variables = set()
    words = file.words
    for index in file.uses(file.matching(TENSOR_TYPE)):
        bracket = file.tokens.enclosing(index)
        in_parentheses = bracket is not None and words[bracket] == "("
        star = index + 1 + (words[index + 1] == "const")
        stars = [star] if in_parentheses else [star, *_further_declarators(file, star)]
        is_cast = in_parentheses and words[star + 1] == ")" and not file.callee(bracket or 0)[0]
        if is_cast or any(words[each] != "*" or words[each + 1] == "*" for each in stars):
            file.leave(_RULE, index, "only a plain pointer to it becomes an at::Tensor")
            continue
        if bracket and not in_parentheses and _RECORDS & {words[bracket - 1], words[bracket - 2]}:
            file.leave(_RULE, index, "C would make its struct without a constructor")
            continue
        if bracket is not None and (parameters := file.tokens.arguments(bracket)):
            position = next(n for n, each in enumerate(parameters) if index in each)
            positions[file.callee(bracket)[0]].add(position)
        if not file.mend(_RULE, index):
            continue
        file.replace(index - (words[index - 1] == "struct"), index, "at::Tensor")
        file.need(ATEN, index)
        for each in stars:
            name = each + 1
            while words[name] in ("const", "restrict", "__restrict__"):
                name += 1
            _remove_star(file, each, name)
            variables.add((file.function_at(name), words[name]))
    return variables


def _further_declarators(file: CppFile, start: int) -> Iterator[int]:
    for index in file.tokens.siblings(start, len(file.words)):
        if file.words[index] in (";", "{", "}", "", "#"):
            return
        if file.words[index] == ",":
            yield index + 1


def _remove_star(file: CppFile, star: int, name: int) -> None:
    before, after = file.tokens.gaps[star], file.tokens.gaps[name]
    is_named = file.words[name].isidentifier()
    file.replace(star, name - 1, " " if is_named and not before and not after else "")
    if before == " " and (after or not is_named):
        file.edit(file.tokens.ends[star - 1], file.tokens.starts[star], "")


def _accessors(file: CppFile) -> None:
    templates = RULES[_RULE].calls
    for index in file.uses(file.matching(_ACCESSOR)):
        found = _ACCESSOR.fullmatch(file.words[index])
        arguments = file.tokens.arguments(index + 1)
        if not found or not arguments or not all(arguments):
            continue
        if found["cuda"] and not is_plain_state(file, arguments.pop(0)):
            continue
        template = templates.get(f"{found['member']}/{len(arguments)}")
        if not template or ("resize" in template and not _is_parameter(file, arguments[0])):
            continue
        if file.mend(_RULE, index):
            template = template.replace("<T>", f"<{ELEMENTS[found['element']][0]}>")
            file.reshape(index, file.tokens.partner[index + 1], template, arguments)
            file.need(HELPERS if template.startswith("old_th::") else None, index)


def _is_parameter(file: CppFile, argument: range) -> bool:
    """An output that was passed in resizes the same way. Other tensors may be views."""
    function = file.function_at(argument.start)
    if not function or len(argument) != 1:
        return False
    return file.words[argument.start] in file.words[function.span.start : function.body.start]


def _same_gpu_checks(file: CppFile) -> None:
    """THCAssertSameGPU(THCudaTensor_checkGPU(state, count, tensors...))"""
    for index in file.uses(["THCAssertSameGPU"]):
        tensors = (file.tokens.arguments(index + 3) or [])[2:]
        count = file.words[tensors[0].start - 2] if tensors else ""
        closing = file.tokens.partner.get(index + 1)
        if (
            file.words[index + 2].endswith("Tensor_checkGPU")
            and count.isdigit()
            and closing == tensors[-1].stop + 1
            and all(len(tensor) == 1 for tensor in tensors)
            and file.mend(_RULE, index)
        ):
            listed = ", ".join(file.words[tensor.start] for tensor in tensors[: int(count)])
            file.replace(index, closing, f"old_th::check_gpu({{{listed}}})")
            file.need(HELPERS, index)


def _variable_uses(file: CppFile, variables: _Variables) -> None:
    words = file.words
    for index in file.tokens.where({name for _, name in variables}):
        name, function = words[index], file.function_at(index)
        in_macro = file.tokens.directive_at(index) is not None
        if index in file.gone or words[index - 1] in MEMBER_ACCESS:
            continue
        if not in_macro and not {(function, name), (None, name)} & variables:
            continue
        if words[index + 1] == "->":
            _field(file, index)
        elif words[index + 1] == "=" and words[index + 2] in _NULLS:
            file.replace(index + 2, index + 2, "at::Tensor()")
        elif words[index + 1] in ("==", "!=") and words[index + 2] in _NULLS:
            negation = "!" * (words[index + 1] == "==")
            file.replace(index, index + 2, f"{negation}{name}.defined()")
        elif words[index - 1] in ("==", "!=") and words[index - 2] == "NULL":
            negation = "!" * (words[index - 1] == "==")
            file.replace(index - 2, index, f"{negation}{name}.defined()")
        elif words[index + 1] in ("==", "!=") and (function, words[index + 2]) in variables:
            negation = "!" * (words[index + 1] == "!=")  # In ATen, == compares the elements.
            file.replace(index, index + 2, f"{negation}{name}.is_same({words[index + 2]})")
        elif not in_macro and file.is_tested(range(index, index + 1)):
            file.append(index, ".defined()")


def _field(file: CppFile, index: int) -> None:
    field = file.words[index + 2]
    closing = file.tokens.partner.get(index + 3) if file.words[index + 3] == "[" else None
    member = {"size": "size", "stride": "stride", "sizes": "size", "strides": "stride"}.get(field)
    plain = {"nDimension": "old_th::dim({})", "storageOffset": "{}.storage_offset()"}.get(field, "")
    after = (closing or index + 2) + 1
    is_written = _ASSIGNMENT.match(file.tokens.spelling(range(after, after + 2)))
    if is_written or not (member if closing else plain):
        file.leave(_RULE, index, "at::Tensor has no such field to use so", f"->{field}")
    elif file.mend(_RULE, index, f"->{field}"):
        if closing:
            file.replace(index + 1, index + 3, f".{member}(")
            file.replace(closing, closing, ")")
        else:
            file.replace(index, index + 2, plain.format(file.words[index]))
            file.need(HELPERS if plain.startswith("old_th::") else None, index)


def _null_arguments(file: CppFile, positions: dict[str, set[int]]) -> None:
    for index in file.tokens.where(positions) if "NULL" in file.tokens.vocabulary else ():
        for position, argument in enumerate(file.tokens.arguments(index + 1) or ()):
            is_null = file.words[argument.start : argument.stop] == ["NULL"]
            if is_null and position in positions[file.words[index]]:
                file.replace(argument.start, argument.start, "at::Tensor()")


def _own_calls(file: CppFile, names: set[str]) -> None:
    """An at::Tensor argument makes C++ look in `at` too, where a namesake may fit better."""
    for index in file.uses(names) if file.path.endswith((".c", ".h")) else ():
        function, before = file.function_at(index), file.words[index - 1]
        is_call = function and index in function.body and file.words[index + 1] == "("
        if is_call and before != "::" and before not in _RESULTS:
            space = " " * (before == ":" and not file.tokens.gaps[index])
            start = file.tokens.starts[index]  # Not `replace`: the call's state may yet go.
            file.edit(start, file.tokens.ends[index], f"{space}::{file.words[index]}")
