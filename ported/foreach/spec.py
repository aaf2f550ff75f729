"""Each spec describes one member of the lists."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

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


def given(call: Call, *names: str) -> Any:
    """An argument that the overloads name differently."""
    return next(getattr(call, name) for name in names if hasattr(call, name))


def other(call: Call) -> Any:
    return given(call, "other", "scalar", "scalars")


def factor(call: Call) -> Any:
    return given(call, "value", "scalars")


def is_bool(operand: TensorInfo | complex) -> bool:
    return operand.dtype == "bool" if isinstance(operand, TensorInfo) else isinstance(operand, bool)


def result_traits(*operands: TensorInfo | complex) -> Iterator[str]:
    dtype = result_type(*operands)
    if kind(dtype) in ("bool", "integer"):
        yield "integers"
    if dtype == "complex32":
        yield "complex32"


class Mul(Spec):
    casts_output = True
    tolerance: float = 1
    cpu_scalars = ("self", "other")
    trait_names: tuple[str, ...] = (
        "boolean-operand",
        "boolean-alpha",
        "tensor-operand",
        "integers",
        "complex32",
    )

    def result(self, call: Call) -> TensorInfo:
        return TensorInfo(broadcast(call.self, other(call)), result_type(call.self, other(call)))

    def reference(self, call: Call) -> Array:
        return call.self * other(call)

    def exact(self, call: Call) -> Array:
        return other(call) == 1

    def traits(self, call: Call) -> Iterator[str]:
        if is_bool(other(call)):
            yield "boolean-operand"
        if isinstance(other(call), TensorInfo) and not other(call).shape:
            yield "tensor-operand"
        if isinstance(getattr(call, "alpha", None), bool):
            yield "boolean-alpha"
        yield from result_traits(call.self, other(call))


class Div(Mul):
    tolerance = 1.5  # A kernel may multiply by a scalar's reciprocal.
    trait_names = (*Mul.trait_names, "integer-dividend")

    def traits(self, call: Call) -> Iterator[str]:
        yield from super().traits(call)
        if kind(call.self.dtype) in ("bool", "integer"):
            yield "integer-dividend"

    def result(self, call: Call) -> TensorInfo:
        result = super().result(call)
        if result.dtype == "complex32":
            raise Invalid("division does not take complex32", binding=False)
        is_whole = kind(result.dtype) in ("bool", "integer")
        return TensorInfo(result.shape, "float32" if is_whole else result.dtype)

    def reference(self, call: Call) -> Array:
        return call.self / other(call)


class Add(Mul):
    tolerance = 2

    def __init__(self, sign: int) -> None:
        self.sign = sign

    def result(self, call: Call) -> TensorInfo:
        if self.sign < 0 and (is_bool(call.self) or is_bool(other(call))):
            raise Invalid("bools cannot be subtracted")
        result, alpha = super().result(call), getattr(call, "alpha", 1)
        allowed = {
            "bool": (bool, int),
            "integer": (int,),
            "float": (int, float),
            "complex": (int, float, complex),
        }
        if type(alpha) not in allowed[kind(result.dtype)]:
            raise Invalid(f"alpha={alpha} does not suit {result.dtype}", binding=False)
        require_fits(alpha if alpha == -(2**63) else self.sign * alpha, result.dtype)
        return result

    def alpha(self, call: Call) -> Array:
        alpha = getattr(call, "alpha", np.ones((), call.self.dtype))
        return alpha if self.sign > 0 else -alpha

    def reference(self, call: Call) -> Array:
        return call.self + self.alpha(call) * other(call)

    def magnitude(self, call: Call) -> Array:
        return abs(call.self) + abs(self.alpha(call) * other(call))

    def orders(self, call: Call) -> list[Array]:
        return [self.reference(call), fused(self.alpha(call), other(call), call.self)]

    def exact(self, call: Call) -> Array:
        return (self.alpha(call) == 0) | (other(call) == 0)


class Addcmul(Spec):
    casts_output = True
    cpu_scalars: tuple[str, ...] = ("tensor2", "scalars")
    one_per_member = ("scalars",)
    trait_names = Mul.trait_names

    def result(self, call: Call) -> TensorInfo:
        operands = call.self, call.tensor1, call.tensor2
        result = TensorInfo(broadcast(*operands), result_type(*operands))
        if not isinstance(factor(call), TensorInfo):
            require_fits(factor(call), result.dtype)
        return result

    def check_values(self, call: Call, values: Callable[[str], Array]) -> None:
        if isinstance(factor(call), TensorInfo):
            require_fits(values("scalars").item(), self.result(call).dtype)

    def term(self, call: Call) -> Array:
        return factor(call) * call.tensor1 * call.tensor2

    def reference(self, call: Call) -> Array:
        return call.self + self.term(call)

    def magnitude(self, call: Call) -> Array:
        return abs(call.self) + abs(self.term(call))

    def factorings(self, call: Call) -> list[tuple[Array, Array]]:
        """The two factors of the last product, in ATen's order on CPU and on CUDA."""
        value, a, b = factor(call), call.tensor1, call.tensor2
        return [(value * a, b), (value, a * b)]

    def orders(self, call: Call) -> list[Array]:
        pairs = self.factorings(call)
        return [call.self + x * y for x, y in pairs] + [fused(x, y, call.self) for x, y in pairs]

    def exact(self, call: Call) -> Array:
        return factor(call) == 0

    def traits(self, call: Call) -> Iterator[str]:
        return result_traits(call.self, call.tensor1, call.tensor2)


class Addcdiv(Addcmul):
    tolerance = 3.5  # A GPU's fast division may be 2 ulps out.
    cpu_scalars = ("scalars",)

    def result(self, call: Call) -> TensorInfo:
        if {kind(call.tensor1.dtype), kind(call.tensor2.dtype)} <= {"bool", "integer"}:
            raise Invalid("addcdiv does not divide integers")
        result = super().result(call)
        if result.dtype == "complex32":
            raise Invalid("addcdiv does not take complex32", binding=False)
        return result

    def term(self, call: Call) -> Array:
        return factor(call) * call.tensor1 / call.tensor2

    def factorings(self, call: Call) -> list[tuple[Array, Array]]:
        value, a, b = factor(call), call.tensor1, call.tensor2
        return [(value * a / b, np.ones_like(value)), (value, a / b)]


SPECS = {
    "foreach_add": Add(1),
    "foreach_sub": Add(-1),
    "foreach_mul": Mul(),
    "foreach_div": Div(),
    "foreach_addcmul": Addcmul(),
    "foreach_addcdiv": Addcdiv(),
}
