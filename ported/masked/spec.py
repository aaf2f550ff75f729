import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from atenport.spec import (
    Array,
    Call,
    Invalid,
    Shape,
    Spec,
    TensorInfo,
    broadcast,
    kind,
    largest,
    require_fits,
)


class MaskedFill(Spec):
    selects = True
    fills_repeats = True
    casts_output = False
    cpu_scalars = ("value",)
    masks = ("mask",)
    trait_names = ("self-grows",)

    def calls(self, shape: Shape) -> list[dict[str, Any]]:
        masks = (shape, shape, shape[-1:], (*shape[:-1], 1)[: len(shape)])
        return [{"mask": mask, "value": ()} for mask in masks]

    def result(self, call: Call) -> TensorInfo:
        if call.mask.dtype != "bool":
            raise Invalid("the mask is not bool")
        if isinstance(call.value, TensorInfo) and call.value.shape:
            raise Invalid("the value has dims")
        return TensorInfo(broadcast(call.self, call.mask), call.self.dtype)

    def check_values(self, call: Call, values: Callable[[str], Array]) -> None:
        value = values("value").item() if isinstance(call.value, TensorInfo) else call.value
        dtype = call.self.dtype
        require_fits(value, dtype)
        if kind(dtype) == "float" and largest(dtype) < abs(value.real) < math.inf:
            raise Invalid(f"{value!r} does not fit {dtype}", binding=False)

    def reference(self, call: Call) -> Array:
        return np.where(call.raw.mask, call.value, call.self)

    def bytes_moved(self, call: Call, in_place: bool) -> tuple[int, int]:
        """A benchmark's mask is random, and 70% true.

        One that varies along the rows leaves hardly a sector all filled or all kept. With one that
        does not, filled rows are never read, and in place kept rows are never touched.
        """
        size = self.result(call).nbytes
        if call.mask.shape[-1:] not in ((), (1,)):
            return call.mask.nbytes + size, size
        filled = size * 7 // 10
        return (call.mask.nbytes, filled) if in_place else (call.mask.nbytes + size - filled, size)

    def traits(self, call: Call) -> Iterator[str]:
        own, mask = call.self.shape, call.mask.shape
        if len(mask) > len(own) or any(
            a == 1 != b for a, b in zip(own[::-1], mask[::-1], strict=False)
        ):
            yield "self-grows"


SPECS = {"masked_fill": MaskedFill()}
