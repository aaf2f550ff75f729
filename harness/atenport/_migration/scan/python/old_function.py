"""Gives one old-style autograd.Function static methods.

The constructor's arguments become the first ones of `forward`. They are then evaluated in the same
order, `forward` keeps its own defaults, and a stored instance can be a functools.partial.
"""

import ast
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache

from atenport._migration.scan.python.file import Located, PythonFile, descendants, is_docstring
from atenport._migration.scan.python.instance_state import (
    constructor_keeps_state,
    forward_keeps_state,
)

_BASES = ("autograd.Function", "autograd.function.Function", "function.InplaceFunction")
_ONCE = "torch.autograd.function.once_differentiable"


def is_function_class(file: PythonFile, node: ast.ClassDef) -> bool:
    names = [file.full_name(base) for base in node.bases]
    return any(
        name.endswith(_BASES) or (name == "Function" and "*torch.autograd." in file.imports)
        for name in names
    )


class FunctionClass:
    def __init__(self, file: PythonFile, node: ast.ClassDef) -> None:
        self.file, self.node = file, node
        self.methods = {each.name: each for each in node.body if isinstance(each, ast.FunctionDef)}
        self.init = self.methods.get("__init__")
        self._contexts: dict[ast.FunctionDef, str] = {}
        forward = self.methods.get("forward")
        self.is_old = forward is not None and not (_is_static(forward) or _is_class_method(forward))
        self.settings = [each.arg for each in _positional(self.init)[1:]] if self.init else []
        defaults = self.init.args.defaults if self.init else []
        self.defaults = dict(zip(reversed(self.settings), reversed(defaults), strict=False))

    @cached_property
    def _passes(self) -> list[ast.FunctionDef]:
        found = (self.methods.get(name) for name in ("forward", "backward"))
        return [method for method in found if method and not _is_static(method)]

    def obstacle(self) -> str | None:
        if any(not _positional(each) or self._shares_line(each) for each in self._passes):
            return "a method has no plain first parameter, or shares its line"
        for method in self.methods.values():
            special = method.name.startswith("__") and method is not self.init
            if special or any(self.file.full_name(d) == "property" for d in method.decorator_list):
                return f"its {method.name} needs an instance"
            if method is not self.init and any(map(_is_super, _walk(method))):
                return f"its {method.name} uses super()"
        for _, use in self._own_members:
            call = self.file.parents[use]
            if use.attr in self.methods and getattr(call, "func", None) is not use:
                return f"it keeps the bound method {use.attr}"
            if use.attr in ("forward", "backward") or not isinstance(use.ctx, ast.Load):
                return f"it uses {use.attr} through the instance"
        return self._constructor_obstacle(self.init) if self.init else None

    def _constructor_obstacle(self, init: ast.FunctionDef) -> str | None:
        forward, arguments = self.methods["forward"], init.args
        if arguments.vararg or arguments.kwarg or arguments.kwonlyargs or not _positional(init):
            return "its constructor takes *args or keywords alone"
        if any(isinstance(node, ast.Return) for node in _walk(init)):
            return "its constructor returns early"
        if init.decorator_list:
            return "its constructor has a decorator"
        for call in filter(None, map(_base_call, init.body)):
            given = [ast.unparse(each) for each in (*call.args, *call.keywords)]
            if len(self.node.bases) > 1 or given not in ([], [_first(init)]):
                return "its constructor sets up a base class, which a context does not have"
        moved = self._moved_statements()
        if any(_is_super(node) for statement in moved for node in _walk(statement)):
            return "its constructor uses super()"
        inner = [self.file.indentation(each.body[0]) for each in (init, forward)]
        has_prose = any(map(is_docstring, init.body))
        if (moved or has_prose) and (inner[0] != inner[1] or inner[0].strip()):
            return "its constructor and forward are indented differently"
        own, theirs = _bound(init) - {_first(init)}, _bound(forward) - {_first(forward)}
        parameters = {each.arg for each in _walk(forward.args) if isinstance(each, ast.arg)}
        clashes = (own & (parameters | (_named(forward) - theirs))) | (
            theirs & (_named(*moved) - own - {_first(init)})
        )
        if clashes:
            return f"{min(clashes)} means one thing in its constructor and another in forward"
        if _first(init) != self._context(forward) and not self._can_rename(init):
            return "its constructor cannot share forward's name for the context"
        return None

    def keeps_state(self) -> bool:
        """Whether one instance, called twice, may differ from two that are called once."""
        forward, uses = self.methods.get("forward"), list(self._instance_attributes())
        later = [use for method, use in uses if method is not self.init]
        in_forward = [use for method, use in uses if method is forward]
        return constructor_keeps_state(self.file, self._moved_statements(), later) or (
            forward is not None and forward_keeps_state(self.file, forward, in_forward)
        )

    @property
    def gives_several_gradients(self) -> bool:
        forward, backward = self.methods["forward"], self.methods.get("backward")
        results = (
            n.value for n in (_walk(backward) if backward else ()) if isinstance(n, ast.Return)
        )
        takes_several = len(_positional(forward)) != 2 or bool(forward.args.vararg)
        return takes_several or any(isinstance(each, ast.Tuple) for each in results)

    def convert(self) -> None:
        file, forward = self.file, self.methods["forward"]
        for method in self._passes:
            start = file.decorated_start(method)
            indent = file.indentation(method)
            file.insert_lines(file.line_start(start), f"{indent}@staticmethod\n")
            if method.name == "backward" and not method.decorator_list:
                # A second derivative raised. Now it would skip whatever a kernel computes.
                file.need_module("torch")
                file.insert_lines(file.line_start(start), f"{indent}@{_ONCE}\n")
        self._call_helpers_through_the_class()
        for method in self._passes:
            self._rename(method, self._context(method))
        if self.settings:
            end = file.end(_positional(forward)[0])
            file.edit(end, end, "".join(f", {name}" for name in self.settings))
            self._shift_gradients()
        if self.init:
            self._rename(self.init, self._context(forward))
            self._move_constructor(self.init, forward)

    def _shares_line(self, method: ast.FunctionDef) -> bool:
        return bool(self.file.indentation(method).strip())

    def _can_rename(self, method: ast.FunctionDef) -> bool:
        name = _first(method)
        parameters = [n.arg for n in _walk(method) if isinstance(n, ast.arg)]
        in_place = all(self.file.source(node) == name for node in _uses(method, name))
        return parameters.count(name) == 1 and "ctx" not in _named(method) - {name} and in_place

    def _context(self, method: ast.FunctionDef) -> str:
        if method not in self._contexts:
            renames = _first(method) == "self" and self._can_rename(method)
            is_free = renames and "ctx" not in _bound(method)
            self._contexts[method] = "ctx" if is_free else _first(method)
        return self._contexts[method]

    def _rename(self, method: ast.FunctionDef, name: str) -> None:
        old = _first(method)
        nodes: list[Located] = [_positional(method)[0], *_uses(method, old)]
        for node in nodes if old != name else ():
            start = self.file.start(node)
            self.file.edit(start, start + len(old), name)

    def _instance_attributes(self) -> Iterator[tuple[ast.FunctionDef, ast.Attribute]]:
        for method in self.methods.values():
            if _positional(method) and not _is_static(method) and not _is_class_method(method):
                for use in _uses(method, _first(method)):
                    if isinstance(parent := self.file.parents[use], ast.Attribute):
                        yield method, parent

    @cached_property
    def _own_members(self) -> list[tuple[ast.FunctionDef, ast.Attribute]]:
        """Uses of what the class defines, which a context object does not have."""
        fields = [each for each in self.node.body if isinstance(each, ast.Assign | ast.AnnAssign)]
        members = self.methods.keys() | {name for each in fields for name in _bound(each)}
        return [pair for pair in self._instance_attributes() if pair[1].attr in members]

    def _call_helpers_through_the_class(self) -> None:
        file = self.file
        for method, use in self._own_members:
            file.replace(use, f"{self.node.name}.{use.attr}")
            helper, call = self.methods.get(use.attr), file.parents[use]
            if helper and isinstance(call, ast.Call) and not helper.decorator_list:
                host = self.methods["forward"] if method is self.init else method
                context = self._context(host) if host in self._passes else _first(host)
                at = file.opening(call) + 1
                file.edit(at, at, context + ", " * bool(call.args or call.keywords))

    def _shift_gradients(self) -> None:
        file, count = self.file, len(self.settings)
        for _, use in self._instance_attributes():
            if use.attr == "needs_input_grad":
                index = getattr(file.parents[use], "slice", None)
                if isinstance(index, ast.Constant) and isinstance(index.value, int):
                    file.replace(index, str(index.value + count))
                else:
                    file.edit(file.end(use), file.end(use), f"[{count}:]")
        backward, forward = self.methods.get("backward"), self.methods["forward"]
        several = len(_positional(forward)) != 2 or forward.args.vararg
        for node in _walk(backward) if backward else ():
            if isinstance(node, ast.Return) and file.enclosing(node, ast.FunctionDef) is backward:
                self._pad_result(node, "None, " * count, bool(several))

    def _pad_result(self, statement: ast.Return, nones: str, several: bool) -> None:
        file, value = self.file, statement.value
        keyword_end = file.start(statement) + len("return")
        if value is None or (isinstance(value, ast.Constant) and value.value is None):
            file.edit(keyword_end, file.end(statement), f" {nones}None")
        elif isinstance(value, ast.Tuple) and value.elts:
            inside = file.start(value) != file.start(value.elts[0]) and _is_wrapped(file, value)
            at = file.skip_space(file.start(value) + 1) if inside else file.start(value)
            file.edit(at, at, nones)
        elif several or (isinstance(value, ast.Call) and file.full_name(value.func) == "tuple"):
            bare = isinstance(value, ast.Name | ast.Call | ast.Attribute | ast.Subscript)
            file.edit(keyword_end, file.skip_space(keyword_end), f" {nones}*{'' if bare else '('}")
            file.edit(file.end(statement), file.end(statement), "" if bare else ")")
        else:
            file.edit(keyword_end, file.skip_space(keyword_end), f" {nones}")

    def _moved_statements(self) -> list[ast.stmt]:
        body = self.init.body if self.init else []
        return [each for each in body if not _is_idle(each)]

    def _move_constructor(self, init: ast.FunctionDef, forward: ast.FunctionDef) -> None:
        """Its lines go to the top of `forward`, with their comments."""
        file = self.file
        start = file.line_start(file.decorated_start(init))
        first = _after_header(file, init)
        end = file.next_line_start(file.end(init))
        inner = file.indentation(init.body[0])
        while not inner.strip() and file.text.startswith(f"{inner}#", end):
            end = file.next_line_start(end)
        moved = self._moved_statements()
        for statement in init.body:
            if statement not in moved and not is_docstring(statement):
                file.erase(file.start(statement), _past_semicolon(file, statement))
        is_inline = bool(inner.strip())
        remarks = file.comments(start, end if is_inline else first)
        indent = re.split(r"\S", file.indentation(forward.body[0]))[0]
        lines = "".join(f"{indent}{line}\n" for line in remarks)
        if not is_inline and (body := file.edited(first, end)).strip():
            lines += body
        if lines:
            docstring = forward.body[0] if is_docstring(forward.body[0]) else None
            at = file.next_line_start(file.end(docstring)) if docstring else None
            file.insert_lines(at or _after_header(file, forward), lines.rstrip("\r\n") + "\n")
        while end < len(file.text) and not file.text[end : file.next_line_start(end)].strip():
            end = file.next_line_start(end)
        file.edit(start, end, "")


@lru_cache(maxsize=32)  # Every question about a class is asked of the same few methods.
def _walk(root: ast.AST) -> list[ast.Name | ast.arg | ast.Return]:
    kinds = ast.Name | ast.arg | ast.Return
    return [node for node, _ in descendants(root) if isinstance(node, kinds)]


def _after_header(file: PythonFile, method: ast.FunctionDef) -> int:
    """The line after the `def`, so that comments before the first statement stay with it."""
    first = file.decorated_start(method.body[0])
    line = file.line_of(first) - 1
    while file.text[file.line_starts[line - 1] : file.line_starts[line]].strip()[:1] in ("", "#"):
        line -= 1
    return file.line_starts[line]


def _past_semicolon(file: PythonFile, statement: ast.stmt) -> int:
    following = file.skip_space(file.end(statement))
    return following + 1 if file.text.startswith(";", following) else file.end(statement)


def _is_wrapped(file: PythonFile, value: ast.Tuple) -> bool:
    """Tells `(a, b)` from `(a), (b)`."""
    try:
        ast.parse(f"[{file.source(value)[1:-1]}]")
    except SyntaxError:
        return False
    return True


def _is_idle(statement: ast.stmt) -> bool:
    """`pass`, a docstring, or the call of the base's constructor."""
    return isinstance(statement, ast.Pass) or is_docstring(statement) or bool(_base_call(statement))


def _base_call(statement: ast.stmt) -> ast.Call | None:
    match statement:
        case ast.Expr(value=ast.Call(func=ast.Attribute(attr="__init__")) as call):
            return call
    return None


def _is_super(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and node.id == "super"


def _is_static(method: ast.FunctionDef) -> bool:
    return any(getattr(each, "id", "") == "staticmethod" for each in method.decorator_list)


def _is_class_method(method: ast.FunctionDef) -> bool:
    return any(getattr(each, "id", "") == "classmethod" for each in method.decorator_list)


def _positional(method: ast.FunctionDef) -> list[ast.arg]:
    return method.args.posonlyargs + method.args.args


def _first(method: ast.FunctionDef) -> str:
    return _positional(method)[0].arg


def _uses(method: ast.FunctionDef, name: str) -> list[ast.Name]:
    return [node for node in _walk(method) if isinstance(node, ast.Name) and node.id == name]


def _named(*roots: ast.AST) -> set[str]:
    return {node.id for root in roots for node in _walk(root) if isinstance(node, ast.Name)}


def _bound(root: ast.AST) -> set[str]:
    return {
        node.arg if isinstance(node, ast.arg) else node.id
        for node in _walk(root)
        if isinstance(node, ast.arg)
        or (isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load))
    }
