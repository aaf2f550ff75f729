"""Puts back the Python API that old extensions are wrapped in."""

import collections.abc
import math
import sys
from contextvars import ContextVar
from functools import cache
from types import ModuleType
from typing import Any

import torch
from torch.autograd import Function

# An instance may be called many times, so what one call saved is kept on that call's context.
_context: ContextVar[Any] = ContextVar("context")
_OF_CONTEXT = (
    *("save_for_backward", "saved_tensors", "saved_variables", "needs_input_grad"),
    *("mark_dirty", "mark_non_differentiable"),
)


def restore() -> None:
    setattr(Function, "__init__", lambda *_, **__: None)  # noqa: B010 (Today's only warns.)
    setattr(Function, "__call__", _call_instance)  # noqa: B010
    six = sys.modules["torch._six"] = ModuleType("torch._six")
    vars(torch)["_six"] = six
    vars(six).update(PY2=False, PY3=True, PY37=True, inf=math.inf, nan=math.nan)
    vars(six).update(string_classes=(str, bytes), int_classes=int, container_abcs=collections.abc)


def _call_instance(function: Function, *inputs: Any) -> Any:
    """`MyFunction(settings)(tensors)`, with forward and backward as ordinary methods."""
    if not isinstance(function, _UsesContext):
        function.__class__ = _using_context(type(function))
    return _OldStyle.apply(function, *inputs)  # type: ignore[no-untyped-call]


class _UsesContext:
    __slots__ = ()


@cache
def _using_context(original: type) -> type:
    def forwarded(name: str) -> property:
        def get(_: object) -> Any:
            value = getattr(_context.get(), name)
            return value[1:] if name == "needs_input_grad" else value

        return property(get)

    members = {name: forwarded(name) for name in _OF_CONTEXT} | {"__module__": original.__module__}
    return type(original)(original.__name__, (original, _UsesContext), members)


class _OldStyle(Function):
    @staticmethod
    def forward(ctx: Any, function: Any, *inputs: Any) -> Any:
        ctx.function = function
        return _within(ctx, function.forward, inputs)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *gradients: Any) -> Any:
        results = _within(ctx, ctx.function.backward, gradients)
        return None, *(results if isinstance(results, tuple) else (results,))


def _within(context: Any, method: Any, arguments: tuple[Any, ...]) -> Any:
    token = _context.set(context)
    try:
        return method(*arguments)
    finally:
        _context.reset(token)
