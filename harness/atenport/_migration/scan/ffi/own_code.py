"""Tells the ffi part of a build script from its author's own code, and takes out only that part."""

import ast
import sys
from collections.abc import Iterable

from atenport._migration.scan.ffi.extension import NeedsAPerson
from atenport._migration.scan.ffi.script import Trace
from atenport._migration.scan.python.file import PythonFile

FFI = "torch.utils.ffi"
# Every name in the __init__.py that create_extension wrote.
_WRAPPER_NAMES = {"_wrap_function", "_lib", "_ffi", "__all__", "_import_symbols"}
_WRAPPER_LOCALS = {"locals", "symbol", "fn", "dir", "getattr", "callable"}


class BuildScript:
    def __init__(self, file: PythonFile, traces: list[Trace]) -> None:
        self.file = file
        self.imports = list(dict.fromkeys(n for n, name in file.imported() if name.startswith(FFI)))
        self.creations = file.calls("create_extension")
        stores = (file.parents[call] for call in self.creations)
        self._variables = _mentioned(t for s in stores for t in getattr(s, "targets", ()))
        self.builds = [
            call
            for call in file.nodes(ast.Call)
            if isinstance(call.func, ast.Attribute) and call.func.attr == "build"
            if call.func.value in self.creations
            or file.full_name(call.func.value) in self._variables
        ]
        followed = {each for trace in traces for each in trace.followed}
        followed -= {each for trace in traces for each in trace.puzzling}
        self._understood = [
            statement
            for statement in file.module.body
            if followed.issuperset(n for n in ast.walk(statement) if isinstance(n, ast.stmt))
        ]
        self._settings = self._find_settings()

    def _find_settings(self) -> list[ast.stmt]:
        """The statements that do nothing but work out what create_extension is given."""
        wanted, known = set(), -1
        for statement in self._understood:
            if _holds(statement, self.creations):
                wanted |= _mentioned([statement]) | _assigned(statement)
        while known < len(wanted):
            known = len(wanted)
            for statement in self._understood:
                if _changed(statement) & wanted - self.file.imports.keys():
                    wanted |= _mentioned([statement])
        own = wanted - self.file.imports.keys()
        return [
            each
            for each in self._understood
            if (_mentioned([each]) if _is_print(each) else _changed(each)) & own
            and _assigned(each) <= wanted
        ]

    @property
    def is_only_ffi(self) -> bool:
        """Whether a setup.py would say all that it says, but for its progress messages."""
        modules = {name.partition(".")[0] for _, name in self.file.imported()}
        rest = (each for each in self.file.module.body if each not in self._settings)
        return (
            modules <= {"torch", *sys.stdlib_module_names}
            and all(each in self._understood and not _assigned(each) for each in rest)
            and not self.file.comments(0, len(self.file.text))
        )

    def check_editable(self, used_elsewhere: set[str]) -> None:
        file = self.file
        imported = {name for node, name in file.imported() if node in self.imports}
        if not imported <= {FFI, f"{FFI}.create_extension", f"{FFI}.*"}:
            raise NeedsAPerson(f"it imports more than create_extension from {FFI}")
        reads = (n for n in file.nodes(ast.Name) if isinstance(n.ctx, ast.Load))
        for use in (*self.creations, *(name for name in reads if name.id in self._variables)):
            match parent := file.parents[use]:
                case ast.Assign(targets=[ast.Name()]) | ast.Expr() if use in self.creations:
                    pass
                case _ if file.parents[parent] not in self.builds:
                    raise NeedsAPerson(f"line {use.lineno} does more than build() the extension")
        if shared := self._variables & used_elsewhere:
            raise NeedsAPerson(f"another script uses its {min(shared)}")

    def edit(self, definitions: str, used_elsewhere: set[str]) -> None:
        """`definitions` has a build_extensions(). Settings stay as long as anything uses them."""
        file = self.file
        created = [file.enclosing(call, ast.stmt) for call in self.creations]
        doomed = [each for each in created if each and not _holds(each, self.builds)]
        unused = [each for each in self._settings if not _holds(each, self.builds)]
        while True:
            staying = [each for each in file.module.body if each not in unused]
            needed = used_elsewhere | _mentioned(staying, without=doomed)
            if not (used := [s for s in unused if s not in doomed and _changed(s) & needed]):
                break
            unused = [each for each in unused if each not in used]
        nested = [each for each in doomed if not any(_holds(s, [each]) for s in unused)]
        file.remove_statements([*self.imports, *unused, *nested])
        for call in self.builds:
            file.replace(call, "build_extensions()")
        users = (s for s in file.module.body if _holds(s, [*self.creations, *self.builds]))
        file.insert_lines(file.line_start(file.decorated_start(next(users))), definitions)


def generated_statements(wrapper: PythonFile) -> list[ast.stmt]:
    """Those that create_extension wrote into an extension's __init__.py."""
    generated = []
    for statement in wrapper.module.body:
        names = _mentioned([statement]) | _assigned(statement)
        if isinstance(statement, ast.ImportFrom):
            names = {alias.asname or alias.name for alias in statement.names}
        strings = any(isinstance(node, ast.Constant) for node in ast.walk(statement))
        if names & _WRAPPER_NAMES:
            if strings or names - _WRAPPER_NAMES - _WRAPPER_LOCALS:
                where = f"{wrapper.path}:{statement.lineno}"
                raise NeedsAPerson(f"{where} adds to the generated code, and relies on it")
            generated.append(statement)
    return generated


def _is_print(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and ast.unparse(statement).startswith("print(")


def _holds(statement: ast.stmt, nodes: Iterable[ast.AST]) -> bool:
    return not set(nodes).isdisjoint(ast.walk(statement))


def _mentioned(statements: Iterable[ast.AST], without: Iterable[ast.stmt] = ()) -> set[str]:
    left_out = {node for statement in without for node in ast.walk(statement)}
    nodes = (node for statement in statements for node in ast.walk(statement))
    return {node.id for node in nodes if isinstance(node, ast.Name) and node not in left_out}


def _assigned(statement: ast.stmt) -> set[str]:
    return {
        node.id if isinstance(node, ast.Name) else node.name
        for node in ast.walk(statement)
        if isinstance(node, ast.FunctionDef)
        or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    }


def _changed(statement: ast.stmt) -> set[str]:
    """What it assigns, or may change through a method or an index."""
    owners = (n.value for n in ast.walk(statement) if isinstance(n, ast.Attribute | ast.Subscript))
    return _assigned(statement) | {owner.id for owner in owners if isinstance(owner, ast.Name)}
