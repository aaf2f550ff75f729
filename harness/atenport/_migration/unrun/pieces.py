"""Cuts C++ and Python into statements, so that a change of comments or spacing is no change."""

import ast
import copy
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.python.file import PythonFile

_RAISES = re.compile(r"(throw|AT_ERROR|THError|TORCH_CHECK \( false)\b")
_BRANCHES = ("if", "else", "switch")
_CONTROL = (*_BRANCHES, "constexpr", "for", "while")
_BEFORE_A_LIST = ("(", ",", "=", "return")
_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


@dataclass(eq=False)
class Piece:
    """A statement, a directive, or the start or end of a block."""

    path: str
    function: str  # Empty outside any.
    text: str
    line: int
    lines: range  # Where its code would be counted. Empty if it has none of its own.
    parent: "Piece | None"  # What opens its block.
    mentions: set[str] = field(default_factory=set)
    defines: set[str] = field(default_factory=set)  # Macros, constants and types.
    conditions: tuple[str, ...] = ()  # Of the preprocessor.
    declares: bool = False  # Only the compiler acts on it.
    raises: bool = False  # It does nothing else.
    guard: str = ""  # The `if` or `else` that may pass over it.
    shares_line: bool = False  # With the condition that it depends on.
    children: list["Piece"] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.parent:
            self.parent.children.append(self)

    def outwards(self) -> Iterator["Piece"]:
        """This, and what opens each block around it."""
        yield self
        yield from self.parent.outwards() if self.parent else ()

    def within(self) -> Iterator["Piece"]:
        for child in self.children:
            yield child
            yield from child.within()


def of_cpp(file: CppFile) -> list[Piece]:
    tokens, pieces = file.tokens, list[Piece]()
    line_starts = [0, *(found.end() for found in re.finditer(r"\r\n?|\n", file.text))]
    conditions: list[str] = []
    blocks: list[Piece] = []
    control_line, guard = 0, ""
    for span in _spans(file):
        words = [word for word in file.words[span.start : span.stop] if word]
        first, last = (bisect_right(line_starts, tokens.starts[i]) for i in (span[0], span[-1]))
        text, directive = " ".join(words), tokens.directive_at(span.start)
        if directive:
            text = " ".join(file.text[tokens.starts[span[0]] : tokens.ends[span[-1]]].split())
            if directive.name.startswith(("if", "el", "endif")):
                earlier = "" if directive.name.startswith("if") else conditions.pop()
                conditions += [] if directive.name == "endif" else [earlier + text]
                continue
        function, parent = file.function_at(span[-1]), blocks[-1] if blocks else None
        opens = words[-1] == "{" and not directive
        is_code = function or (parent and not parent.declares) or (opens and ")" in words)
        has_lines = not directive and text not in ("{", "}", "else")
        piece = Piece(
            file.path,
            function.name if function else parent.function if parent else "",
            text,
            first,
            range(first, last + 1) if has_lines else range(0),
            parent,
            mentions=set(words),
            conditions=tuple(conditions),
            declares=not is_code,
            raises=bool(_RAISES.match(text)),
            guard=guard,
            shares_line=first == control_line and words[0] not in _CONTROL,
        )
        pieces.append(piece)
        if directive:
            piece.defines = set(words[2:3])
            continue
        if piece.declares and "namespace" not in words:
            # A member is a part of its type.
            piece.defines = set(_declared(file, span)) | (parent.defines if parent else set())
        guard = text if words[0] in _BRANCHES else ""
        control_line = last if words[0] in _CONTROL else control_line
        if opens:
            blocks.append(piece)
        elif words[-1] == "}":
            del blocks[-1:]
    return pieces


def _spans(file: CppFile) -> Iterator[range]:
    tokens, words = file.tokens, file.words
    start, list_end = None, -1
    for index, word in enumerate(words):
        if directive := tokens.directive_at(index):
            if index == directive.span.start:
                yield from [] if start is None else [range(start, index)]
                yield directive.span
                start = None
        elif word:
            start = index if start is None else start
            if word == "{" and words[index - 1] in _BEFORE_A_LIST:
                list_end = max(list_end, tokens.partner.get(index, index))
            if index > list_end and _ends_piece(file, index):
                yield range(start, index + 1)
                start = None
    yield from [] if start is None else [range(start, max(i for i, w in enumerate(words) if w) + 1)]


def _ends_piece(file: CppFile, index: int) -> bool:
    words = file.words
    if words[index] == ")":
        return words[file.tokens.partner.get(index, index) - 1] in _CONTROL
    if words[index] == ";":  # But not one of a `for`.
        bracket = file.tokens.enclosing(index)
        return bracket is None or words[bracket] != "("
    return words[index] in ("{", "}", "else")


def _declared(file: CppFile, span: range) -> Iterator[str]:
    words, in_value = file.words, False
    for index in file.tokens.siblings(span.start, span.stop):
        in_value = words[index] == "=" or (in_value and words[index] != ",")
        if not in_value and words[index].isidentifier() and words[index + 1] in set("=;,[{}"):
            yield words[index]


def of_python(file: PythonFile) -> list[Piece]:
    return list(_block(file.module.body, file.path, "", "", None))


def _block(
    nodes: Sequence[ast.AST], path: str, function: str, prefix: str, parent: Piece | None
) -> Iterator[Piece]:
    for node in nodes:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            continue  # A docstring.
        head = copy.copy(node)
        blocks = {name: block for name in _BLOCKS if (block := getattr(node, name, None))}
        vars(head).update({name: [] for name in blocks})
        numbers = [each.lineno for each in ast.walk(head) if hasattr(each, "lineno")]
        lines = range(min(numbers), max(numbers) + 1)
        inner = f"{prefix}{node.name}." if isinstance(node, _DEFINITIONS) else prefix
        is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        # The line of a `def` runs on import, so only its body shows that it was called.
        has_lines = not (is_function or isinstance(node, ast.Global | ast.Nonlocal))
        piece = Piece(
            path,
            inner[:-1] if is_function else function,
            ast.dump(head),
            lines.start,
            lines if has_lines else range(0),
            parent,
            raises=isinstance(node, ast.Raise),
            shares_line=parent is not None and lines.start == parent.line,
        )
        piece.mentions, bound = _names(head, path)
        piece.defines = set() if piece.function else bound
        yield piece
        for name, block in blocks.items():
            is_then = isinstance(node, ast.If) and name == "body"
            guard = f"if {ast.unparse(vars(node)['test'])}" if is_then else name
            holder = Piece(path, piece.function, name, piece.line, range(0), piece, guard=guard)
            yield holder
            yield from _block(block, path, piece.function, inner, holder)
            yield Piece(path, piece.function, "end", _last_line(block[-1]), range(0), holder)


def _last_line(node: ast.AST) -> int:
    return max(int(each.lineno) for each in ast.walk(node) if hasattr(each, "lineno"))


def _names(node: ast.AST, path: str) -> tuple[set[str], set[str]]:
    """Those read and those bound. A bare name belongs to its file; an attribute may be anyone's."""
    read, bound = set[str](), set[str]()
    for each in ast.walk(node):
        if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load):
            read.add(f"{path}:{each.id}")
        elif isinstance(each, ast.Name):
            bound |= {f"{path}:{each.id}", f".{each.id}"}
        elif isinstance(each, ast.Attribute):
            read.add(f".{each.attr}")
        elif isinstance(each, ast.alias):
            read.add(f".{each.name}")
            bound.add(f"{path}:{each.asname or each.name.partition('.')[0]}")
    return read, bound
