"""For an old Function that needs its instance: a base class with which it works as it did."""

import ast

from atenport._migration.scan.python.file import PythonFile
from atenport._migration.scan.python.old_function import FunctionClass

_BASE = "InstanceFunction"
_DEFINITION = f'''\
class {_BASE}:
    """An autograd function with ordinary methods, which is called through an instance."""

    _context = None  # Of the call in progress.

    def __call__(self, *inputs):
        return _InstanceCall.apply(self, *inputs)

    def __getattr__(self, name):  # Such as save_for_backward and saved_tensors.
        value = getattr(self._context or torch.autograd.function.FunctionCtx(), name)
        return value[1:] if name == "needs_input_grad" else value

    def _run(self, method, context, arguments):
        self._context = context
        try:
            return method(*arguments)
        finally:
            self._context = None


class _InstanceCall(torch.autograd.Function):
    @staticmethod
    def forward(ctx, function, *inputs):
        ctx.function = function
        return function._run(function.forward, ctx, inputs)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx, *gradients):
        results = ctx.function._run(ctx.function.backward, ctx, gradients)
        return (None, *(results if isinstance(results, tuple) else [results]))


'''


def lines_of_unedited_base(content: bytes) -> range:
    lines, own = content.splitlines(), _DEFINITION.rstrip().encode().splitlines()
    start = lines.index(own[0]) if own[0] in lines else 0
    return range(start + 1, start + len(own) + 1) if lines[start:][: len(own)] == own else range(0)


def can_keep_instance(function: FunctionClass) -> bool:
    """Only its base changes, so nothing else may rely on that being torch's."""
    file, node = function.file, function.node
    [base, *others] = node.bases
    uses = (each for each in ast.walk(node) if isinstance(each, ast.Name | ast.Attribute))
    names_its_base = any(e is not base and ast.dump(e) == ast.dump(base) for e in uses)
    backward = function.methods.get("backward")
    return not (
        others
        or names_its_base
        or _BASE in file.text
        or file.full_name(base).endswith("InplaceFunction")
        or (backward and backward.decorator_list)
    )


def keep_instances(file: PythonFile, functions: list[FunctionClass]) -> None:
    """`functions` are those of this file, in order."""
    first = functions[0].node
    top = next(each for each in file.module.body if (each.end_lineno or 0) >= first.lineno)
    file.need_module("torch")
    file.insert_lines(file.line_start(file.decorated_start(top)), _DEFINITION)
    for function in functions:
        file.replace(function.node.bases[0], _BASE)
