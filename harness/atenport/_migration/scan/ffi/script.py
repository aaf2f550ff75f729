"""Works out what a build script passes to create_extension, without running it.

Only strings, lists and paths are followed, as on Linux. Anything else is unknown, and so is
what it flows into.
"""

import ast
import fnmatch
import posixpath
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NoReturn

from atenport._migration.scan.python.file import PythonFile

ROOT = "/<root>"  # Stands for the tree, wherever it is.
_PARAMETERS = ("name", "headers", "sources", "verbose", "with_cuda", "package", "relative_to")
_METHODS = frozenset(
    {"append", "extend", "insert", "format", "join", "split", "replace", "startswith", "lower"}
)
_FIELD = re.compile(r"\{(?!\d?\})")
_ON_LINUX = {"sys.platform": "linux", "os.name": "posix", "os.sep": "/"}
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Eq: lambda a, b: a == b,
    ast.NotEq: lambda a, b: a != b,
    ast.In: lambda a, b: a in b,
    ast.NotIn: lambda a, b: a not in b,
}
_MAX_STEPS = 20_000
_MAX_LENGTH = 10_000


@dataclass(frozen=True)
class Unknown:
    line: int


class _Created:
    """What create_extension returns."""


class _ScriptEnds(Exception):
    """The script raises, exits, or takes too long to follow."""


@dataclass
class Trace:
    """One way through a script."""

    extensions: dict[ast.Call, list[dict[str, Any]]] = field(default_factory=dict)  # Arguments.
    followed: set[ast.stmt] = field(default_factory=set)
    puzzling: set[ast.stmt] = field(default_factory=set)  # Some part of each is unknown.


def folder_of(path: str) -> str:
    return posixpath.dirname(posixpath.join(ROOT, path))


def evaluate(file: PythonFile, paths: Collection[str], has_gpu: bool) -> Trace:
    evaluator = _Evaluator(file, paths, has_gpu)
    with suppress(_ScriptEnds, RecursionError):
        evaluator.block(file.module.body)
    return evaluator.trace


class _Evaluator:
    def __init__(self, file: PythonFile, paths: Collection[str], has_gpu: bool) -> None:
        self.file, self.steps, self.trace = file, 0, Trace()
        script = posixpath.join(ROOT, file.path)
        folder = posixpath.dirname(script)
        self.names: dict[str, Any] = {"__file__": script, "__name__": "__main__"}

        def absolute(path: str) -> str:
            return posixpath.normpath(posixpath.join(folder, path))

        def glob(pattern: str) -> list[str]:
            # Objects are not in the tree, but their sources are.
            known = [*paths, *(f"{path}.o" for path in paths if path.endswith(".cu"))]
            found = fnmatch.filter((f"{ROOT}/{path}" for path in known), absolute(pattern))
            return sorted(p for p in found if p.count("/") == absolute(pattern).count("/"))

        self.functions: dict[str, Callable[..., Any]] = {
            "torch.cuda.is_available": lambda: has_gpu,
            "os.getcwd": lambda: folder,
            "os.path.abspath": absolute,
            "os.path.realpath": absolute,
            "os.path.join": posixpath.join,
            "os.path.dirname": posixpath.dirname,
            "os.path.split": lambda path: list(posixpath.split(path)),
            "glob.glob": glob,
            "list": list,
            "sorted": sorted,
            "dict": dict,
            "print": lambda *_: None,
            "platform.system": lambda: "Linux",
        }

    def block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self.trace.followed.add(statement)
            self.statement(statement)

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign(targets=[target]):
                self.assign(target, self.value(node.value))
            case ast.AugAssign(target=ast.Name(name)):
                summed = ast.BinOp(node.target, node.op, node.value, lineno=node.lineno)
                self.names[name] = self.value(summed)
                if isinstance(self.names[name], Unknown):
                    self.unknown(node)
            case ast.Expr(value=ast.Constant()):  # A docstring is for people.
                self.unknown(node)
            case ast.Expr():
                self.value(node.value)
            case ast.If() if not isinstance(test := self.value(node.test), Unknown):
                self.block(node.body if test else node.orelse)
            case ast.For(target=ast.Name(name)) if isinstance(items := self.value(node.iter), list):
                for self.names[name] in list(items):
                    self.block(node.body)
            case ast.Raise():
                raise _ScriptEnds
            case ast.Assert():
                if not self.value(node.test):
                    raise _ScriptEnds
            case ast.FunctionDef():
                self.names[node.name] = node
            case ast.Import() | ast.ImportFrom() | ast.Pass():
                pass
            case _:
                self.forget(node)

    def assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name():
                self.names[target.id] = value
            case ast.Tuple() if isinstance(value, list) and len(value) == len(target.elts):
                for each, item in zip(target.elts, value, strict=True):
                    self.assign(each, item)
            case ast.Subscript(slice=ast.Constant(key)) if isinstance(
                options := self.value(target.value), dict
            ):
                options[key] = value
            case _:
                self.forget(target)

    def unknown(self, node: ast.stmt | ast.expr) -> Unknown:
        statement = node if isinstance(node, ast.stmt) else self.file.enclosing(node, ast.stmt)
        self.trace.puzzling.update(filter(None, [statement]))
        return Unknown(node.lineno)

    def forget(self, node: ast.stmt | ast.expr) -> None:
        """Whatever a statement that cannot be followed might change becomes unknown."""
        self.unknown(node)
        for each in ast.walk(node):
            changed = each.value if isinstance(each, ast.Attribute | ast.Subscript) else each
            if isinstance(changed, ast.Name) and (
                isinstance(getattr(each, "ctx", None), ast.Store)
                or (each is not changed and isinstance(self.names.get(changed.id), list | dict))
            ):
                self.names[changed.id] = Unknown(node.lineno)

    def value(self, node: ast.expr) -> Any:
        self.steps += 1
        if self.steps > _MAX_STEPS:
            raise _ScriptEnds
        try:
            value = self._value(node)
        except (TypeError, ValueError, LookupError, AttributeError):
            return self.unknown(node)
        too_long = isinstance(value, str | list) and len(value) > _MAX_LENGTH
        return self.unknown(node) if too_long else value

    def known(self, node: ast.expr) -> Any:
        if isinstance(value := self.value(node), Unknown):
            raise ValueError
        return value

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant():
                return node.value
            case ast.Name():
                return self.names[node.id]
            case ast.Attribute():
                return _ON_LINUX[self.file.full_name(node)]
            case ast.List() | ast.Tuple():
                return [self.value(each) for each in node.elts]
            case ast.Dict():
                pairs = zip(node.keys, node.values, strict=True)
                return {key and self.known(key): self.value(value) for key, value in pairs}
            case ast.BinOp(op=ast.Add()):
                return self.known(node.left) + self.known(node.right)
            case ast.BinOp(op=ast.Mod(), left=ast.Constant(str(text))):
                values = self.known(node.right)
                return text % (tuple(values) if isinstance(values, list) else values)
            case ast.JoinedStr():
                return "".join(self.known(each) for each in node.values)
            case ast.FormattedValue():
                return self.known(node.value)
            case ast.Subscript():
                return self.known(node.value)[self.known(node.slice)]
            case ast.UnaryOp(op=ast.Not()):
                return not self.known(node.operand)
            case ast.BoolOp():
                return (all if isinstance(node.op, ast.And) else any)(map(self.known, node.values))
            case ast.Compare(ops=[comparison]):
                left, right = self.known(node.left), self.known(node.comparators[0])
                return _COMPARISONS[type(comparison)](left, right)
            case ast.IfExp():
                return self.value(node.body if self.known(node.test) else node.orelse)
            case ast.ListComp(
                generators=[ast.comprehension(target=ast.Name(name), ifs=[]) as loop]
            ):
                return [self._bound(name, item, node.elt) for item in self.known(loop.iter)]
            case ast.Call():
                return self._call(node)
        raise ValueError

    def _bound(self, name: str, item: Any, node: ast.expr) -> Any:
        self.names[name] = item
        return self.value(node)

    def _call(self, node: ast.Call) -> Any:
        name = self.file.full_name(node.func)
        if name.endswith("create_extension"):
            arguments = dict(zip(_PARAMETERS, map(self.value, node.args), strict=False))
            for keyword in node.keywords:
                value = self.value(keyword.value)
                arguments |= {keyword.arg: value} if keyword.arg else dict(value)
            self.trace.extensions.setdefault(node, []).append(arguments)
            return _Created()
        if name in ("exit", "sys.exit"):
            raise _ScriptEnds
        if name in self.functions:
            keywords = {str(each.arg): self.known(each.value) for each in node.keywords}
            return self.functions[name](*map(self.known, node.args), **keywords)
        if isinstance(own := self.names.get(name), ast.FunctionDef):
            return self._own_function(own, node)
        if isinstance(node.func, ast.Attribute):
            receiver = self.value(node.func.value)
            if not isinstance(receiver, Unknown):
                return self._method(receiver, node.func.attr, node)
        return self._unknown_function(node)

    def _unknown_function(self, call: ast.Call) -> NoReturn:
        """It may change the lists and dicts that it is given."""
        for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
            given = self.names.get(argument.id) if isinstance(argument, ast.Name) else None
            if isinstance(given, list):
                given.append(Unknown(call.lineno))
            elif isinstance(given, dict):
                given["sources"] = Unknown(call.lineno)
        raise ValueError

    def _own_function(self, function: ast.FunctionDef, call: ast.Call) -> Any:
        """Followed if it takes nothing, and returns only at its end, as a `main()` does."""
        *body, last = function.body
        returns = [each for each in ast.walk(function) if isinstance(each, ast.Return)]
        if function.args.args or call.args or call.keywords or returns not in ([], [last]):
            self.forget(function)
            self._unknown_function(call)
        self.trace.followed.update(returns)
        self.block(body if returns else function.body)
        return self.value(returns[0].value) if returns and returns[0].value else None

    def _method(self, receiver: Any, name: str, node: ast.Call) -> Any:
        if isinstance(receiver, _Created) and name == "build":
            return None
        if isinstance(receiver, list):
            values = [self.value(each) for each in node.args]
            if name in _METHODS and not any(isinstance(each, Unknown) for each in values):
                return getattr(receiver, name)(*values)
            receiver.append(Unknown(node.lineno))
        elif isinstance(receiver, dict):
            receiver["sources"] = Unknown(node.lineno)  # Any option may have changed.
        # A format's fields could reach attributes, so only empty and numbered ones pass.
        elif isinstance(receiver, str) and name in _METHODS and not _FIELD.search(receiver):
            return getattr(receiver, name)(*map(self.known, node.args))
        raise ValueError
