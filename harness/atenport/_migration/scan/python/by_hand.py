"""An old Function's instance whose forward and backward are called directly, as tests often do.

Autograd did not see such calls, and still does not: the methods get a bare context.
"""

import ast

from atenport._migration.scan.python.file import PythonFile
from atenport._migration.scan.python.old_function import FunctionClass

CONTEXT = "torch.autograd.function.FunctionCtx()"


def method_called(file: PythonFile, instance: ast.expr) -> str:
    """For `instance.forward(...)` or `instance.backward(...)`, which of the two. Otherwise ""."""
    member = file.parents[instance]
    is_call = getattr(file.parents.get(member), "func", None) is member
    name = member.attr if isinstance(member, ast.Attribute) and is_call else ""
    return name if name in ("forward", "backward") else ""


def inspections(file: PythonFile, construction: ast.Call) -> list[ast.expr]:
    """The uses of a stored instance that read an attribute, or call it with keywords."""
    targets = getattr(file.parents[construction], "targets", [])
    return [use for target in targets for use in file.inspections.get(file.variable(target), ())]


def is_stored_once(file: PythonFile, construction: ast.Call) -> bool:
    targets = getattr(file.parents[construction], "targets", [])
    stores = [file.variable(target) for each in file.nodes(ast.Assign) for target in each.targets]
    return len(targets) == 1 and stores.count(file.variable(targets[0])) == 1


def is_only_a_context(file: PythonFile, construction: ast.Call, function: FunctionClass) -> bool:
    """Whether a local instance is never called, nor passed on, so that a context can replace it."""
    statement, uses = file.parents[construction], inspections(file, construction)
    if not (uses and function.is_old and is_stored_once(file, construction)):
        return False
    assert isinstance(statement, ast.Assign)
    target = statement.targets[0]
    if not isinstance(target, ast.Name) or not file.enclosing(target, ast.FunctionDef):
        return False
    scope = file.enclosing(target, ast.FunctionDef) or target
    reads = [n for n in ast.walk(scope) if isinstance(n, ast.Name) and n.id == target.id]
    members = [file.parents[read] for read in reads if read is not target]
    first = min(uses, key=file.start)
    others = function.methods.keys() - {"forward", "backward"}
    return (
        method_called(file, first) == "forward"  # The constructor's lines now run there.
        and not function.keeps_state()
        and all(
            isinstance(each, ast.Attribute)
            and isinstance(each.ctx, ast.Load)
            and each.attr not in others
            for each in members
        )
    )


def make_context(
    file: PythonFile, construction: ast.Call, function: FunctionClass, settings: str
) -> None:
    name, uses = file.source(construction.func), inspections(file, construction)
    variable = file.source(uses[0])
    kept = f"; {variable}.settings = [{settings}]" * bool(settings)
    file.need_module("torch")
    file.edit(file.start(construction), file.end(construction), CONTEXT + kept)
    for use in uses:
        if method_called(file, use) == "forward":
            call_through_class(file, use, name, variable + f", *{variable}.settings" * bool(kept))
        elif method_called(file, use):
            call = call_through_class(file, use, name, variable)
            if count := len(function.settings):  # Those have gradients of None in front.
                index = f"[{count}:]" if function.gives_several_gradients else f"[{count}]"
                file.edit(file.end(call), file.end(call), index)


def call_through_class(file: PythonFile, instance: ast.expr, name: str, leading: str) -> ast.Call:
    call = file.parents[file.parents[instance]]
    assert isinstance(call, ast.Call)
    separator = ", " * bool(call.args or call.keywords)
    opening = f"{name}.{method_called(file, instance)}({leading}{separator}"
    file.edit(file.start(call), file.opening(call) + 1, opening)
    return call
