"""Finds the tensor parameters whose pointers are read as if they were contiguous.

A parameter is followed into its views, into macros, and into the functions that it is passed to.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from atenport._migration.scan.cpp import mends
from atenport._migration.scan.cpp.call_graph import CallGraph, Definition, parameters_of
from atenport._migration.scan.cpp.expansion import Lexeme, Macros, items_at
from atenport._migration.scan.cpp.file import MEMBER_ACCESS
from atenport._migration.scan.cpp.program import reach

_ABOUT_CONTIGUITY = re.compile(r"(?i)\w*contig\w*")
_COPIES = re.compile(r"contiguous|(?:TH\w+_)?newContiguous")
_STRIDES = re.compile(r"(?i)\w*(?:stride|accessor)\w*")
_RESIZES = re.compile(r"(?:TH\w+_)?resize\w*")
_POINTER = re.compile(r"data|data_ptr|(?:const|mutable)_data_ptr|TH\w+Tensor_data")
# Each has the layout of what it is applied to, or a part of it.
_VIEWS = frozenset(
    {"select", "narrow", "slice", "view", "view_as", "reshape", "squeeze", "unsqueeze", "detach"}
)
# TH's views, and the rewrite's: those that are returned, and those put into the argument before.
_NEW_VIEW = re.compile(r"TH\w+_new(?:Select|Narrow|Transpose)|selected|narrowed|transposed")
_REBINDS = re.compile(r"(?:TH\w+_|old_th::)(?:select|narrow|transpose|(?:un)?squeeze(?:1d)?)")
# Since PyTorch 1.5 each keeps the strides of what it is applied to.
_LIKE = re.compile(r"\w+_like|clone")

Parameter = tuple[Definition, str]


class _Uses:
    """What one function does with its tensor parameters, and with views of them."""

    def __init__(self, definition: Definition, words: list[Lexeme], functions: set[str]) -> None:
        self._words, self._origins = words, {name: name for name in definition.tensors}
        self._results: set[str] = set()  # New tensors that took a parameter's strides.
        self.read: dict[str, int] = {}  # Where its pointer is first taken.
        self.checked: set[str] = set()  # It is contiguous from here on.
        self.strided: set[str] = set()  # Its strides are looked at.
        self.passed: list[tuple[str, str, int]] = []  # With the callee, and the position.
        for at, word in enumerate(words):
            if word.text in self._origins and self._text(at - 1) not in (*MEMBER_ACCESS, "::"):
                self._follow(at)
            elif self._text(at - 1) not in MEMBER_ACCESS:
                self._call(at, word.text in functions)

    def _text(self, at: int) -> str:
        return self._words[at].text if 0 <= at < len(self._words) else ""

    def _follow(self, at: int) -> None:
        origin, end = self._origins[self._text(at)], _after_views(self._words, at)
        if self._text(end) in MEMBER_ACCESS:
            self._note(self._text(at), end + 1, self._assigned_to(at))
        elif self._text(end) in (";", ",") and (target := self._assigned_to(at)):
            self._origins.setdefault(target, origin)

    def _call(self, at: int, is_own: bool) -> None:
        opening = at + 1
        if self._text(opening) == "<":  # A template's arguments.
            ends = (i + 1 for i in range(opening, opening + 16) if self._text(i) == ">")
            opening = next(ends, opening)
        elif self._text(at - 1) == "(" and self._text(at - 2).endswith("_"):  # THTensor_(data)(x)
            opening += self._text(opening) == ")"
        if self._text(opening) != "(" or not self._text(at).isidentifier():
            return
        items, name = items_at(self._words, opening)[0], self._text(at)
        rebinds = _REBINDS.fullmatch("old_th::" * (self._text(at - 2) == "old_th") + name)
        for position, item in enumerate(items):
            if item and item[0].text in self._origins and _after_views(item, 0) == len(item):
                if rebinds and position and len(view := items[position - 1]) == 1:
                    self._origins.setdefault(view[0].text, self._origins[item[0].text])
                    break
                if is_own:
                    self.passed.append((self._origins[item[0].text], name, position))
                self._note(item[0].text, at, self._assigned_to(at))

    def _assigned_to(self, at: int) -> str:
        while self._text(at - 1) == "::":
            at -= 2
        return self._text(at - 2) if self._text(at - 1) == "=" else ""

    def _note(self, name: str, at: int, target: str) -> None:
        """The word at `at` is applied to the tensor `name`, and `target` gets the result."""
        origin, applied = self._origins[name], self._text(at)
        if _POINTER.fullmatch(applied):
            self.read.setdefault(origin, self._words[at].place)
        elif _COPIES.fullmatch(applied):
            if target == name and name not in self._results:
                self.checked.add(origin)
            elif name in self._results and _POINTER.fullmatch(self._text(at + 4)):
                self.read.setdefault(origin, self._words[at].place)  # It writes to a temporary.
        elif _ABOUT_CONTIGUITY.fullmatch(applied) or _RESIZES.fullmatch(applied):
            self.checked.add(origin)
        elif _STRIDES.fullmatch(applied):
            self.strided.add(origin)
        elif (applied in _VIEWS or _NEW_VIEW.fullmatch(applied)) and target:
            self._origins.setdefault(target, origin)  # As a function, and not a member.
        elif _LIKE.fullmatch(applied) and target and target not in self._origins:
            is_call = self._text(at + 1) == "("
            if not is_call or self._text(items_at(self._words, at + 1)[1] + 1) != "contiguous":
                self._origins[target] = origin
                self._results.add(target)


def _after_views(words: Sequence[Lexeme], at: int) -> int:
    """The position after `x`, `x[i]`, `x.select(0, i).view(s)` or the like."""
    at += 1
    while texts := [word.text for word in words[at : at + 3]]:
        if texts[0] == "[":
            at = items_at(words, at)[1]
        elif texts[0] == "." and texts[2:] == ["("] and texts[1] in _VIEWS:
            at = items_at(words, at + 2)[1]
        else:
            break
    return at


class _Flow:
    def __init__(self, graph: CallGraph) -> None:
        macros, takers = Macros(graph.program), [d for d in graph.definitions if d.tensors]
        self._named: dict[str, list[Definition]] = defaultdict(list)
        for each in takers:
            self._named[each.function.name].append(each)
        self.uses = {
            each: _Uses(each, macros.expand(each.file, each.function.body), set(self._named))
            for each in takers
        }

    def onward(self, parameter: Parameter) -> Iterator[Parameter]:
        """The parameters that it is passed to as it came."""
        caller, name = parameter
        if name in self.uses[caller].checked:
            return
        for passed, function, position in self.uses[caller].passed:
            for callee in self._named[function] if passed == name else ():
                for words in parameters_of(callee.file, callee.function)[position : position + 1]:
                    if words and words[-1] in callee.tensors:
                        yield callee, words[-1]


def report_raw_pointers(graph: CallGraph, wrong: Collection[str]) -> None:
    """The functions that Python knows by the names in `wrong` may take strides and ignore them."""
    flow, unchecked = _Flow(graph), graph.without(_ABOUT_CONTIGUITY)
    given = [(d, name) for d in flow.uses if d.function.name in unchecked for name in d.tensors]
    bound = (words for file in graph.program for name, words in file.bindings() if name in wrong)
    names = set(wrong).union(*bound)
    entered = [(d, name) for d in flow.uses if d.function.name in names for name in d.tensors]
    suspect = reach(entered, flow.onward)
    exposed = reach(given, flow.onward) | suspect
    mended: list[Parameter] = []
    for each, uses in flow.uses.items():
        for name, index in uses.read.items():
            is_trusted = name in uses.strided and (each, name) not in suspect
            if (each, name) in exposed and name not in uses.checked and not is_trusted:
                is_wanted = each.file.offer("contiguity", index, f"{name} in {each.function.name}")
                mended += [(each, name)] * (is_wanted and each.are_aten)
    # A caller that hands on strides has to take those of the copy.
    strided = [(d, n) for d, uses in flow.uses.items() for n in d.tensors if n in uses.strided]
    readers = set(mended)
    mended += [
        (each, name)
        for each, name in strided
        if each.are_aten and not each.file.frozen and readers & reach([(each, name)], flow.onward)
    ]
    for each, name in dict.fromkeys(mended):
        mends.make_contiguous(each.file, each.function, name)
    for each in flow.uses:
        _report_filled_storages(each)


def _report_filled_storages(definition: Definition) -> None:
    """A parameter's storage may hold other tensors too."""
    file, function = definition.file, definition.function
    for at in file.tokens.where(["old_th"]):
        name = file.words[at + 4]
        is_filled = file.tokens.reads(at, "old_th", "::", "storage", "(", name, ")", ".", "fill_")
        is_given = at in function.body and name in definition.tensors
        if is_filled and is_given and file.offer("contiguity", at, f"the storage of {name}"):
            file.replace(at, at + 5, name)
