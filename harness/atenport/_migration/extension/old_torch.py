"""Puts back the behaviour of old torch that extensions and their Python wrappers rely on."""

import collections.abc
import inspect
import math
import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache, partial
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
_MASKED_OPS = (
    *("masked_fill_.Scalar", "masked_fill_.Tensor", "masked_scatter_"),
    *("masked_select", "masked_select.out"),
)
_DIVISIONS = {
    "div.Tensor": "div.Tensor_mode",
    "div_.Tensor": "div_.Tensor_mode",
    "div.out": "div.out_mode",
}
# A recording replaces it: the script that makes the arguments may have been written today.
is_todays_code: Callable[[], bool] = lambda: False  # noqa: E731


def restore(truncates_division: bool = False) -> None:
    _accept_uint8_masks()
    if truncates_division:
        _truncate_integer_division()
    setattr(Function, "__init__", lambda *_, **__: None)  # noqa: B010 (Today's only warns.)
    setattr(Function, "__call__", _call_instance)  # noqa: B010
    six = sys.modules["torch._six"] = ModuleType("torch._six")
    vars(torch)["_six"] = six
    vars(six).update(PY2=False, PY3=True, PY37=True, inf=math.inf, nan=math.nan)
    vars(six).update(string_classes=(str, bytes), int_classes=int, container_abcs=collections.abc)


@cache  # It also keeps the library, whose kernels last as long as it does.
def _accept_uint8_masks() -> torch.library.Library:
    """The dispatcher visits BackendSelect on every call, so C++ and autograd are covered too."""
    library = torch.library.Library("aten", "IMPL")
    for name in _MASKED_OPS:
        library.impl(name, partial(_with_bool_mask, _op(name)), "BackendSelect", with_keyset=True)
    return library


def _op(name: str) -> Any:
    packet, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


@cache
def _truncate_integer_division() -> torch.library.Library:
    library = torch.library.Library("aten", "IMPL")
    for name, with_mode in _DIVISIONS.items():
        library.impl(name, partial(_divide, _op(with_mode)), "BackendSelect")
    return library


def _divide(op: Any, left: Any, right: Any, **named: Any) -> Any:
    dtype = torch.result_type(left, right)
    is_integral = not (dtype.is_floating_point or dtype.is_complex)
    mode = "trunc" if is_integral and not is_todays_code() else None
    return op(left, right, rounding_mode=mode, **named)


def _with_bool_mask(op: Any, keys: Any, tensor: Any, mask: Any, *more: Any, **named: Any) -> Any:
    mask = mask.bool() if mask.dtype == torch.uint8 else mask
    below = keys.remove(torch.DispatchKey.BackendSelect)
    return op.redispatch(below, tensor, mask, *more, **named)


def _call_instance(function: Function, *inputs: Any) -> Any:
    """`MyFunction(settings)(tensors)`, with forward and backward as ordinary methods."""
    if not isinstance(function, _UsesContext):
        function.__class__ = _using_context(type(function))
    return _OldStyle.apply(function, *inputs)  # type: ignore[no-untyped-call]


def as_apply(function: type[Function]) -> Any:
    """An old-style Function as `apply` is after the rewrite: the constructor's arguments first."""
    if isinstance(inspect.getattr_static(function, "forward"), staticmethod | classmethod):
        return function.apply
    count = len(settings_of(function))
    return lambda *arguments: function(*arguments[:count])(*arguments[count:])


def settings_of(function: type[Function]) -> list[inspect.Parameter]:
    constructor = vars(function).get("__init__")
    return list(inspect.signature(constructor).parameters.values())[1:] if constructor else []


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
