"""Moves between a case's recipe, NumPy and torch."""

import ctypes
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from atenport._base.dtypes import DTYPES
from atenport._engine.cases import values
from atenport._engine.cases.model import Case, View
from atenport._engine.cases.values import Array

_memcmp = ctypes.CDLL(None).memcmp


def dtype_name(tensor: torch.Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def as_bytes(array: Array) -> torch.Tensor:
    return torch.from_numpy(np.ascontiguousarray(array).reshape(-1).view(np.uint8))


def array_over(buffer: torch.Tensor) -> Array:
    """The bytes of a CPU tensor, which must outlive them. `numpy()` would forbid it to grow."""
    memory = (ctypes.c_uint8 * buffer.nbytes).from_address(buffer.data_ptr())
    return np.frombuffer(memoryview(memory), np.uint8)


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


def to_words(tensor: torch.Tensor) -> Array:
    """Its elements as opaque words."""
    dense = torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor.detach())
    data = dense.view(-1).view(torch.uint8).numpy()
    return data.view(values.word_type(tensor.itemsize)).reshape(tensor.shape)


def same_bits(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Or the same values, where memcmp, which is several times as quick, cannot serve."""
    if (a.dtype, a.device) != (b.dtype, b.device):
        return False
    if all(x.is_cpu and x.layout == torch.strided and _is_plain(x) for x in (a, b)):
        pointers = (ctypes.c_void_p(each.data_ptr()) for each in (a, b))
        return a.shape == b.shape and not _memcmp(*pointers, ctypes.c_size_t(a.nbytes))
    if dtype_name(a) not in DTYPES and a.layout == torch.strided:  # Torch cannot compare them.
        return np.array_equal(to_words(a), to_words(b))
    return a.layout != torch.strided or torch.equal(a, b)


def _is_plain(tensor: torch.Tensor) -> bool:
    return tensor.is_contiguous() and not (tensor.is_conj() or tensor.is_neg())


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


def synchronize(device: torch.device) -> None:
    """Waits, and raises any error that a kernel left behind."""
    if device.type == "cuda":
        torch.ones(1, device=device)  # Only a launch reads the last launch's error.
        torch.cuda.synchronize(device)


def is_device_assert(fault: RuntimeError) -> bool:
    return getattr(fault, "error_code", None) == 710  # cudaErrorAssert


def read_out_of_bounds(device: torch.device) -> None:
    """Just past an allocation's end, where it harms nothing if no sanitizer is watching."""
    inside = torch.zeros(1024, dtype=torch.uint8, device=device)
    longer = torch._C._construct_storage_from_data_pointer(inside.data_ptr(), device, 1040)
    with suppress(RuntimeError):
        inside.new_empty(0).set_(longer).add(1)
        synchronize(device)
