"""A Python file: its syntax tree, and edits in terms of its nodes."""

import ast
import io
import re
import tokenize
import warnings
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TypeVar, cast

from atenport._migration.scan.source import ParseError, Source

N = TypeVar("N", bound=ast.AST)
Located = ast.expr | ast.stmt | ast.arg | ast.keyword | ast.alias

# `x.cuda(async=True)` has not parsed since Python 3.7. It is read with a name of the same length.
ASYNC = "ASYNC"
_ASYNC = re.compile(r"(\.(?:cuda|type|to|copy_)\((?:(?:[^()]|\([^()]*\))*?,)?\s*)async(?=\s*=)")
_FILLER = re.compile(r"(?:[\s\\]++|#[^\r\n]*+)*+")
_CLOSERS = re.compile(r"(?:[\s\\)]++|#[^\r\n]*+)*+")


def descendants(root: ast.AST) -> list[tuple[ast.AST, ast.AST]]:
    """Each with its parent. Several times as fast as ast.walk, which the time would go to."""
    found = [(root, root)]
    for node, _ in found:
        for field in node._fields:
            value = getattr(node, field)
            if type(value) is list:
                found += [(child, node) for child in value if isinstance(child, ast.AST)]
            elif field != "ctx" and isinstance(value, ast.AST):
                found.append((value, node))
    return found[1:]


class PythonFile(Source):
    def __init__(self, path: str, data: bytes, enabled: Collection[str]) -> None:
        super().__init__(path, data, enabled)
        try:
            with warnings.catch_warnings(action="ignore"):  # Such as an unknown escape.
                self.module = ast.parse(_ASYNC.sub(rf"\1{ASYNC}", self.text).removeprefix("\ufeff"))
        except SyntaxError as error:
            line = min(error.lineno or 1, len(self.line_starts))
            raise ParseError(self.line_starts[line - 1], error.msg) from None
        except (ValueError, RecursionError, MemoryError) as error:
            raise ParseError(0, str(error) or "it is nested too deeply") from None
        self._imported: set[str] = set()

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return dict(descendants(self.module))

    @cached_property
    def _by_type(self) -> dict[type, list[ast.AST]]:
        nodes = defaultdict(list)
        for node in self.parents:
            nodes[type(node)].append(node)
        return cast(dict[type, list[ast.AST]], nodes)

    def nodes(self, kind: type[N]) -> list[N]:
        return cast(list[N], self._by_type[kind])

    @cached_property
    def imports(self) -> dict[str, str]:
        """What each imported name stands for, with leading dots if that is relative."""
        names = {}
        for plain in self.nodes(ast.Import):
            for alias in plain.names:
                top = alias.name.partition(".")[0]
                names[alias.asname or top] = alias.name if alias.asname else top
        for node in self.nodes(ast.ImportFrom):
            module = "." * node.level + (f"{node.module}." if node.module else "")
            for alias in node.names:
                key = f"*{module}" if alias.name == "*" else alias.asname or alias.name
                names[key] = module + alias.name
        return names

    def imported(self) -> list[tuple[ast.stmt, str]]:
        """The dotted name of everything that is imported, with its statement."""
        found: list[tuple[ast.stmt, str]] = []
        found += [(node, alias.name) for node in self.nodes(ast.Import) for alias in node.names]
        found += [(n, f"{n.module}.{a.name}") for n in self.nodes(ast.ImportFrom) for a in n.names]
        return found

    def full_name(self, node: ast.expr) -> str:
        """A dotted name with its import spelt out, or "" for any other expression."""
        attributes = []
        while isinstance(node, ast.Attribute):
            attributes.append(node.attr)
            node = node.value
        if not isinstance(node, ast.Name):
            return ""
        return ".".join([self.imports.get(node.id, node.id), *reversed(attributes)])

    def calls(self, *names: str) -> list[ast.Call]:
        """Calls by the last part of the callee's name."""
        if not any(name in self.text for name in names):
            return []
        calls = self.nodes(ast.Call)
        return [call for call in calls if self.full_name(call.func).rpartition(".")[2] in names]

    def enclosing(self, node: ast.AST, kind: type[N]) -> N | None:
        while node in self.parents:
            node = self.parents[node]
            if isinstance(node, kind):
                return node
        return None

    def variable(self, node: ast.expr) -> tuple[ast.AST | None, str]:
        """Identifies a local by its function, and `self.name` by its class."""
        kind = ast.FunctionDef if isinstance(node, ast.Name) else ast.ClassDef
        return self.enclosing(node, kind), self.full_name(node) or str(id(node))

    @cached_property
    def inspections(self) -> dict[tuple[ast.AST | None, str], list[ast.expr]]:
        """The uses of each variable that read an attribute, or call it with keywords."""
        read = [node.value for node in self.nodes(ast.Attribute)]
        read += [node.func for node in self.nodes(ast.Call) if node.keywords]
        own = {self.variable(n) for n in self.nodes(ast.Name) if isinstance(n.ctx, ast.Store)}
        found: dict[tuple[ast.AST | None, str], list[ast.expr]] = defaultdict(list)
        for node in read:
            if isinstance(node, ast.Name | ast.Attribute):
                scope, name = self.variable(node)
                # A name that a function does not assign is the module's.
                is_global = isinstance(node, ast.Name) and (scope, name) not in own
                found[None if is_global else scope, name].append(node)
        return dict(found)

    # Positions

    def _offset(self, line: int, column: int) -> int:
        start = self.line_starts[line - 1]
        head = self.text[start : start + column]  # The column counts UTF-8 bytes.
        return start + (column if head.isascii() else len(head.encode()[:column].decode()))

    def start(self, node: Located) -> int:
        return self._offset(node.lineno, node.col_offset)

    def end(self, node: Located) -> int:
        return self._offset(node.end_lineno or 1, node.end_col_offset or 0)

    def decorated_start(self, node: ast.stmt) -> int:
        """Of its first decorator's expression, if it has one."""
        return self.start(next(iter(getattr(node, "decorator_list", ())), node))

    def source(self, node: Located) -> str:
        return self.text[self.start(node) : self.end(node)]

    def indentation(self, node: Located) -> str:
        return self.text[self.line_start(self.start(node)) : self.start(node)]

    def comments(self, start: int, end: int) -> list[str]:
        return [text for offset, text in self._comments if start <= offset < end]

    @cached_property
    def _comments(self) -> list[tuple[int, str]]:
        lines = io.StringIO(self.text.removeprefix("\ufeff"), newline=None)
        return [
            (self.line_starts[token.start[0] - 1] + token.start[1], token.string)
            for token in tokenize.generate_tokens(lines.readline)
            if token.type == tokenize.COMMENT
        ]

    def skip_space(self, offset: int) -> int:
        found = _FILLER.match(self.text, offset)
        return found.end() if found else offset

    def opening(self, call: ast.Call) -> int:
        """The offset of the parenthesis before a call's arguments."""
        found = _CLOSERS.match(self.text, self.end(call.func))
        return found.end() if found else 0

    # Edits

    def replace(self, node: Located, text: str) -> None:
        self.lift_comments(node)
        self.edit(self.start(node), self.end(node), text)

    def lift_comments(self, node: Located) -> None:
        """Those inside a node that goes are put above its statement."""
        statement = node if isinstance(node, ast.stmt) else self.enclosing(node, ast.stmt)
        if statement and "#" in self.source(node):
            line = self.line_start(self.decorated_start(statement))
            indent = re.split(r"\S", self.indentation(statement))[0]
            comments = self.comments(self.start(node), self.end(node))
            self.insert_lines(line, "".join(f"{indent}{each}\n" for each in comments))

    def remove_items(self, items: Sequence[Located], doomed: Collection[Located]) -> None:
        """Neighbours on one line go together, so that no empty line or stray comma is left."""
        runs: list[list[Located]] = []
        for before, item in zip([None, *items], items, strict=False):
            if item in doomed and before and before in doomed and before.end_lineno == item.lineno:
                runs[-1].append(item)
            elif item in doomed:
                runs.append([item])
        for run in runs:
            start, end = self.start(run[0]), self.end(run[-1])
            following, position = self.skip_space(end), items.index(run[0])
            previous = items[position - 1] if position else None
            if self.text[following] == ",":
                if self.text[end:following].strip():  # A comment comes before the comma.
                    self.erase(following, following + 1)
                else:
                    end = following + 1
            elif previous and self.text[self.end(previous) : start].strip(" \t") == ",":
                self.edit(self.end(previous), end, "")
                continue
            self.erase(start, end)

    def remove_statement(self, node: ast.stmt) -> None:
        """A `pass` takes its place if the block might be left with nothing."""
        parent = self.parents[node]
        firsts = [getattr(parent, block, [])[:1] for block in ("body", "orelse", "finalbody")]
        rest = self.text[self.end(node) : self.next_line_start(self.end(node))].strip()
        shares_line = self.indentation(node).strip() or rest.startswith(";")
        if shares_line or (parent is not self.module and [node] in firsts):
            self.replace(node, "pass")
        else:
            self.lift_comments(node)
            self.erase(self.start(node), self.end(node))

    def remove_statements(self, nodes: Sequence[ast.stmt]) -> None:
        """A paragraph that goes whole takes the empty lines after it along."""
        emptied_to = 0
        for node in sorted(nodes, key=self.start):
            self.remove_statement(node)
            start, end = self.start(node), self.next_line_start(self.end(node))
            above = self.text[self.line_start(max(0, start - 1)) : start]
            is_alone = self.text[start:end].strip() == self.source(node)
            if not node.col_offset and is_alone and (start == emptied_to or not above.strip()):
                emptied_to = self.line_start(len(self.text) - len(self.text[end:].lstrip()))
                self.edit(end, max(end, emptied_to), "")

    def need_module(self, name: str) -> None:
        """Imports it after the docstring and `__future__`, unless the top level already does."""
        if name in self._imported:
            return
        self._imported.add(name)
        body = self.module.body
        for node in body:
            if isinstance(node, ast.Import) and any(
                f"{alias.name}.".startswith(f"{name}.") and not alias.asname for alias in node.names
            ):
                return
        first = next(node for node in body if not _must_come_first(node))
        start = self.decorated_start(first)
        if self.text[self.line_start(start) : start].strip("@ \t"):
            self.edit(start, start, f"import {name}; ")
        else:
            self.insert_lines(self.line_start(start), f"import {name}\n")


def _must_come_first(node: ast.stmt) -> bool:
    return is_docstring(node) or (isinstance(node, ast.ImportFrom) and node.module == "__future__")


def is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
