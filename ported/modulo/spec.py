from collections.abc import Callable, Iterator

import numpy as np

from atenport.spec import (
    Array,
    Call,
    Invalid,
    Spec,
    TensorInfo,
    broadcast,
    kind,
    result_type,
    rounded,
)


class Modulo(Spec):
    casts_output = True
    tolerance = 1
    cpu_scalars = ("self", "other")
    trait_names = ("number-dividend",)

    def __init__(self, function: np.ufunc) -> None:
        self.function = function

    def values(self, name: str, values: Array) -> Array:
        """Extreme integers come with zeros, and one zero would end the whole call."""
        is_divisor = name == "other" and values.dtype.kind in "iu"
        return np.where(values == 0, 3, values).astype(values.dtype) if is_divisor else values

    def result(self, call: Call) -> TensorInfo:
        dtype = result_type(call.self, call.other)
        if kind(dtype) == "complex":
            raise Invalid("complex numbers have no remainder")
        return TensorInfo(broadcast(call.self, call.other), dtype)

    def check_values(self, call: Call, values: Callable[[str], Array]) -> None:
        result = self.result(call)
        if kind(result.dtype) == "integer" and 0 not in result.shape:
            divisor = values("other") if isinstance(call.other, TensorInfo) else call.other
            if not rounded(divisor, result.dtype).all():
                raise Invalid("an integer divisor is zero", on_gpu="undefined")

    def reference(self, call: Call) -> Array:
        # The result jumps with its operands, so they are rounded first, as a kernel gets them.
        dtype = self.result(call.info).dtype
        dividend, divisor = (rounded(x, dtype).astype(x.dtype) for x in (call.self, call.other))
        return self.function(dividend, divisor)

    def exact(self, call: Call) -> Array:
        """Only the step to the divisor's side of zero can round."""
        return self.function is np.fmod or (call.self < 0) == (call.other < 0)

    def traits(self, call: Call) -> Iterator[str]:
        if not isinstance(call.self, TensorInfo):
            yield "number-dividend"


SPECS = {"fmod": Modulo(np.fmod), "remainder": Modulo(np.remainder)}
