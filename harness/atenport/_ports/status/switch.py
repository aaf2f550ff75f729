"""Routes one device of an op to another implementation."""

import os
from pathlib import Path

from atenport._base.errors import AtenportError, UsageError
from atenport._base.files import locked, write_atomically
from atenport._base.names import LEGACY, Device
from atenport._ports.libraries import has_source_for
from atenport._ports.manifest.dispatch import with_dispatch
from atenport._ports.manifest.model import Op
from atenport._ports.manifest.workspace import Workspace, is_installed
from atenport._ports.status.standing import Standing

_OBSTACLES = {
    "none": "it has no parity pass there (a run narrowed by --dtype or --shard is none)",
    "stale": "the sources have changed since its last parity run there",
    "fail": "it fails parity there",
}


class NotProven(AtenportError):
    exit_status = 1


def switch(folder: str | Path | None, name: str, device: Device, target: str) -> str:
    """Returns the implementation that the device dispatched to before."""
    manifest = Workspace(folder).op(name).family.manifest
    if is_installed(manifest):
        raise UsageError(
            f"{manifest} belongs to an installed package, which is never edited. Copy the op's "
            "folders under legacy/ and ported/ to a workspace of your own, and pass --workspace."
        )
    with locked(manifest.resolve().parent):
        op = Workspace(folder).op(name)  # Another switch may have come first.
        if op.dispatch[device] != target:
            _require_fit(op, device, target)
            _rewrite(manifest, name, device, target)
    return op.dispatch[device]


def _require_fit(op: Op, device: Device, target: str) -> None:
    op.require_implementation(target)
    if not has_source_for(op.family, target, device):
        raise UsageError(f"{op.name} cannot run {target} on {device}: it has no CUDA source.")
    standing = Standing(op, device, target)
    if target != LEGACY and standing.verdict != "pass":
        raise NotProven(
            f"{op.name} on {device} stays with {op.dispatch[device]}. It cannot go to {target}: "
            f"{_OBSTACLES[standing.verdict]}. Run:\n  {standing.parity_command}"
        )


def _rewrite(manifest: Path, op: str, device: Device, target: str) -> None:
    if not os.access(manifest, os.W_OK):  # A rename would replace it all the same.
        raise UsageError(f"Cannot write {manifest}: it is read-only.")
    try:
        edited = with_dispatch(manifest.read_bytes(), op, device, target)
    except ValueError as error:
        raise UsageError(
            f"{manifest} is unchanged: {error}. Set ops.{op}.dispatch.{device} to {target} by hand."
        ) from None
    write_atomically(manifest, edited)
