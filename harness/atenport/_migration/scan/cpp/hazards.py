"""What compiles and usually works, but goes wrong on another stream, device or layout."""

import re
from collections import defaultdict
from dataclasses import dataclass

from atenport._migration.scan.cpp import mends
from atenport._migration.scan.cpp.file import MEMBER_ACCESS, CppFile, Function
from atenport._migration.scan.cpp.program import Program, reach

_TENSOR = re.compile(r"Tensor|TH\w*Tensor")
_GUARD = re.compile(
    r"\w*(?:CUDAGuard|DeviceGuard|DEVICE_GUARD|AutoGPU)\w*|cudaSetDevice|set_device"
)
_KNOWS_LAYOUT = re.compile(r"(?i)\w*(?:contig|stride|accessor)\w*|(?:TH\w+_)?resize\w*")
_CHECKS_LAYOUT = re.compile(r"(?i)\w*contig\w*")
_POINTER = re.compile(r"data|data_ptr|(?:const|mutable)_data_ptr|TH\w+Tensor_data")
_COPIES = {"cudaMemcpy": 4, "cudaMemcpyAsync": 4, "cudaMemset": 3, "cudaMemsetAsync": 3}
_DEFAULT_STREAMS = (["0"], ["NULL"], ["nullptr"], ["cudaStreamDefault"], ["cudaStreamLegacy"])


@dataclass(eq=False)
class _Definition:
    file: CppFile
    function: Function
    words: set[str]
    tensors: list[str]  # Its parameters that are tensors.

    @property
    def are_aten(self) -> bool:
        """Whether those are plain at::Tensors, as they are once the other rewrites are done."""
        span = self.function.parameters
        listed = [
            self.file.words[r.start : r.stop] for r in self.file.tokens.split(span.start, span.stop)
        ]
        return all("*" not in words for words in listed if words[-1:] and words[-1] in self.tensors)


def report_hazards(program: Program) -> None:
    for file in program:
        _launches(file)
        _calls(file)
    graph = _CallGraph(program)
    _contiguity(graph)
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


class _CallGraph:
    """By name alone, with each macro counted as part of the functions that use it."""

    def __init__(self, program: Program) -> None:
        macros: dict[str, set[str]] = defaultdict(set)
        for file in program:
            for name, macro in file.tokens.macros.items():
                macros[name].update(file.words[macro.span.start + 3 : macro.span.stop])
        self.macros = dict(macros)
        self.definitions = [
            _Definition(file, function, self._words(file, function), _tensors(file, function))
            for file in program
            for function in file.functions
            if function.name != "PYBIND11_MODULE"
        ]
        self.vocabulary = set[str]().union(*(file.tokens.vocabulary for file in program))
        names = {definition.function.name for definition in self.definitions}
        self.callers: dict[str, list[_Definition]] = defaultdict(list)
        for definition in self.definitions:
            for name in definition.words & names:
                self.callers[name].append(definition)

    def _words(self, file: CppFile, function: Function) -> set[str]:
        words = set(file.words[function.body.start : function.body.stop])
        return words | self.expand(words & self.macros.keys())

    def expand(self, words: set[str]) -> set[str]:
        return reach(words, lambda word: self.macros.get(word, ()))

    def without(self, pattern: re.Pattern[str]) -> set[str]:
        """The functions that can be entered from outside with no caller mentioning `pattern`."""
        marks = set(filter(pattern.fullmatch, self.vocabulary))
        entries = {d.function.name for d in self.definitions if not self.callers[d.function.name]}
        onward: dict[str, set[str]] = defaultdict(set)
        for name, callers in self.callers.items():
            for caller in callers:
                if marks.isdisjoint(caller.words):
                    onward[caller.function.name].add(name)
        return reach(entries, onward.__getitem__)


def _tensors(file: CppFile, function: Function) -> list[str]:
    span = function.parameters
    parameters = [
        file.words[each.start : each.stop] for each in file.tokens.split(span.start, span.stop)
    ]
    parameters = [p[: p.index("=")] if "=" in p else p for p in parameters]
    return [p[-1] for p in parameters if "<" not in p and any(map(_TENSOR.fullmatch, p[:-1]))]


def _device_guards(graph: _CallGraph) -> None:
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


def _contiguity(graph: _CallGraph) -> None:
    unchecked = graph.without(_CHECKS_LAYOUT)
    pointers = set(filter(_POINTER.fullmatch, graph.vocabulary))
    marks = set(filter(_KNOWS_LAYOUT.fullmatch, graph.vocabulary))
    marks |= {name for name in graph.macros if not marks.isdisjoint(graph.expand({name}))}
    for each in graph.definitions:
        if not each.tensors or each.function.name not in unchecked or not each.words & pointers:
            continue
        file, tensors = each.file, set(each.tensors)
        read: dict[str, int] = {}
        for index in each.function.body:
            if file.words[index] in pointers:
                for name in _receivers(file, index) & tensors:
                    read.setdefault(name, index)
            elif file.words[index] in marks:
                tensors -= _receivers(file, index)
        for name, index in read.items():
            subject = f"{name} in {each.function.name}"
            if name in tensors and file.offer("contiguity", index, subject) and each.are_aten:
                mends.make_contiguous(file, each.function, name)


def _receivers(file: CppFile, index: int) -> set[str]:
    """What a member or a function is applied to."""
    if file.words[index - 1] in MEMBER_ACCESS:
        return {file.words[index - 2]}
    closing = file.tokens.partner.get(index + 1, index) if file.words[index + 1] == "(" else index
    return set(file.words[index + 2 : closing])
