from collections.abc import Iterator

from atenport.spec import (
    Array,
    Call,
    Invalid,
    Spec,
    TensorInfo,
    broadcast,
    fused,
    require_fits,
    result_type,
)


class Lerp(Spec):
    casts_output = True
    cpu_scalars = ("self", "end", "weight")
    trait_names = ("tensor-weight", "weight-one", "complex32")

    def result(self, call: Call) -> TensorInfo:
        dtype, weight = call.self.dtype, call.weight
        alike = {call.end.dtype}
        if not isinstance(weight, TensorInfo):
            require_fits(weight, dtype)
        elif weight.shape:
            alike |= {weight.dtype, call.written_dtype or dtype}
        else:
            dtype = result_type(call.self, call.end, weight)
        if alike != {call.self.dtype}:
            raise Invalid("the tensors differ in dtype")
        if dtype == "complex32":
            raise Invalid("lerp does not take complex32", binding=False)
        return TensorInfo(broadcast(call.self, call.end, weight), dtype)

    def reference(self, call: Call) -> Array:
        # Both weights are exact at either end, so neither loses the smaller of self and end.
        return (1 - call.weight) * call.self + call.weight * call.end

    def magnitude(self, call: Call) -> Array:
        reach = abs(call.weight) + abs(1 - call.weight)
        return abs(self.reference(call)) + reach * abs(call.end - call.self)

    def orders(self, call: Call) -> list[Array]:
        span = call.end - call.self
        forms = [(call.weight, call.self), (call.weight - 1, call.end)]
        return [start + w * span for w, start in forms] + [fused(w, span, s) for w, s in forms]

    def exact(self, call: Call) -> Array:
        return (call.weight == 0) | (call.weight == 1)

    def traits(self, call: Call) -> Iterator[str]:
        if isinstance(call.weight, TensorInfo):
            yield "tensor-weight"
            if result_type(call.self, call.end, call.weight) == "complex32":
                yield "complex32"
        elif call.weight == 1:
            yield "weight-one"


SPECS = {"lerp": Lerp()}
