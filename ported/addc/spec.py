import numpy as np

from atenport.spec import (
    Array,
    Call,
    Invalid,
    Spec,
    TensorInfo,
    fused,
    kind,
    require_fits,
    result_type,
)


class Addcmul(Spec):
    casts_output = True
    cpu_scalars: tuple[str, ...] = ("tensor2",)
    trait_names = ("complex32",)

    def result(self, call: Call) -> TensorInfo:
        result = super().result(call)
        require_fits(call.value, result.dtype)
        return result

    def term(self, call: Call) -> Array:
        return call.value * call.tensor1 * call.tensor2

    def reference(self, call: Call) -> Array:
        return call.self + self.term(call)

    def magnitude(self, call: Call) -> Array:
        return abs(call.self) + abs(self.term(call))

    def factorings(self, call: Call) -> list[tuple[Array, Array]]:
        """The two factors of the last product, in ATen's order on CPU and on CUDA."""
        value, a, b = call.value, call.tensor1, call.tensor2
        return [(value * a, b), (value, a * b)]

    def orders(self, call: Call) -> list[Array]:
        pairs = self.factorings(call)
        return [call.self + x * y for x, y in pairs] + [fused(x, y, call.self) for x, y in pairs]

    def exact(self, call: Call) -> Array:
        return call.info.value == 0

    def traits(self, call: Call) -> list[str]:
        return (
            ["complex32"]
            if result_type(call.self, call.tensor1, call.tensor2) == "complex32"
            else []
        )


class Addcdiv(Addcmul):
    tolerance = 3.5  # A GPU's fast division may be 2 ulps out.
    cpu_scalars = ()

    def result(self, call: Call) -> TensorInfo:
        if {kind(call.tensor1.dtype), kind(call.tensor2.dtype)} <= {"bool", "integer"}:
            raise Invalid("addcdiv does not divide integers")
        result = super().result(call)
        if result.dtype == "complex32":
            raise Invalid("addcdiv does not take complex32", binding=False)
        return result

    def term(self, call: Call) -> Array:
        return call.value * call.tensor1 / call.tensor2

    def factorings(self, call: Call) -> list[tuple[Array, Array]]:
        value, a, b = call.value, call.tensor1, call.tensor2
        return [(value * a / b, np.ones_like(value)), (value, a / b)]


SPECS = {"addcdiv": Addcdiv(), "addcmul": Addcmul()}
