"""TH tensors and storages become at::Tensor: their declarations, and the calls that take them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from atenport._migration.scan.cpp.calls import is_plain_state
from atenport._migration.scan.cpp.fields import NULLS, TensorVariable, Variables, rewrite_variables
from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.cpp.includes import ATEN
from atenport._migration.scan.helpers.files import need_helpers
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
    "Index": ("int64_t", "kLong"),  # THNN's name, which is called as a generic one is.
}
_TYPED = rf"(?!Tensor|Storage)(?P<cuda>Cuda)?(?P<element>{'|'.join(ELEMENTS)})"
TENSOR_TYPE = re.compile(rf"TH{_TYPED}Tensor")
# THTensor and THCTensor are a generic file's, whose element type is `real`.
TH_TYPE = re.compile(rf"TH(?:{_TYPED}|(?P<thc>C)?)(?P<kind>Tensor|Storage)")
_CALLEE = re.compile(rf"{TH_TYPE.pattern}_(?P<member>\w*)")
_RULE = "th-tensor"
_RESULTS = ("void", "int", "long", "float", "double")  # As in a prototype inside a function.
_RECORDS = {"struct", "union"}
_TEMPLATES = {
    call: (name, template)
    for name in (_RULE, "th-lifetime", "apply-macro")
    for call, template in RULES[name].calls.items()
}


class ThCall(NamedTuple):
    member: str  # As the table of rules spells it: _data, or Storage_data.
    element: str
    is_cuda: bool
    opening: int


def th_call(file: CppFile, index: int) -> ThCall | None:
    """For `THFloatTensor_data(` and `THTensor_(data)(`."""
    found = _CALLEE.fullmatch(file.words[index])
    if not found or (found["element"] in (None, "Index")) == bool(found["member"]):
        return None
    member, opening = (found["member"], index + 1) if found["member"] else ("", index + 4)
    prefix = "Storage_" if found["kind"] == "Storage" else "_"
    is_cuda = bool(found["cuda"] or found["thc"])
    return ThCall(prefix + (member or file.words[index + 2]), _element(found), is_cuda, opening)


def _element(found: re.Match[str]) -> str:
    return "real" if found["element"] is None else ELEMENTS[found["element"]][0]


def rewrite_tensors(files: list[CppFile]) -> None:
    """`files` are those of the extensions that are being converted."""
    positions: dict[str, set[int]] = defaultdict(set)  # Which parameters are tensors.
    variables = {file: _declarations(file, positions) for file in files}
    for file in files:
        _same_gpu_checks(file)
        _calls(file)
        _macros(file)
    rewrite_variables(variables)
    defined = {function.name for file in files for function in file.functions}
    for file in files:
        _null_arguments(file, positions)
        _own_calls(file, defined & positions.keys())


def _declarations(file: CppFile, positions: dict[str, set[int]]) -> Variables:
    variables: Variables = {}
    words = file.words
    for index in file.uses(file.matching(TH_TYPE)):
        bracket, kind = file.tokens.enclosing(index), TH_TYPE.fullmatch(words[index])
        assert kind
        in_parentheses = bracket is not None and words[bracket] == "("
        star = index + 1 + (words[index + 1] == "const")
        is_alone = in_parentheses and words[(bracket or 0) - 1].isidentifier()
        stars = [star] if is_alone else [star, *_further_declarators(file, star)]
        if in_parentheses and words[star + 1] == ")" and not file.callee(bracket or 0)[0]:
            _remove_cast(file, index, bracket or 0)
            continue
        if any(words[each] != "*" or words[each + 1] == "*" for each in stars):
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
            variable = TensorVariable(_element(kind), kind["kind"] == "Storage")
            variables[file.function_at(name), words[name]] = variable
    return variables


def _remove_cast(file: CppFile, index: int, opening: int) -> None:
    """One that only took `const` off a parameter. A cast from `void*` needs a person."""
    function, operand = file.function_at(index), file.words[index + 3]
    declarations = file.tokens.where([file.words[index]])
    if function and any(
        each in function.parameters and file.tokens.reads(each + 1, "*", operand)
        for each in declarations
    ):
        if file.mend(_RULE, index):
            file.replace(opening, index + 2, "")
    else:
        file.leave(_RULE, index, "only a plain pointer to it becomes an at::Tensor")


def _further_declarators(file: CppFile, start: int) -> Iterator[int]:
    for index in file.tokens.siblings(start, len(file.words)):
        if file.words[index] in (";", "{", "}", ")", "", "#"):
            return
        if file.words[index] == "," and file.words[index + 1] == "*":
            yield index + 1
        elif file.words[index] == "," and file.words[index + 2] in (",", ";", "="):
            yield index + 1  # It is no pointer.


def _remove_star(file: CppFile, star: int, name: int) -> None:
    before, after = file.tokens.gaps[star], file.tokens.gaps[name]
    is_named = file.words[name].isidentifier()
    file.replace(star, name - 1, " " if is_named and not before and not after else "")
    if before == " " and (after or not is_named):
        file.edit(file.tokens.ends[star - 1], file.tokens.starts[star], "")


def _calls(file: CppFile) -> None:
    for index in file.uses(file.matching(_CALLEE)):
        call = th_call(file, index)
        arguments = file.call_arguments(call.opening) if call else None
        if not call or arguments is None or not all(arguments):
            continue
        takes_state = call.is_cuda or call.member.startswith(("_copyCuda", "_copyAsyncCuda"))
        if takes_state and not (arguments and is_plain_state(file, arguments.pop(0))):
            continue
        member = re.sub(r"^_copy[A-Z]\w*", "_copy", call.member)  # It named the source's type.
        rule, template = _TEMPLATES.get(f"{member}/{len(arguments)}", ("", None))
        closing = file.tokens.partner[call.opening]
        if template is None or not file.mend(rule, index):
            continue
        if not template:
            _remove_call(file, index, closing, arguments[0])
            continue
        template = template.replace("<T>", f"<{call.element}>")
        template = template.replace("DEVICE", "at::kCUDA" if call.is_cuda else "at::kCPU")
        is_number_list = member == "_resizeNd"
        for each in arguments:
            if file.words[each.start : each.stop] == ["NULL"] and not is_number_list:
                file.replace(each.start, each.start, "at::Tensor()")
        file.reshape(index, closing, template, arguments)
        need_helpers(file, template, index)


def _remove_call(file: CppFile, index: int, closing: int, argument: range) -> None:
    is_statement = file.starts_statement(index) and file.words[closing + 1] == ";"
    if not is_statement or "(" in file.words[argument.start : argument.stop]:
        file.reshape(index, closing, "(void)($0)", [argument])
    elif file.words[index - 1] in (";", "{", "}"):
        file.remove(index, closing + 1)
    else:  # It is the whole body of an `if`, or follows a label.
        file.replace(index, closing + 1, "{}")


def _macros(file: CppFile) -> None:
    for index in file.uses(_TEMPLATES):
        rule, name = _TEMPLATES[file.words[index]]
        if file.mend(rule, index):
            arguments = file.tokens.arguments(index + 1) or []
            # Until PyTorch 0.3 the check of the sizes was no argument.
            if name == "OLD_TH_DIM_APPLY3" and len(arguments) > 7 and len(arguments[7]) > 1:
                file.insert(arguments[7].start, "OLD_TH_SAME_SLICES, ")
            file.replace(index, index, name)
            need_helpers(file, name, index)


def _same_gpu_checks(file: CppFile) -> None:
    """THCAssertSameGPU(THCudaTensor_checkGPU(state, count, tensors...))"""
    for index in file.uses(["THCAssertSameGPU", "THAssert"]):
        call = th_call(file, index + 2)
        tensors = (file.tokens.arguments(call.opening) or [])[2:] if call else []
        count = file.words[tensors[0].start - 2] if tensors else ""
        closing = file.tokens.partner.get(index + 1)
        if (
            call
            and call.member == "_checkGPU"
            and count.isdigit()
            and closing == tensors[-1].stop + 1
            and all(len(tensor) == 1 for tensor in tensors)
            and file.mend(_RULE, index)
        ):
            listed = ", ".join(file.words[tensor.start] for tensor in tensors[: int(count)])
            file.replace(index, closing, f"old_th::check_gpu({{{listed}}})")
            need_helpers(file, "old_th::check_gpu", index)


def _null_arguments(file: CppFile, positions: dict[str, set[int]]) -> None:
    for opening in file.tokens.where("(") if file.tokens.vocabulary.intersection(NULLS) else ():
        tensors = positions.get(file.callee(opening)[0])
        for position, argument in enumerate(tensors and file.tokens.arguments(opening) or ()):
            is_null = len(argument) == 1 and file.words[argument.start] in NULLS
            if is_null and tensors and position in tensors:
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
