"""Which functions call which, and which of their parameters are tensors."""

import re
from collections import defaultdict
from dataclasses import dataclass

from atenport._migration.scan.cpp.file import CppFile, Function
from atenport._migration.scan.cpp.program import Program, reach
from atenport._migration.scan.era import LIKE
from atenport._migration.scan.helpers.files import unedited_helper

_TENSOR = re.compile(r"Tensor|TH\w*Tensor")


@dataclass(eq=False)
class Definition:
    file: CppFile
    function: Function
    words: set[str]
    tensors: list[str]  # Its parameters that are tensors.

    @property
    def are_aten(self) -> bool:
        """Whether those are plain at::Tensors, as they are once the other rewrites are done."""
        listed = parameters_of(self.file, self.function)
        return all("*" not in words for words in listed if words[-1:] and words[-1] in self.tensors)


class CallGraph:
    """By name alone, with each macro counted as part of the functions that use it."""

    def __init__(self, program: Program) -> None:
        self.program = program
        macros: dict[str, set[str]] = defaultdict(set)
        for file in program:
            for name, macro in file.tokens.macros.items():
                macros[name].update(file.words[macro.span.start + 3 : macro.span.stop])
        self.macros = dict(macros)
        self.definitions = [
            Definition(file, function, self._words(file, function), _tensors(file, function))
            for file in program
            if not unedited_helper(file.text.encode(errors="surrogateescape"))
            for function in file.functions
            if function.name != "PYBIND11_MODULE"
        ]
        self.vocabulary = set[str]().union(*(file.tokens.vocabulary for file in program))
        names = {definition.function.name for definition in self.definitions}
        self.callers: dict[str, list[Definition]] = defaultdict(list)
        for definition in self.definitions:
            for name in definition.words & names:
                self.callers[name].append(definition)

    def _words(self, file: CppFile, function: Function) -> set[str]:
        words = set(file.words[function.body.start : function.body.stop])
        if "contiguous" in words:  # That of a new tensor says nothing about those that were given.
            uses = (at for at in function.body if file.words[at] == "contiguous")
            makers = (file.words[file.tokens.partner.get(at - 2, at) - 1] for at in uses)
            words -= {"contiguous"} if all(map(LIKE.fullmatch, makers)) else set()
        return words | self.expand(words & self.macros.keys())

    def expand(self, words: set[str]) -> set[str]:
        return reach(words, lambda word: self.macros.get(word, ()))

    def apart_from_torch(self) -> set[CppFile]:
        """The files that no function with a tensor leads to, in a tree that has such functions."""
        named: dict[str, list[Definition]] = defaultdict(list)
        for each in self.definitions:
            named[each.function.name].append(each)
        users = (each for each in self.definitions if each.tensors or "Tensor" in each.words)
        reached = reach(
            users, lambda d: (o for word in d.words & named.keys() for o in named[word])
        )
        served = self.program.compiled_with(each.file for each in reached)
        return set(self.program) - served if reached else set()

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


def parameters_of(file: CppFile, function: Function) -> list[list[str]]:
    """The words of each, without its default."""
    span = function.parameters
    listed = [
        file.words[each.start : each.stop] for each in file.tokens.split(span.start, span.stop)
    ]
    return [words[: words.index("=")] if "=" in words else words for words in listed]


def _tensors(file: CppFile, function: Function) -> list[str]:
    parameters = parameters_of(file, function)
    return [p[-1] for p in parameters if "<" not in p and any(map(_TENSOR.fullmatch, p[:-1]))]
