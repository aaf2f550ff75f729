"""What compiles and usually works, but goes wrong on another stream, device or layout."""

import re
from collections.abc import Collection

from atenport._migration.scan.cpp import mends
from atenport._migration.scan.cpp.call_graph import CallGraph
from atenport._migration.scan.cpp.file import CppFile, Function
from atenport._migration.scan.cpp.layouts import report_raw_pointers
from atenport._migration.scan.cpp.program import Program, reach

_GUARD = re.compile(
    r"\w*(?:CUDAGuard|DeviceGuard|DEVICE_GUARD|AutoGPU)\w*|cudaSetDevice|set_device"
)
_COPIES = {"cudaMemcpy": 4, "cudaMemcpyAsync": 4, "cudaMemset": 3, "cudaMemsetAsync": 3}
_DEFAULT_STREAMS = (["0"], ["NULL"], ["nullptr"], ["cudaStreamDefault"], ["cudaStreamLegacy"])


def report_hazards(program: Program, wrong: Collection[str] = ()) -> None:
    graph = CallGraph(program)
    for file in graph.apart_from_torch():
        file.mending = ()  # Its build, as by Cython, has none of torch's headers.
    for file in program:
        _launches(file)
        _calls(file)
    report_raw_pointers(graph, wrong)
    _device_guards(graph)  # Second: its line names the tensors that those of the first declare.


def _launches(file: CppFile) -> None:
    why_not = mends.why_not_on_a_stream(file)
    for index in file.tokens.where(["<<<"]):
        siblings = file.tokens.siblings(index, len(file.words))
        end = next(i for i in siblings if file.words[i] in (">>>", ";", ""))
        options, subject = file.tokens.split(index + 1, end), f"{file.callee(index)[0]}<<<...>>>"
        is_default = file.words[end] == ">>>" and _lacks_stream(file, index, options, 3)
        if is_default and file.offer("launch-stream", index, subject, why_not):
            mends.give_stream(file, index, options, 3)
    for index in file.uses(_COPIES):
        given = file.call_arguments(index + 1) or []
        is_default = len(given) > 2 and _lacks_stream(
            file, index, given, _COPIES[file.words[index]]
        )
        if is_default and file.offer("launch-stream", index, file.words[index], why_not):
            mends.move_copy(file, index, given)


def _lacks_stream(file: CppFile, index: int, given: list[range], position: int) -> bool:
    named = [file.words[each.start : each.stop] for each in given[position:]]
    function = file.function_at(index)
    is_program = function and function.name == "main"
    is_default = not named or named[0] in _DEFAULT_STREAMS
    return bool(given) and is_default and not is_program and not mends.is_device_code(file, index)


def _calls(file: CppFile) -> None:
    for index in file.uses(["exit", "atomicAdd", "gpuAtomicAdd", "gpuAtomicAddNoReturn"]):
        if file.words[index + 1] != "(" or file.is_declared(index):
            continue
        function = file.function_at(index)
        if file.words[index] != "exit":
            file.leave("atomic-add", index)
        elif not function or function.name != "main":
            status = file.tokens.arguments(index + 1) or []
            why_not = "an exception cannot leave OpenMP" * _uses_openmp(file, function)
            if file.offer("exit", index, "exit()", why_not) and len(status) == 1:
                mends.raise_instead(file, index, status[0])


def _uses_openmp(file: CppFile, function: Function | None) -> bool:
    pragmas = (each.span for each in file.tokens.directives if each.name == "pragma")
    return any(
        file.text.startswith("omp", file.tokens.starts[span.start + 2])
        for span in pragmas
        if not function or span.start in function.body
    )


def _device_guards(graph: CallGraph) -> None:
    """The guard belongs in the last function on the way to a launch that still has tensors."""
    guards = set(filter(_GUARD.fullmatch, graph.vocabulary))
    unguarded = graph.without(_GUARD)
    callers = dict(graph.callers)  # Each name is followed once, however often it is defined.
    launching = reach(
        (d for d in graph.definitions if "<<<" in d.words),
        lambda d: () if d.tensors or d.words & guards else callers.pop(d.function.name, ()),
    )
    for each in launching:
        if each.tensors and each.function.name in unguarded and guards.isdisjoint(each.words):
            file, function = each.file, each.function
            given = file.words[function.parameters.start : function.parameters.stop]
            why_not = "its caller takes the stream" * ("cudaStream_t" in given)
            if file.offer("device-guard", function.at, function.name, why_not) and each.are_aten:
                mends.add_guard(file, function, each.tensors)
