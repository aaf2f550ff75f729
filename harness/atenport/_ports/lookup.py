"""Finds a schema's overload in `torch.ops`."""

from typing import Any

import torch

from atenport._ports.schema import Schema


def overload_in(namespace: str, function: str, schema: Schema) -> Any:
    """None if there is no such function, or it lacks the schema's overload."""
    packet = getattr(getattr(torch.ops, namespace), function, None)
    overload = schema.overload or "default"
    return getattr(packet, overload) if overload in getattr(packet, "overloads", tuple)() else None


def builtin_of(schema: Schema) -> Any:
    """ATen starts some names with an underscore."""
    names = schema.function, f"_{schema.function}"
    return next(filter(None, (overload_in("aten", name, schema) for name in names)), None)
