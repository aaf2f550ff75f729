"""A C, C++ or CUDA file: its calls and functions, and edits in terms of tokens."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from atenport._migration.scan.cpp.tokens import Tokens
from atenport._migration.scan.source import Citation, Reason, Source

MEMBER_ACCESS = (".", "->")
_CONTROL = frozenset({"if", "for", "while", "switch", "catch"})
_BEFORE_AN_EXPRESSION = frozenset({"return", "else", "do", "case", "throw", "new", "sizeof"})
_AFTER_PARAMETERS = frozenset({"const", "noexcept", "override", "final", "try"})
_PLACEHOLDER = re.compile(r"\$(\d)")
_MAX_TEMPLATE_TOKENS = 64


@dataclass(eq=False)
class Function:
    name: str
    at: int
    parameters: range  # Inside the parentheses.
    body: range

    @property
    def span(self) -> range:
        return range(self.parameters.start, self.body.stop)


class CppFile(Source):
    def __init__(self, path: str, data: bytes, enabled: Collection[str]) -> None:
        super().__init__(path, data, enabled)
        self.tokens = Tokens(self.text)
        self.words = self.tokens.words
        self.gone: set[int] = set()  # Tokens that an edit replaces or removes.
        self.seen: set[int] = set()  # Tokens that have a finding.
        self.needs: dict[str, list[int]] = {}  # Headers to include, and the tokens that need them.
        self.own: set[str] = set()  # Legacy names that the project itself defines here.
        self.mending: Collection[str] = ()  # The hazards that were asked to be mended.
        # These are for generic files that become templates.
        self.hosts: list[tuple[CppFile, int]] = []  # Where this one is included.
        self.callees: dict[int, tuple[str, int]] = {}  # A token's new name, and its parenthesis.
        self.instances: dict[str, str] = {}  # Such as scale_Float to scale<float>.

    def mend(self, rule: str, index: int, subject: str = "") -> bool:
        self.seen.add(index)
        return self.mends(rule, self.tokens.starts[index], subject or self.words[index])

    def leave(self, rule: str, index: int, why: Reason = "", subject: str = "") -> None:
        self.seen.add(index)
        self.leaves(rule, self.tokens.starts[index], subject or self.words[index], why)

    def offer(self, rule: str, index: int, subject: str, why_not: str = "") -> bool:
        """Records a hazard. The caller mends it if this is true."""
        self.leave(rule, index, why_not, subject)
        return rule in self.mending and not self.frozen and not why_not

    def cite(self, text: str, index: int) -> Citation:
        return Citation(text, self, self.tokens.starts[index])

    def need(self, header: str | None, index: int) -> None:
        if header:
            self.needs.setdefault(header, []).append(index)

    def hand_needs_to_hosts(self) -> None:
        """A generic file may be included inside `extern "C"`, where no header can be."""
        for host, index in self.hosts:
            for header in self.needs:
                host.need(header, index)
        if self.hosts:
            self.needs.clear()

    def uses(self, names: Collection[str]) -> Iterator[int]:
        """Where these names mean torch's, and no rule has dealt with them yet."""
        for index in self.tokens.where(self.tokens.vocabulary.intersection(names) - self.own):
            directive = self.tokens.directive_at(index)
            if (
                index not in self.gone
                and index not in self.seen
                and self.words[index - 1] not in (*MEMBER_ACCESS, "##")
                and self.words[index + 1] != "##"
                and (not directive or directive.name == "define")
            ):
                yield index

    def matching(self, pattern: re.Pattern[str]) -> set[str]:
        return set(filter(pattern.fullmatch, self.tokens.vocabulary))

    # Syntax

    def is_declared(self, index: int) -> bool:
        """Whether a name has a type in front of it."""
        before = index - 1
        while self.words[before] in ("*", "&"):
            before -= 1
        directive = self.tokens.directive_at(before)
        if directive and (index not in directive.span or before == directive.span.start + 2):
            return False
        word = self.words[before]
        return word.isidentifier() and word not in _BEFORE_AN_EXPRESSION

    def callee(self, opening: int) -> tuple[str, int]:
        """The name before a parenthesis, as in `f(`, `f<T>(` or `THNN_(f)(`, and where it is."""
        words, last = self.words, opening - 1
        if words[last] == ">":
            last = self.angle_partner(last, -1) - 1
        if words[last] == ")" and words[last - 2] == "(" and words[last - 3].isidentifier():
            name, last = f"{words[last - 3]}({words[last - 1]})", last - 3
        else:
            name = words[last] if words[last].isidentifier() else ""
        return self.callees.get(last, (name,))[0], last

    def angle_partner(self, index: int, step: int) -> int:
        """The other end of a template's arguments, or `index` if they are something else."""
        depth = 0
        for other in range(index, index + step * _MAX_TEMPLATE_TOKENS, step):
            word = self.words[other]
            if word in ("", ";", "{", "}", "&&", "||"):
                break
            depth += {"<": step, ">": -step, ">>>": -3 * step}.get(word, 0)
            if depth <= 0:
                return other
        return index

    def call_arguments(self, opening: int) -> list[range] | None:
        """Unlike a macro's, a function's argument may be `Convert<int, float>::to(x)`."""
        listed = self.tokens.arguments(opening)
        arguments: list[range] = []
        open_until = 0
        for each in listed or ():
            start = arguments.pop().start if each.start < open_until else each.start
            arguments.append(range(start, each.stop))
            for index in self.tokens.siblings(each.start, each.stop):
                end = self.angle_partner(index, 1) if self.words[index] == "<" else index
                is_inside = end > index and self.tokens.enclosing(end) == opening
                if is_inside and self.words[end + 1] in ("::", "("):
                    open_until = max(open_until, end)
        return listed and arguments

    def starts_statement(self, index: int) -> bool:
        """After `)` too, which ends a condition, a macro's parameters, or a macro used bare."""
        directive = self.tokens.directive_at(index - 1)
        if directive and (index not in directive.span or index == directive.span.start + 3):
            return True
        return self.words[index - 1] in ("", ";", "{", "}", ")", ":", "else", "do")

    def is_tested(self, span: range) -> bool:
        """Whether all that is used of an expression is that it is not zero."""
        before, after = self.words[span.start - 1], self.words[span.stop]
        if after in ("&&", "||", "?"):
            return before not in ("==", "!=", "<", ">", "<=", ">=", "+", "-", "*")
        is_condition = before == "(" and self.words[span.start - 2] in ("if", "while")
        return after in (")", ",", ";") and (before in ("!", "&&", "||") or is_condition)

    def qualified_start(self, index: int) -> int:
        while self.words[index - 1] == "::":
            index -= 2 if self.words[index - 2] in ("at", "torch", "c10", "std") else 1
        return index

    @cached_property
    def functions(self) -> list[Function]:
        """Definitions, in order. Lambdas count as part of the function that holds them."""
        found: list[Function] = []
        for brace in self.tokens.where("{"):
            if (found and brace < found[-1].body.stop) or self.tokens.directive_at(brace):
                continue
            closing = brace - 1
            while self.words[closing] in _AFTER_PARAMETERS:
                closing -= 1
            opening, end = self.tokens.partner.get(closing), self.tokens.partner.get(brace)
            if self.words[closing] == ")" and opening is not None and end is not None:
                name, at = self.callee(opening)
                if name not in _CONTROL:
                    found.append(Function(name, at, range(opening + 1, closing), range(brace, end)))
        return found

    @cached_property
    def _function_starts(self) -> list[int]:
        return [function.parameters.start for function in self.functions]

    def function_at(self, index: int) -> Function | None:
        position = bisect_right(self._function_starts, index)
        function = self.functions[position - 1] if position else None
        return function if function and index < function.body.stop else None

    def bindings(self) -> Iterator[tuple[str, list[str]]]:
        """Each name that `m.def("name", ...)` gives to Python, with the words that follow it."""
        for index in self.tokens.where(["def"]):
            closing = self.tokens.partner.get(index + 1)
            if closing and self.words[index + 2].startswith('"'):
                yield self.words[index + 2].strip('"'), self.words[index + 3 : closing]

    # Edits

    def replace(self, first: int, last: int, text: str) -> None:
        """Replaces tokens and the space between them. Comments among them stay."""
        self.gone.update(range(first, last + 1))
        if first < last and (comments := self._comments(first + 1, last)):
            text = text.rstrip(" ") + comments if comments[0] == " " else text + comments
        self.edit(self.tokens.starts[first], self.tokens.ends[last], text)

    def remove(self, first: int, last: int) -> None:
        """Removes a statement or a directive, and its line if nothing else is on it."""
        if self._comments(first + 1, last):
            self.replace(first, last, "")
        else:
            self.gone.update(range(first, last + 1))
            self.erase(self.tokens.starts[first], self.tokens.ends[last])

    def remove_item(self, item: range) -> None:
        """Removes an argument or a parameter, with one comma."""
        if self.words[item.stop] == ",":
            self._join(item.start - 1, item.stop + 1, "", keep_left=True)
        elif self.words[item.start - 1] == ",":
            self.replace(item.start - 1, item.stop - 1, "")
        else:
            self.replace(item.start, item.stop - 1, "")

    def insert(self, index: int, text: str) -> None:
        self.edit(self.tokens.starts[index], self.tokens.starts[index], text)

    def append(self, index: int, text: str) -> None:
        self.edit(self.tokens.ends[index], self.tokens.ends[index], text)

    def reshape(self, first: int, last: int, template: str, arguments: list[range]) -> None:
        """Rewrites a call around its arguments, which stay in place for other rules to edit.

        In the template, $0, $1 and so on are the arguments that are kept, in rising order.
        """
        pieces = _PLACEHOLDER.split(template)
        texts, kept = pieces[0::2], [arguments[int(number)] for number in pieces[1::2]]
        for position, argument in enumerate(kept):
            left, right = texts[position], texts[position + 1]
            binds = left.endswith(("*", "* ", "!")) or right.startswith((".", " *"))
            if binds and not self.is_postfix(argument):
                texts[position : position + 2] = [f"{left}(", f"){right}"]
        lefts = [first - 1, *(argument.stop - 1 for argument in kept)]
        rights = [*(argument.start for argument in kept), last + 1]
        for left, right, text in zip(lefts, rights, texts, strict=True):
            if right > last:
                if self.words[left + 1 : right] != [text]:
                    self.replace(left + 1, last, text)
            elif (
                left < first and right == first + 2 and text.endswith("(")
            ):  # Only the name differs.
                self.replace(first, first, text[:-1])
            elif self.words[left + 1 : right] != [text.strip()]:
                self._join(left, right, text, keep_left=left < first)

    def _join(self, left: int, right: int, text: str, keep_left: bool) -> None:
        """Puts `text` in place of all that is between two tokens."""
        gap = self.tokens.gaps[right]
        breaks_line = ("\n" in gap or "\r" in gap) and text.endswith(("(", " "))
        if breaks_line or "/" in gap:
            self.replace(left + 1, right - 1, text.rstrip())
        else:
            self.replace(left + 1, right - 1, text)
            self.edit(self.tokens.ends[right - 1], self.tokens.starts[right], "")
        if not keep_left and not text.startswith(",") and not self.tokens.gaps[left + 1].strip():
            self.edit(self.tokens.ends[left], self.tokens.starts[left + 1], "")

    def _comments(self, first: int, last: int) -> str:
        return "".join(gap for gap in self.tokens.gaps[first : last + 1] if "/" in gap)

    def is_postfix(self, span: range) -> bool:
        words = [self.words[index] for index in self.tokens.siblings(span.start, span.stop)]
        is_cast = words[0] == "(" and len(words) > 1
        return not is_cast and all(
            word in (*MEMBER_ACCESS, "::", "(", "[") or word[:1].isalnum() or word[:1] == "_"
            for word in words
        )
