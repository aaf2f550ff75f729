"""Builds implementations and registers them with torch's dispatcher, in this process."""

import ctypes
import os
import threading
import warnings
from collections.abc import Iterable
from functools import cache, partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from atenport._base.errors import SetupError, UsageError
from atenport._base.names import DEVICES, Device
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
from atenport._ports.tracing import make_traceable
from atenport._toolchain.builder import build
from atenport._toolchain.machine import probe
from atenport._toolchain.toolchain import Toolchain
from atenport._toolchain.units import Library

_Part = tuple[Family, str]  # With the name of an implementation.
_Parts = dict[_Part, Library]

_lock = threading.RLock()
_definitions: list[torch.library.Library] = []  # Dropping one would undefine its ops.
# A library never unloads, so an op's name stays with the family that first took it.
_owners: dict[str, Path] = {}
_has_cuda: dict[tuple[Path, str], bool] = {}  # Of each implementation that is loaded.


def load(
    workspace: str | os.PathLike[str] | None,
    names: Iterable[str] | str | None,
    devices: Iterable[str] | str | None = None,
    spares: bool = True,
) -> None:
    space = Workspace(workspace)
    wanted = space.select([names] if isinstance(names, str) else names)
    load_ops(space, wanted, "cuda" in device_names(devices or ()), spares)


def device_names(devices: Iterable[object] | str | torch.device) -> list[Device]:
    names = [str(d) for d in ([devices] if isinstance(devices, str | torch.device) else devices)]
    if unknown := [name for name in names if name not in DEVICES]:
        raise UsageError(f"A device is {' or '.join(map(repr, DEVICES))}, not {unknown[0]!r}.")
    return [device for device in DEVICES if device in names]


def load_ops(space: Workspace, wanted: list[Op], with_cuda: bool, spares: bool) -> None:
    """`spares` are the implementations that no op dispatches to."""
    families = list(dict.fromkeys(op.family for op in wanted))
    ops = [op for op in space.ops.values() if op.family in families]
    with _lock:
        for op in ops:
            if _owners.get(op.name, op.family.folder) != op.family.folder:
                raise UsageError(
                    f"{op.name} is already loaded from {_owners[op.name]}. "
                    "Torch cannot unload it, so use another process."
                )
        routed = {(op.family, name) for op in ops for name in op.dispatch.values()}
        parts = [
            (family, name)
            for family in families
            for name in everyday_implementations(family, ops)
            if spares or (family, name) in routed
        ]
        _load_parts(parts, ops, with_cuda)
        if new := [op for op in ops if op.name not in _owners]:
            _route(new, _router())
            _owners.update({op.name: op.family.folder for op in new})


def _load_parts(wanted: list[_Part], ops: list[Op], with_cuda: bool) -> None:
    parts = {
        (family, name): library_of(family, name, with_cuda)
        for family, name in wanted
        if _has_cuda.get((family.folder, name)) not in (True, with_cuda)
    }
    if not parts:
        return
    machine = probe()
    if with_cuda:
        usable_gpus(machine, ["cuda"])
    toolchain = Toolchain(machine, with_cuda)
    try:
        _, *paths = build([native_library("router"), *parts.values()], toolchain)
    except SetupError:
        parts = _without_broken_spares(parts, ops, toolchain)
        paths = build(list(parts.values()), toolchain)
    for (family, name), path in zip(parts, paths, strict=True):
        own = [op for op in ops if op.family is family]
        if (family.folder, name) in _has_cuda:
            _load_over(name, path)
        else:
            register(own, name, path)
            _definitions.append(make_traceable(namespace_of(name), own))
            if machine.gpus and not with_cuda:
                _build_cuda_on_demand(own, name)
        _has_cuda[family.folder, name] = with_cuda


@cache
def _router() -> Path:
    return build([native_library("router")], Toolchain(probe(), with_cuda=False))[0]


def _load_over(implementation: str, library: Path) -> None:
    load_over = ctypes.CDLL(str(_router())).atenport_load_over
    load_over.restype = ctypes.c_char_p
    if error := load_over(os.fsencode(library)):
        raise SetupError(f"The {implementation} library does not load: {os.fsdecode(error)}")


def _build_cuda_on_demand(ops: list[Op], implementation: str) -> None:
    """Until the first call on a GPU, stand-ins have the place of the CUDA kernels."""
    family, namespace = ops[0].family, namespace_of(implementation)
    redispatching = threading.local()

    def stand_in(function: Any, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        if getattr(redispatching, "function", None) is function:
            raise NotImplementedError(f"{function} has no CUDA kernel.")
        with _lock:
            _load_parts([(family, implementation)], ops, with_cuda=True)
        redispatching.function = function
        try:
            return function.redispatch(keys, *args, **kwargs)
        finally:
            redispatching.function = None

    library = torch.library.Library(namespace, "IMPL")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for schema in (schema for op in ops for schema in op.schemas.values()):
            function = attrgetter(f"{namespace}.{schema.attribute}")(torch.ops)
            library.impl(schema.name, partial(stand_in, function), "CUDA", with_keyset=True)
    _definitions.append(library)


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
            warnings.warn(message, stacklevel=6)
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
