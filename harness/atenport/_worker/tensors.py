"""Moves between a case's recipe, NumPy and torch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from atenport._cases import values
from atenport._cases.model import POISONS, Case, View
from atenport._cases.values import Array
from atenport._manifest.model import Op
from atenport._oracle.inputs import storage_table
from atenport._oracle.members import Member

_LONG_TABLE = 4096


def dtype_name(tensor: torch.Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def as_bytes(array: Array) -> torch.Tensor:
    return torch.from_numpy(np.ascontiguousarray(array).reshape(-1).view(np.uint8))


def bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    """Its whole storage."""
    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())


def to_numpy(tensor: torch.Tensor) -> Array:
    tensor = tensor.detach().resolve_conj().resolve_neg()
    if tensor.dtype == torch.bool:  # Copying it as bool would hide bytes other than 0 and 1.
        tensor = tensor.view(torch.uint8)
    elif tensor.dtype == torch.bfloat16:
        tensor = tensor.float()
    elif tensor.dtype == torch.complex32:
        tensor = tensor.to(torch.complex64)
    return tensor.cpu().numpy()


def views_onto(case: Case, storages: list[torch.UntypedStorage]) -> dict[str, Any]:
    """Equal views become one tensor object, as when a caller passes `x` twice."""
    made: dict[View, torch.Tensor] = {}
    for name, view in case.tensors.items():
        if view not in made:
            storage = storages[view.storage]
            tensor = torch.empty(
                0, dtype=getattr(torch, case.storage(name).dtype), device=storage.device
            )
            tensor.set_(storage, view.offset, view.shape, view.strides)
            torch._C._set_conj(tensor, view.conj)
            torch._C._set_neg(tensor, view.neg)
            made[view] = tensor
    return {name: made[view] for name, view in case.tensors.items()}


def filled_tensors(op: Op, case: Case, device: torch.device) -> dict[str, Any]:
    """A case's tensors, filled on the device with no guards. For cases too large for the host."""
    inputs = {view.storage for name, view in case.tensors.items() if name != "out"}
    storages = []
    for index, storage in enumerate(case.storages):
        table = values.to_memory(storage_table(op, case, index), storage.dtype)
        home = "cpu" if storage.on_cpu else device
        data = torch.empty(storage.size * table.itemsize, dtype=torch.uint8, device=home)
        if index in inputs:
            # Whole words, and long enough to copy well. A table of indices may be long already.
            pattern = as_bytes(np.tile(table, 64 if len(table) < _LONG_TABLE else 8)).to(home)
            whole = len(data) - len(data) % len(pattern)
            data[:whole].view(torch.int64).view(-1, len(pattern) // 8).copy_(
                pattern.view(torch.int64)
            )
            data[whole:].copy_(pattern[: len(data) - whole])
        else:
            data.fill_(POISONS[case.poison])
        storages.append(data.untyped_storage())
    return views_onto(case, storages)


def member_tensors(member: Member, tensors: Mapping[str, Any], index: int) -> dict[str, Any]:
    """The tensors of the index-th member of a case, under the schema's names."""
    own = {name: tensors[member.names[name]] for name in member.case.tensors}
    # Of a tensor with a number for each member, a list of one needs its part.
    dealt = [
        name for name, view in member.case.tensors.items() if own[name].dim() > len(view.shape)
    ]
    return own | {name: own[name][index : index + 1] for name in dealt}


def synchronize(device: torch.device) -> None:
    """Waits, and raises any error that a kernel left behind."""
    if device.type == "cuda":
        torch.ones(1, device=device)  # Only a launch reads the last launch's error.
        torch.cuda.synchronize(device)
