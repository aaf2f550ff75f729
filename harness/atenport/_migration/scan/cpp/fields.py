"""What C did with a pointer to a TH tensor: read its struct's fields, and compare it."""

import re
from typing import NamedTuple

from atenport._migration.scan.cpp.file import MEMBER_ACCESS, CppFile, Function
from atenport._migration.scan.helpers.files import need_helpers

NULLS = ("NULL", "0", "nullptr")
_RULE = "th-tensor"
_ASSIGNMENT = re.compile(r"[-+*/]?=(?!=)|\+\+|--")
_INDEXED = {"size": "old_th::size_or_0", "stride": "old_th::stride_or_1"}
_INDEXED |= {f"{field}s": helper for field, helper in _INDEXED.items()}
# In each, X is the tensor and T its element type. The longest that fits is taken.
_OF_A_TENSOR = {
    "storage->data": "(X.data_ptr<T>() - X.storage_offset())",
    "storage->size": "old_th::storage(X).numel()",
    "storage": "old_th::storage(X)",
    "nDimension": "old_th::dim(X)",
    "storageOffset": "X.storage_offset()",
    "size": "X.sizes().data()",
    "stride": "X.strides().data()",
}
_OF_A_STORAGE = {"data": "X.data_ptr<T>()", "size": "X.numel()"}


class TensorVariable(NamedTuple):
    element: str | None  # None in a macro, which may be given any.
    is_storage: bool = False


Variables = dict[tuple[Function | None, str], TensorVariable]


def rewrite_variables(files: dict[CppFile, Variables]) -> None:
    names = {name for variables in files.values() for _, name in variables}
    for _ in range(2):  # A macro may pass its parameter on to another.
        names |= _tensor_parameters(list(files), names)
    for file, variables in files.items():
        own = {name: variable for (_, name), variable in variables.items()}
        for index in file.tokens.where(names):
            if index in file.gone or file.words[index - 1] in MEMBER_ACCESS:
                continue
            name, function = file.words[index], file.function_at(index)
            variable = variables.get((function, name)) or variables.get((None, name))
            if not variable and file.tokens.directive_at(index):
                is_storage = name in own and own[name].is_storage
                variable = own[name] if is_storage else TensorVariable(None)
            if variable and not _field(file, index, variable) and name in own:
                _comparison(file, index, variables)
        _null_results(file, variables)


def _tensor_parameters(files: list[CppFile], tensors: set[str]) -> set[str]:
    """The parameters of macros that some use gives a tensor."""
    parameters = {
        name: [file.words[each.start] for each in file.tokens.arguments(macro.span.start + 3) or ()]
        for file in files
        for name, macro in file.tokens.macros.items()
        if not file.tokens.gaps[macro.span.start + 3]
    }
    return {
        parameter
        for file in files
        for index in file.tokens.where(parameters)
        for parameter, given in zip(
            parameters[file.words[index]], file.tokens.arguments(index + 1) or (), strict=False
        )
        if len(given) == 1 and file.words[given.start] in tensors
    }


def _comparison(file: CppFile, index: int, variables: Variables) -> None:
    words, name = file.words, file.words[index]
    if words[index + 1] == "=" and words[index + 2] in NULLS:
        file.replace(index + 2, index + 2, "at::Tensor()")
    elif words[index + 1] in ("==", "!=") and words[index + 2] in NULLS:
        negation = "!" * (words[index + 1] == "==")
        file.replace(index, index + 2, f"{negation}{name}.defined()")
    elif words[index - 1] in ("==", "!=") and words[index - 2] == "NULL":
        negation = "!" * (words[index - 1] == "==")
        file.replace(index - 2, index, f"{negation}{name}.defined()")
    elif words[index + 1] in ("==", "!=") and (
        (file.function_at(index), words[index + 2]) in variables
    ):
        negation = "!" * (words[index + 1] == "!=")  # In ATen, == compares the elements.
        file.replace(index, index + 2, f"{negation}{name}.is_same({words[index + 2]})")
    elif not file.tokens.directive_at(index) and file.is_tested(range(index, index + 1)):
        file.append(index, ".defined()")


def _null_results(file: CppFile, variables: Variables) -> None:
    """A function that returns a tensor is declared as a variable is."""
    for index in file.tokens.where(["return"]):
        function = file.function_at(index)
        is_null = file.words[index + 1] in NULLS and file.words[index + 2] == ";"
        if is_null and function and (None, file.words[function.at]) in variables:
            file.replace(index + 1, index + 1, "at::Tensor()")


def _field(file: CppFile, index: int, variable: TensorVariable) -> bool:
    """Whether the variable has a field read, as in `x->size` or `(x)->size`."""
    words, name = file.words, file.words[index]
    is_wrapped = file.tokens.reads(index - 1, "(", name, ")", "->")
    is_wrapped = is_wrapped and (
        not words[index - 2].isidentifier() or words[index - 2] == "return"
    )
    first, arrow = index - is_wrapped, index + 1 + is_wrapped
    if words[arrow] != "->":
        return False
    field, table = words[arrow + 1], _OF_A_STORAGE if variable.is_storage else _OF_A_TENSOR
    is_indexed = field in _INDEXED and words[arrow + 2] == "[" and not variable.is_storage
    path = next((p for p in table if p in (field, "".join(words[arrow + 1 : arrow + 4]))), None)
    if path is None and not is_indexed and variable.element is None:
        return False  # The macro is given something else too.
    last = file.tokens.partner[arrow + 2] if is_indexed else arrow + 1 + 2 * ("->" in (path or ""))
    is_written = _ASSIGNMENT.match(file.tokens.spelling(range(last + 1, last + 3)))
    if is_written or not (is_indexed or path):
        file.leave(_RULE, index, "at::Tensor has no such field to use so", f"->{field}")
    elif not file.mend(_RULE, index, f"->{field}"):
        pass
    elif is_indexed:
        file.replace(first, arrow + 2, f"{_INDEXED[field]}({name}, ")
        file.replace(last, last, ")")
        need_helpers(file, _INDEXED[field], index)
    else:
        template = table[path or ""]
        if "<T>" in template and variable.element is None:
            template = "old_th::StorageData{X}"
        template = template.replace("<T>", f"<{variable.element}>")
        file.replace(first, last, template.replace("X", name))
        need_helpers(file, template, index)
    return True
