"""Makes the C functions of a torch.utils.ffi extension callable with tensors and numbers."""

import ctypes
import re
from collections.abc import Callable
from importlib import import_module
from typing import Any

import torch

from atenport._migration.extension.model import Module, Prototype
from atenport._migration.extension.prototypes import slot_field, thunk_name

_TENSOR = re.compile(r"TH(Cuda)?(Byte|Char|Short|Int|Long|Half|Float|Double|)Tensor\*")
_DTYPES = {
    "Byte": torch.uint8,
    "Char": torch.int8,
    "Short": torch.int16,
    "Int": torch.int32,
    "Long": torch.int64,
    "Half": torch.float16,
    "Float": torch.float32,
    "Double": torch.float64,
    "": torch.float32,
}
_ARRAYS: dict[str, Any] = {
    "int*": ctypes.c_int,
    "long*": ctypes.c_long,
    "int64_t*": ctypes.c_int64,
    "float*": ctypes.c_float,
    "double*": ctypes.c_double,
}
_INT_BITS = {"short": 16, "int": 32, "int32_t": 32}


class _Slot(ctypes.Union):
    _fields_ = (
        ("integer", ctypes.c_int64),
        ("floating", ctypes.c_double),
        ("pointer", ctypes.c_void_p),
    )


def load_functions(module: Module) -> dict[str, Callable[..., Any]]:
    library = ctypes.PyDLL(module.library)
    library.atenport_call.restype = ctypes.c_char_p
    return {prototype.name: _bind(library, prototype) for prototype in module.prototypes}


def _bind(library: ctypes.PyDLL, prototype: Prototype) -> Callable[..., Any]:
    thunk = library[thunk_name(prototype)]

    def call(*arguments: Any) -> Any:
        if len(arguments) != len(prototype.types):
            raise TypeError(
                f"{prototype.name} takes {len(prototype.types)} arguments, not {len(arguments)}"
            )
        slots = (_Slot * (len(arguments) + 1))()
        result = _empty_tensor(prototype.result)
        values = [result]  # It keeps what the slots point to alive.
        for number, (c_type, argument) in enumerate(
            zip(prototype.types, arguments, strict=True), 1
        ):
            try:
                values.append(_converted(c_type, argument))
            except (TypeError, OverflowError) as error:
                raise type(error)(f"argument {number} of {prototype.name}: {error}") from None
        for slot, c_type, value in zip(
            slots, (prototype.result, *prototype.types), values, strict=True
        ):
            if value is not None:
                setattr(slot, slot_field(c_type), _raw(value))
        kinds = bytes(ord("t" if isinstance(value, torch.Tensor) else "-") for value in values)
        if message := library.atenport_call(thunk, slots, kinds):
            raise RuntimeError(message.decode(errors="replace"))
        if prototype.result == "void":
            return None
        returned = getattr(slots[0], slot_field(prototype.result))
        return result if result is not None and returned else returned

    call.__name__ = call.__qualname__ = prototype.name
    return call


def _empty_tensor(c_type: str) -> Any:
    found = _TENSOR.fullmatch(c_type)
    return found and torch.empty(0, dtype=_DTYPES[found[2]], device="cuda" if found[1] else "cpu")


def _converted(c_type: str, value: Any) -> Any:
    """Refuses what cffi refused, since C would read it as something else."""
    field = slot_field(c_type)
    if field == "pointer":
        return None if value is None else _pointee(c_type, value)
    if isinstance(value, str | bytes) and c_type != "char":
        raise TypeError(f"expected {c_type}, not {type(value).__name__}")
    if field == "floating":
        return float(value)
    if isinstance(value, float):
        raise TypeError(f"expected {c_type}, not float")
    number = ord(value) if isinstance(value, str | bytes) else int(value)
    bits = _INT_BITS.get(c_type, 64)
    if not -(1 << bits - 1) <= number < 1 << bits - 1:
        raise OverflowError(f"{number} does not fit in {c_type}")
    return number


def _pointee(c_type: str, value: Any) -> Any:
    given = type(value).__name__
    if found := _TENSOR.fullmatch(c_type):
        dtype, device = _DTYPES[found[2]], "cuda" if found[1] else "cpu"
        if isinstance(value, torch.Tensor):
            # Comparisons gave uint8 then, so a mask that old code makes is bool today.
            fits = value.dtype == dtype or (value.dtype, dtype) == (torch.bool, torch.uint8)
            if fits and value.device.type == device and value.layout == torch.strided:
                return value
            given = f"a {value.dtype} one on {value.device.type}"
        raise TypeError(f"expected a {dtype} tensor on {device}, not {given}")
    if c_type == "char*" and isinstance(value, bytes):
        return ctypes.create_string_buffer(value)
    if c_type in _ARRAYS and isinstance(value, list | tuple):
        return (_ARRAYS[c_type] * len(value))(*value)
    if type(value).__module__ == "_cffi_backend":  # As from FFI().new("int *").
        return int(import_module("cffi").FFI().cast("uintptr_t", value))
    raise TypeError(f"cannot pass {given} as {c_type}")


def _raw(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value._cdata
    return ctypes.addressof(value) if isinstance(value, ctypes.Array) else value
