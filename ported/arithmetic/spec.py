from typing import Any

from atenport.spec import (
    Array,
    Call,
    Invalid,
    Spec,
    TensorInfo,
    broadcast,
    fused,
    kind,
    require_fits,
    result_type,
)


class Mul(Spec):
    casts_output = True
    tolerance: float = 1
    cpu_scalars = ("self", "other")

    def result(self, call: Call) -> TensorInfo:
        return TensorInfo(broadcast(call.self, call.other), result_type(call.self, call.other))

    def reference(self, call: Call) -> Array:
        return call.self * call.other

    def exact(self, call: Call) -> Array:
        return call.other == 1


class Add(Mul):
    tolerance = 2
    trait_names = ("boolean-alpha",)

    def result(self, call: Call) -> TensorInfo:
        result = super().result(call)
        allowed = {
            "bool": (bool, int),
            "integer": (int,),
            "float": (int, float),
            "complex": (int, float, complex),
        }
        if type(call.alpha) not in allowed[kind(result.dtype)]:
            raise Invalid(f"alpha={call.alpha} does not suit {result.dtype}", binding=False)
        require_fits(call.alpha, result.dtype)
        return result

    def reference(self, call: Call) -> Array:
        return call.self + call.alpha * call.other

    def magnitude(self, call: Call) -> Array:
        return abs(call.self) + abs(call.alpha * call.other)

    def orders(self, call: Call) -> list[Array]:
        return [self.reference(call), fused(call.alpha, call.other, call.self)]

    def exact(self, call: Call) -> Array:
        return (call.alpha == 0) | (call.other == 0)

    def traits(self, call: Call) -> list[str]:
        return ["boolean-alpha"] if isinstance(call.alpha, bool) else []


class Muladd(Mul):
    """ATen has no muladd. It means whatever `self * other + c` means."""

    tolerance = 1.5

    def result(self, call: Call) -> TensorInfo:
        product = super().result(call)
        return TensorInfo(product.shape, result_type(product, call.c))

    def product(self, call: Call) -> Array:
        dtype = super().result(call.info).dtype
        if kind(dtype) in ("bool", "integer"):  # It wraps before `c` can promote it.
            return (call.raw.self.astype(dtype) * call.raw.other.astype(dtype)).astype(call.c.dtype)
        return call.self * call.other

    def reference(self, call: Call) -> Array:
        return self.product(call) + call.c

    def magnitude(self, call: Call) -> Array:
        product = super().result(call.info).dtype
        # A complex `c` widens bfloat16 to complex64 only once the product has been rounded.
        eps_ratio = 2**16 if product == "bfloat16" and isinstance(call.info.c, complex) else 1
        return abs(self.product(call)) * eps_ratio + abs(call.c)

    def exact(self, call: Call) -> Array:
        return (call.info.c == 0) & (call.other == 1)

    def builtin(self, call: Call, out: Any) -> Any:
        import torch

        if out is None:
            return call.self * call.other + call.c
        if out is call.self:
            return out.mul_(call.other).add_(call.c)
        return torch.add(call.self * call.other, call.c, out=out)


SPECS = {"add": Add(), "mul": Mul(), "muladd": Muladd()}
