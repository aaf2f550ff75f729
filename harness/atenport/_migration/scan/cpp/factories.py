"""Until PyTorch 1.0, a tensor's type made tensors, or came first in a factory's arguments."""

from atenport._migration.scan.cpp.file import MEMBER_ACCESS, CppFile
from atenport._migration.scan.cpp.types import holds_a_type, is_type_call

_RULE = "type-factory"
_FACTORIES = frozenset(
    ("tensor", "zeros", "ones", "empty", "full", "eye", "rand", "randn", "randperm")
    + ("arange", "range", "linspace", "logspace")
)
_MAKE_A_TYPE = ("CPU", "CUDA", "toScalarType", "toBackend")


def rewrite_factories(file: CppFile) -> None:
    """`x.type().zeros(...)`, `CUDA(kFloat).zeros(...)` and `at::zeros(x.type(), ...)`."""
    words = file.words
    for index in file.tokens.where(["Type"]):
        is_torchs = words[index - 1] == "::" and words[index - 2] in ("at", "torch")
        if is_torchs and words[index + 1] == "&" and file.mend(_RULE, index, "at::Type"):
            file.replace(index - 2, index, "at::DeprecatedTypeProperties")
    for index in file.tokens.where(_FACTORIES):
        arguments = file.call_arguments(index + 1)
        if arguments is None or not all(arguments):
            continue
        if words[index - 1] == "." and _ends_a_type(file, index - 2):
            kind = range(_expression_start(file, index - 2), index - 1)
            if file.mend(_RULE, index):
                _put_last(file, kind, index, kind.start, index + 1, arguments)
        elif (
            words[index - 1] not in MEMBER_ACCESS
            and len(arguments) > 1
            and _ends_a_type(file, arguments[0].stop - 1)
            and not file.is_declared(index)
            and (words[index - 1] != "::" or words[index - 2] in ("at", "torch"))
            and file.mend(_RULE, index)
        ):
            first = file.qualified_start(index)
            _put_last(file, arguments[0], index, first, arguments[0].stop, arguments[1:])


def _put_last(
    file: CppFile, kind: range, name: int, first: int, last: int, arguments: list[range]
) -> None:
    """Tokens `first` to `last` open the call. A type converts to options by itself."""
    options = file.edited(file.tokens.starts[kind.start], file.tokens.ends[kind.stop - 1])
    if is_type_call(file, kind.stop - 3):
        options = options[: options.rindex("type")] + "options()"
    factory = "empty" if file.words[name] == "tensor" else file.words[name]
    sizes = "" if arguments else "{0}"
    closing = file.tokens.partner[name + 1]
    file.replace(first, last, f"at::{factory}({sizes}")
    if file.tokens.gaps[last + 1] == " ":
        file.edit(file.tokens.ends[last], file.tokens.starts[last + 1], "")
    file.replace(closing, closing, f", {options})")


def _ends_a_type(file: CppFile, last: int) -> bool:
    if file.words[last] != ")":
        return file.words[last - 1] not in (*MEMBER_ACCESS, "::") and holds_a_type(file, last)
    callee = file.tokens.partner.get(last, last) - 1
    if file.words[callee] in ("toScalarType", "toBackend"):
        return _ends_a_type(file, callee - 2)
    return is_type_call(file, callee) or file.words[callee] in _MAKE_A_TYPE


def _expression_start(file: CppFile, last: int) -> int:
    words = file.words
    while True:
        if words[last] in (")", "]"):
            last = file.tokens.partner[last]
            if not (words[last - 1].isidentifier() or words[last - 1] in (")", "]")):
                return last
            if words[last - 1] == "return":
                return last
            last -= 1
        elif words[last - 1] in (*MEMBER_ACCESS, "::"):
            owner = words[last - 2]
            if owner == "return" or not (owner.isidentifier() or owner in (")", "]")):
                return last - 1 if words[last - 1] == "::" else last
            last -= 2
        else:
            return last
