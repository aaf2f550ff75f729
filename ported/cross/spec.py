from collections.abc import Iterator
from typing import Any

import numpy as np

from atenport.spec import Array, Box, Call, Invalid, Shape, Spec, TensorInfo, broadcast, fused


def dim_of(call: Call) -> int:
    shape: Shape = call.self.shape
    if call.dim is None:
        if 3 not in shape:
            raise Invalid("no dim has size 3")
        return shape.index(3)
    if not -len(shape) <= call.dim < len(shape):
        raise Invalid(f"dim {call.dim} is out of range")
    return int(call.dim) % len(shape)


class Cross(Spec):
    tolerance = 1.5
    casts_output = False
    trait_names = ("negative-dim",)

    def calls(self, shape: Shape) -> list[dict[str, Any]]:
        """Adds a dim of size 3 to a short shape, and puts one in place of a dim of a long one."""
        replaces = len(shape) > 2
        calls: list[dict[str, Any]] = []
        for dim in range(len(shape) + (not replaces)):
            if replaces and not 0 < shape[dim] < 16:
                continue
            full = (*shape[:dim], 3, *shape[dim + replaces :])
            shapes: dict[str, Any] = {"self": full, "other": full}
            calls += [shapes | {"dim": dim}] * 2 + [shapes | {"dim": dim - len(full)}, shapes]
        return calls

    def result(self, call: Call) -> TensorInfo:
        if len(call.self.shape) != len(call.other.shape):
            raise Invalid("the inputs differ in rank")
        dim = dim_of(call)
        if call.self.shape[dim] != 3 or call.other.shape[dim] != 3:
            raise Invalid(f"dim {dim} does not have size 3")
        if call.self.dtype != call.other.dtype:
            raise Invalid("the inputs differ in dtype")
        return TensorInfo(broadcast(call.self, call.other), call.self.dtype)

    def factors(self, call: Call) -> list[Array]:
        """a, b, c and d, where the result is a * b - c * d."""
        turns = ((call.self, -1), (call.other, 1), (call.self, 1), (call.other, -1))
        return [np.roll(array, shift, dim_of(call.info)) for array, shift in turns]

    def reference(self, call: Call) -> Array:
        a, b, c, d = self.factors(call)
        return a * b - c * d

    def magnitude(self, call: Call) -> Array:
        a, b, c, d = self.factors(call)
        return abs(a * b) + abs(c * d)

    def orders(self, call: Call) -> list[Array]:
        a, b, c, d = self.factors(call)
        return [a * b - c * d, fused(a, b, -(c * d)), fused(-c, d, a * b)]

    def crop(self, call: Call, box: Box) -> dict[str, Any]:
        # A piece may have another dim of size 3, so the default no longer says which.
        return super().crop(call, box) | {"dim": dim_of(call) if call.dim is None else call.dim}

    def traits(self, call: Call) -> Iterator[str]:
        if call.dim is not None and call.dim < 0:
            yield "negative-dim"


SPECS = {"cross": Cross()}
