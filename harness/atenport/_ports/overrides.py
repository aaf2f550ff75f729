"""Works out which of ATen's kernels the ports can replace, and replaces them."""

import ctypes
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch

from atenport._base.names import DEVICES, Device
from atenport._ports.gpus import usable_gpus
from atenport._ports.integration import Integration, integrations_of
from atenport._ports.libraries import has_source_for, namespace_of, native_library
from atenport._ports.load import device_names, load_ops
from atenport._ports.lookup import overload_in
from atenport._ports.manifest.model import Op
from atenport._ports.manifest.workspace import Workspace
from atenport._ports.schema import Schema
from atenport._toolchain.builder import build
from atenport._toolchain.machine import probe
from atenport._toolchain.toolchain import Toolchain

Key = tuple[str, Device]  # With an op's name.


@dataclass(frozen=True)
class Override:
    op: str
    device: Device
    builtin: str
    port: str
    overload: str
    dtypes: tuple[str, ...]
    min_elements: int
    mixed_dtypes: bool | str
    ranks: tuple[int, ...]
    at_most: dict[str, int]


def prepare(
    workspace: str | os.PathLike[str] | None,
    names: Iterable[str] | str | None,
    devices: Iterable[str] | str | None,
    min_elements: int | None,
) -> tuple[list[Override], dict[Key, str]]:
    """Loads the ports that can be used. Returns their overrides, and why the others have none."""
    space = Workspace(workspace)
    ops = space.select([names] if isinstance(names, str) else names)
    machine = probe()
    asked = [] if devices is None else device_names(devices)
    gpus = usable_gpus(machine, asked)
    chosen = DEVICES[: 1 + bool(machine.gpus)] if devices is None else asked
    integrations: dict[str, Integration] = {}
    for family in dict.fromkeys(op.family for op in ops):
        integrations |= integrations_of(family)

    overrides: list[Override] = []
    reasons: dict[Key, str] = {}
    for op, device in ((op, device) for op in ops for device in chosen):
        integration = integrations[op.name]
        own = list(_overrides_of(op, device, integration, min_elements))
        if device == "cuda" and len(gpus.numbers) < len(machine.gpus):
            reasons[op.name, device] = gpus.why_not
        elif reason := _why_not(op, device, integration):
            reasons[op.name, device] = reason
        elif not own:
            reasons[op.name, device] = "torch has no kernel with its schema"
        else:
            overrides += own
    taken = space.select(override.op for override in overrides)
    load_ops(space, taken, any(each.device == "cuda" for each in overrides), spares=False)
    _native()
    return overrides, reasons


def _why_not(op: Op, device: Device, integration: Integration) -> str:
    name = op.dispatch[device]
    implementation = op.family.implementations.get(name)
    if implementation is None or not has_source_for(op.family, name, device):
        return "it has no port"
    # TH's answers are not torch's, so a rollback gives the op back to torch.
    if implementation.runtime == "th":
        return f"it is switched to {name}"
    return "" if device in integration.devices else "its manifest leaves it to torch"


def _overrides_of(
    op: Op, device: Device, integration: Integration, min_elements: int | None
) -> Iterator[Override]:
    implementation = op.family.implementations.get(op.dispatch[device])
    dtypes = set(integration.dtypes.get(device, op.dtypes))
    dtypes &= set(implementation.dtypes.get(device, dtypes) if implementation else ())
    for schema in op.schemas.values():
        for builtin, ranks in _builtins_of(op, schema, integration):
            yield Override(
                op.name,
                device,
                builtin,
                f"{namespace_of(op.dispatch[device])}::{schema.function}",
                schema.overload,
                tuple(dtype for dtype in op.dtypes if dtype in dtypes),
                integration.min_elements_on(device) if min_elements is None else min_elements,
                integration.mixed_dtypes,
                ranks,
                integration.at_most.get(device, {}),
            )


def _builtins_of(
    op: Op, schema: Schema, integration: Integration
) -> Iterator[tuple[str, tuple[int, ...]]]:
    suffix = schema.function.removeprefix(op.name)
    # ATen starts some names with an underscore.
    for name, ranks in (integration.builtins or {op.name: (), f"_{op.name}": ()}).items():
        builtin = overload_in("aten", name + suffix, schema)
        if builtin is not None and _has_kernels(builtin.name()) and _serves(schema, builtin):
            yield f"aten::{name}{suffix}", ranks
            if not integration.builtins:
                return


def _has_kernels(name: str) -> bool:
    """A composite has none. It gets its derivative from the ops that it calls, and must keep it."""
    return torch._C._dispatch_has_kernel(name) and not (
        torch._C._dispatch_has_kernel_for_dispatch_key(name, "CompositeImplicitAutograd")
    )


def _serves(schema: Schema, builtin: Any) -> bool:
    """Whether the port takes the built-in's arguments as they are, and gives its results."""
    ours, theirs = torch._C.parse_schema(schema.text), builtin._schema

    def outline(arguments: list[Any]) -> list[tuple[str, bool]]:
        return [(each.name, bool(each.alias_info)) for each in arguments]

    return (
        outline(ours.arguments) == outline(theirs.arguments)
        and [each.type for each in ours.returns] == [each.type for each in theirs.returns]
        and all(
            their.type.isSubtypeOf(our.type)
            for our, their in zip(ours.arguments, theirs.arguments, strict=True)
        )
    )


@cache
def _native() -> Any:
    [library] = build([native_library("override")], Toolchain(probe(), with_cuda=False))
    ctypes.CDLL(str(library))
    return torch.ops._atenport_override


def _call(name: str, *arguments: object) -> Any:
    with torch._C._DisableTorchDispatch():  # A mode of the caller's might fake the call.
        return getattr(_native(), name)(*arguments)


def install(overrides: Iterable[Override]) -> None:
    """In the place of all earlier ones."""
    _call("remove_all")
    for each in overrides:
        dtypes = [getattr(torch, dtype) for dtype in each.dtypes]
        mixes = each.mixed_dtypes is True, each.mixed_dtypes == "contiguous"
        limits = dtypes, each.min_elements, *mixes, each.ranks, each.at_most
        _call("install", each.builtin, each.port, each.overload, each.device == "cuda", *limits)


def count_calls() -> list[tuple[int, int]]:
    """For each override that is installed, the calls that ran on the port and on the built-in."""
    counts = _call("count_calls")
    return list(zip(counts[::2], counts[1::2], strict=True))
