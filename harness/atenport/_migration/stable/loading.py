"""Finds the native functions of an extension that registers them as ops."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FunctionType
from typing import Any

import torch
from torch._ops import OpOverload, OpOverloadPacket


@contextmanager
def noting_ops(found: dict[str, Any]) -> Iterator[None]:
    """Adds each op that C++ registers meanwhile, by its path under `torch`."""
    before = set(torch._C._dispatch_get_all_op_names())
    yield
    for qualified in sorted(set(torch._C._dispatch_get_all_op_names()) - before):
        namespace, name = qualified.partition(".")[0].split("::")
        op = getattr(getattr(torch.ops, namespace), name)
        # A module's own Python may import a part of torch that defines ops.
        if not any(overload._defined_in_python for overload in _overloads(op)):
            found[f"ops.{namespace}.{name}"] = op


def has_only_ops(library: Path) -> bool:
    """setup.py may build a library that registers ops, and is no Python module."""
    content = library.read_bytes()
    return b"PyInit_" not in content and (
        b"torch_library" in content or b"torch7Library" in content
    )


def stands_for_an_op(name: str, value: Any) -> bool:
    """For a member of a compiled module: an op, or a function that the module itself defines."""
    if isinstance(value, FunctionType):
        return not name.startswith("_") and value.__code__.co_filename.startswith("<")
    return isinstance(value, OpOverload | OpOverloadPacket)


def intercept(op: Any, wrap: Callable[[Any], Any]) -> None:
    """Callers reach it through torch.ops, where it has to stay an op."""
    for each in (op, *_overloads(op)):
        each._op = wrap(each._op)


def _overloads(op: Any) -> list[Any]:
    return [getattr(op, name) for name in op.overloads()]
