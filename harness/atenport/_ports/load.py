"""Builds implementations and registers them with torch's dispatcher, in this process."""

import ctypes
import os
import threading
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from atenport._base.errors import SetupError, UsageError
from atenport._base.names import DEVICES
from atenport._ports.gpus import usable_gpus
from atenport._ports.libraries import (
    everyday_implementations,
    library_of,
    namespace_of,
    native_library,
)
from atenport._ports.manifest.model import Family, Op
from atenport._ports.manifest.specs import spec_of
from atenport._ports.manifest.workspace import Workspace
from atenport._toolchain.builder import build
from atenport._toolchain.machine import probe
from atenport._toolchain.toolchain import Toolchain
from atenport._toolchain.units import Library

_Parts = dict[tuple[Family, str], Library]

_lock = threading.Lock()
_definitions: list[torch.library.Library] = []  # Dropping one would undefine its ops.
# A library never unloads, so an op's name stays with the family that first took it.
_owners: dict[str, Path] = {}


def load(workspace: str | os.PathLike[str] | None, names: Iterable[str] | str | None) -> None:
    space = Workspace(workspace)
    wanted = space.select([names] if isinstance(names, str) else names)
    with _lock:
        families = list(dict.fromkeys(op.family for op in wanted if op.name not in _owners))
        ops = [op for op in space.ops.values() if op.family in families]
        for op in (*wanted, *ops):
            if _owners.get(op.name, op.family.folder) != op.family.folder:
                raise UsageError(
                    f"{op.name} is already loaded from {_owners[op.name]}. "
                    "Torch cannot unload it, so use another process."
                )
        if not families:
            return
        machine = probe()
        gpus = usable_gpus(machine)
        if machine.gpus and not gpus.numbers:
            warnings.warn(f"The ops will not take CUDA tensors: {gpus.why_not}.", stacklevel=3)
        toolchain = Toolchain(machine, with_cuda=bool(gpus.numbers))
        parts = {
            (family, name): library_of(family, name, toolchain.with_cuda)
            for family in families
            for name in everyday_implementations(family, ops)
        }
        try:
            router, *paths = build([native_library("router"), *parts.values()], toolchain)
        except SetupError:
            parts = _without_broken_spares(parts, ops, toolchain)
            router, *paths = build([native_library("router"), *parts.values()], toolchain)
        for (family, name), path in zip(parts, paths, strict=True):
            register([op for op in ops if op.family is family], name, path)
        _route(ops, router)
        _owners.update({op.name: op.family.folder for op in ops})


def _without_broken_spares(parts: _Parts, ops: list[Op], toolchain: Toolchain) -> _Parts:
    """A rollback has to work even if the port that it leaves no longer builds."""
    routed = {(op.family, name) for op in ops for name in op.dispatch.values()}
    whole = {}
    for (family, name), library in parts.items():
        try:
            build([library], toolchain)
        except SetupError as error:
            if (family, name) in routed:
                raise error from None
            message = f"Leaving out {name}, which no op of {family.folder} dispatches to: {error}"
            warnings.warn(message, stacklevel=4)
        else:
            whole[family, name] = library
    return whole


def register(ops: list[Op], implementation: str, library: Path) -> None:
    """`ops` must be the whole family, since the library implements all of them."""
    _define(namespace_of(implementation), ops)
    try:
        ctypes.CDLL(str(library))
    except OSError as error:
        raise SetupError(f"The {implementation} library does not load: {error}") from None


def _define(namespace: str, ops: list[Op]) -> None:
    library = torch.library.Library(namespace, "FRAGMENT")
    for op in ops:
        for schema in op.schemas.values():
            try:
                library.define(schema.text, tags=(torch.Tag.pt2_compliant_tag,))
            except RuntimeError as error:
                raise UsageError(f"torch refuses the schema {schema.text}: {error}") from None
            shared = set(schema.shared if op.family.has_spec else ())
            if shared and shared & set(spec_of(op).one_per_member):
                name = f"{namespace}::{schema.function}.{schema.overload}"
                torch.library.register_torch_dispatch(
                    name, FakeTensorMode, _on_one_device, lib=library
                )
    _definitions.append(library)


def _on_one_device(mode: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    """A tensor with a number for each member stays on the CPU, but fake tensors of a custom op must
    share a device."""
    device = args[0][0].device if args[0] else "cpu"
    with mode:
        args = [a.new_empty(a.shape, device=device) if torch.is_tensor(a) else a for a in args]
    return mode.__torch_dispatch__(function, types, args, kwargs)


def _route(ops: list[Op], router: Path) -> None:
    ops = [op for op in ops if set(op.dispatch.values()) <= set(op.family.implementations)]
    _define("atenport", ops)
    route = ctypes.CDLL(str(router)).atenport_route
    for op in ops:
        for schema in op.schemas.values():
            targets = (
                f"{namespace_of(op.dispatch[device])}::{schema.function}" for device in DEVICES
            )
            route(*(text.encode() for text in (schema.name, schema.overload, *targets)))
