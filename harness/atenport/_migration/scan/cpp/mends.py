"""The edits that mend hazards. They change what the code does, so each is made only on request."""

import re

from atenport._migration.scan.cpp.declarations import declared_at, statement_start
from atenport._migration.scan.cpp.file import CppFile, Function
from atenport._migration.scan.helpers.files import need_helpers

_CURRENT_STREAM = "c10::cuda::getCurrentCUDAStream()"
# Work that would stay behind on the default stream, and so lose its order.
_STAYS_BEHIND = re.compile(
    r"thrust|cub|cudaMem(?:cpy|set)(?!Async$|Kind$|(?:Host|Device)To|Default$)\w+|cudaEventRecord"
    r"|cudaStreamCreate\w*|cu(?:blas|sparse|solverDn|dnn|rand)Create\w*|cufftPlan\w*"
)
_ON_GPU = frozenset({"__global__", "__device__"})


def why_not_on_a_stream(file: CppFile) -> str:
    others = file.matching(_STAYS_BEHIND)
    return f"{min(others)} in this file would have to move too" if others else ""


def is_device_code(file: CppFile, index: int) -> bool:
    function = file.function_at(index)
    return bool(
        function and _ON_GPU & {*file.words[statement_start(file, function.at) : function.at]}
    )


def _stream_at(file: CppFile, index: int) -> str:
    """The function's own, if it has one: its other launches use that."""
    function = file.function_at(index)
    for at in file.tokens.where(["cudaStream_t"]) if function else ():
        block = file.tokens.enclosing(at)
        is_ours = function and (at in function.parameters or block == function.body.start)
        is_default = file.tokens.reads(at + 2, "=", "0") or file.words[at + 2] == ";"
        if is_ours and at < index and declared_at(file, at + 1) and not is_default:
            return file.words[at + 1]
    file.need("c10/cuda/CUDAStream.h", index)
    return _CURRENT_STREAM


def give_stream(file: CppFile, index: int, given: list[range], position: int) -> None:
    """`position` is the stream's among the arguments. One that is left out before it was 0."""
    stream = _stream_at(file, index)
    if len(given) > position:
        file.replace(given[position].start, given[position].stop - 1, stream)
    else:
        file.append(given[-1].stop - 1, ", 0" * (position - len(given)) + f", {stream}")


def move_copy(file: CppFile, index: int, given: list[range]) -> None:
    is_copy = "cpy" in file.words[index]
    if not file.words[index].endswith("Async"):
        name = "old_th::copy_on_stream" if is_copy else "cudaMemsetAsync"
        file.replace(index, index, name)
        need_helpers(file, name, index)
    give_stream(file, index, given, 4 if is_copy else 3)


def raise_instead(file: CppFile, index: int, status: range) -> None:
    function = file.function_at(index)
    name = function.name if function else "The extension"
    template = f'throw std::runtime_error("{name} gave up, with status " + std::to_string($0))'
    file.reshape(file.qualified_start(index), status.stop, template, [status])
    file.need("stdexcept", index)
    file.need("string", index)


def add_guard(file: CppFile, function: Function, tensors: list[str]) -> None:
    line = (
        f"const c10::OptionalDeviceGuard device_guard(old_th::first_gpu({{{', '.join(tensors)}}}));"
    )
    _start_with(file, function, line)


def make_contiguous(file: CppFile, function: Function, name: str) -> None:
    given = f"{name}_given"
    while given in file.tokens.vocabulary:
        given += "_"
    parameter = next(index for index in reversed(function.parameters) if file.words[index] == name)
    file.replace(parameter, parameter, given)
    _start_with(file, function, f"old_th::Contiguous {name}({given});")


def _start_with(file: CppFile, function: Function, statement: str) -> None:
    brace = function.body.start
    gap = file.tokens.gaps[brace + 1]
    if "\n" in gap or "\r" in gap:
        indent = re.split(r"[\r\n]", gap)[-1]
        file.insert_lines(file.tokens.line_after(brace), f"{indent}{statement}\n")
    else:
        file.append(brace, f" {statement}")
    need_helpers(file, statement, function.at)
