"""Old spellings of a tensor's dtype, device and data pointer."""

import re

from atenport._migration.scan.cpp.file import MEMBER_ACCESS, CppFile
from atenport._migration.scan.cpp.program import Program

_DISPATCH = re.compile(r"AT_DISPATCH_(?!CASE)\w+")
_TYPE_MEMBERS = {
    "is_cuda": "is_cuda",
    "is_sparse": "is_sparse",
    "scalarType": "scalar_type",
    "is_variable": "defined",
}
_LOOK_BACK = 1000  # Tokens.
_OTHER_FRAMEWORKS = ("caffe2/", "paddle/")  # Their tensors still have data<T>().


def rewrite_types(program: Program) -> None:
    wrappers = {name for file in program for name in _dispatch_wrappers(file)}
    other_data = program.compiled_with(filter(_has_another_data_template, program))
    for file in program:
        _dispatches(file, wrappers)
        _type_members(file)
        if file not in other_data:
            _data_pointers(file)


def _dispatch_wrappers(file: CppFile) -> list[str]:
    """The project's macros that hand their arguments to AT_DISPATCH_*."""
    names = file.matching(_DISPATCH)
    bodies = {
        name: file.words[macro.span.start + 3 : macro.span.stop]
        for name, macro in (file.tokens.macros.items() if names else ())
    }
    return [
        n for n, body in bodies.items() if names.intersection(body) and "scalarType" not in body
    ]


def _has_another_data_template(file: CppFile) -> bool:
    return any(d.header.startswith(_OTHER_FRAMEWORKS) for d in file.tokens.directives) or any(
        file.tokens.reads(index, "data", "(", ")")
        and file.is_declared(index)
        and "template" in file.words[max(0, index - 10) : index]
        for index in file.tokens.where(["data"])
    )


def is_type_call(file: CppFile, index: int) -> bool:
    """Whether `.type()` is here, and is not a device's."""
    words = file.words
    receiver = words[index - 4] if file.tokens.reads(index - 3, "(", ")") else words[index - 2]
    return (
        file.tokens.reads(index, "type", "(", ")")
        and words[index - 1] in MEMBER_ACCESS
        and not receiver.lower().rstrip("_").endswith("device")
    )


def _dispatches(file: CppFile, wrappers: set[str]) -> None:
    for index in file.tokens.where((file.matching(_DISPATCH) - file.own) | wrappers):
        closing = file.tokens.partner.get(index + 1, index)
        for argument in file.tokens.split(index + 2, closing):
            while file.tokens.partner.get(argument.start) == argument.stop - 1 and argument:
                argument = argument[1:-1]
            subject = f"{file.words[index]} on .type()"
            if len(argument) > 4 and is_type_call(file, argument.stop - 3):
                if file.mend("dispatch-type", argument.stop - 3, subject):
                    file.replace(argument.stop - 3, argument.stop - 3, "scalar_type")
            elif (
                len(argument) == 1
                and holds_a_type(file, argument.start)
                and file.mend("dispatch-type", argument.start, subject)
            ):
                file.append(argument.start, ".scalarType()")


def holds_a_type(file: CppFile, index: int) -> bool:
    """Whether the variable is an `at::Type&`, or was last set by `name = x.type();`."""
    function, name = file.function_at(index), file.words[index]
    if not function or not name.isidentifier():
        return False
    for earlier in range(index, max(function.span.start, index - _LOOK_BACK), -1):
        if file.words[earlier] == name and file.tokens.reads(earlier - 3, "::", "Type", "&"):
            return True
        if file.words[earlier] == name and file.words[earlier + 1] == "=":
            ends = (i for i in file.tokens.siblings(earlier, index) if file.words[i] == ";")
            end = next(ends, earlier)
            maker = file.words[file.tokens.partner.get(end - 1, end) - 1]
            return is_type_call(file, end - 3) or maker in ("CPU", "CUDA", "toScalarType")
    return False


def _type_members(file: CppFile) -> None:
    for index in file.tokens.where(["type"]):
        if not is_type_call(file, index) or file.words[index + 3] != ".":
            continue
        member = file.words[index + 4]
        if member in _TYPE_MEMBERS and file.mend("type-member", index, f".type().{member}()"):
            file.replace(index, index + 4, _TYPE_MEMBERS[member])


def _data_pointers(file: CppFile) -> None:
    for index in file.tokens.where(["data"]):
        before = index - 1 - (file.words[index - 1] == "template")
        if (
            file.words[index + 1] == "<"
            and file.words[before] in MEMBER_ACCESS
            and file.tokens.reads(file.angle_partner(index + 1, 1) + 1, "(", ")")
            and file.mend("data-pointer", index, ".data<T>()")
        ):
            file.replace(index, index, "data_ptr")
