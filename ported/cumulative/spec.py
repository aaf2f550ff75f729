from collections.abc import Iterator
from typing import Any

import numpy as np

from atenport.spec import (
    Array,
    Call,
    Invalid,
    Shape,
    Spec,
    TensorInfo,
    compute_dtype,
    epsilon,
    kind,
    rounded,
)

NEAR_ONE = 1 + np.arange(-24, 25) / 128  # bfloat16 holds each of these.


class Scan(Spec):
    """The result is rounded once. Only the accumulator's error grows along a chain.

    It is the running value's: what a run of elements would do by itself excuses nothing.
    """

    tolerance = 1
    casts_output = False
    trait_names = ("half-result", "result-unknown-to-th")
    operation: np.ufunc

    def accumulated_error(self, call: Call) -> Array:
        """The most that any order of evaluation can lose, in epsilons of the accumulator."""
        raise NotImplementedError

    def calls(self, shape: Shape) -> list[dict[str, Any]]:
        return [{"dim": dim} for dim in (*range(max(len(shape), 1)), -1)]

    def result(self, call: Call) -> TensorInfo:
        shape = call.self.shape
        rank = max(len(shape), 1)
        if not -rank <= call.dim < rank:
            raise Invalid(f"dim {call.dim} is out of range")
        own = "int64" if kind(call.self.dtype) in ("bool", "integer") else call.self.dtype
        dtype = str(call.dtype or call.written_dtype or own)
        if dtype == "bool" and shape and all(shape):
            raise Invalid("bool cannot accumulate")
        return TensorInfo(shape, dtype)

    def dtype(self, call: Call) -> str:
        return self.result(call.info).dtype

    def elements(self, call: Call) -> Array:
        """The input is first converted to the result's dtype; to a half type, through float32."""
        dtype = self.dtype(call)
        if call.info.self.dtype == dtype:
            return call.self
        return rounded(rounded(call.raw.self, compute_dtype(dtype)), dtype).astype(call.self.dtype)

    def along(self, call: Call, operation: np.ufunc, array: Array) -> Array:
        return operation.accumulate(array, call.dim, array.dtype) if array.ndim else array

    def positions(self, call: Call) -> Array:
        """How many elements come before each one in its chain."""
        shape = call.self.shape
        return np.indices(shape, sparse=True)[call.dim] if shape else 0

    def running(self, call: Call, accumulator: str | None = None) -> Array:
        """One element after another, in the type that they arrive in unless another is given."""
        elements = self.elements(call)
        return self.along(
            call, self.operation, rounded(elements, accumulator) if accumulator else elements
        )

    def reference(self, call: Call) -> Array:
        """A running value that overflows the compute type, or a product that underflows it, stays
        infinite or zero."""
        running = self.running(call)
        if running.dtype.kind not in "fc":
            return running
        held = rounded(running, compute_dtype(self.dtype(call)))
        leaves = np.isinf(held) & np.isfinite(running)
        if self.operation is np.multiply:
            leaves |= (held == 0) & (running != 0)
        if not leaves.any():
            return running
        first = leaves & (self.along(call, np.add, leaves.astype(int)) == 1)
        elements = self.elements(call)
        forced = elements * np.where(held == 0, 0, np.inf)
        return self.along(call, self.operation, np.where(first, forced, elements))

    def orders(self, call: Call) -> list[Array]:
        """On a CPU, TH and ATen carry floats as doubles."""
        double = "complex128" if kind(self.dtype(call)) == "complex" else "float64"
        return [self.running(call), self.running(call, double)]

    def magnitude(self, call: Call) -> Array:
        dtype = self.dtype(call)
        finer = epsilon(compute_dtype(dtype)) / epsilon(dtype)
        sizes = np.nan_to_num(abs(self.reference(call)), nan=0, posinf=0)
        return sizes + finer * self.accumulated_error(call)

    def cuts(self, call: Call) -> list[int]:
        rank = len(call.self.shape)
        return [dim for dim in range(rank) if dim != call.dim % rank]

    def traits(self, call: Call) -> Iterator[str]:
        try:
            dtype = self.result(call).dtype
        except Invalid:
            return
        if dtype in ("float16", "bfloat16"):
            yield "half-result"
        if dtype in ("bool", "bfloat16", "complex64", "complex128"):
            yield "result-unknown-to-th"


class Cumsum(Scan):
    operation = np.add

    def accumulated_error(self, call: Call) -> Array:
        """A running total rounds each partial sum. A tree rounds all terms once on each level."""
        partial_sums = self.along(call, np.add, abs(self.running(call)))
        terms = self.along(call, np.add, abs(self.elements(call)))
        return (partial_sums + terms * np.log2(self.positions(call) + 1)) / 2


class Cumprod(Scan):
    operation = np.multiply

    def values(self, name: str, values: Array) -> Array:
        """Keeps long products of ordinary values telling: not infinite, and not 0.

        Half of all tiny values become huge, so that runs leave the range at both of its ends.
        """
        if values.dtype.kind in "iu":
            return values | 1 if values.all() else values  # Even factors soon wrap to 0.
        sizes = abs(values)
        if values.dtype.kind == "f" and (tiny := (sizes > 0) & (sizes < 2**-7)).any():
            turned = tiny & (np.frexp(sizes)[0] >= 0.75)
            return np.where(turned, 1 / np.maximum(sizes, np.finfo(values.dtype).tiny), values)
        if values.dtype.kind == "b" or len(values) < 100 or not all((sizes >= 0.5) & (sizes < 12)):
            return values
        return values / sizes * _with_product_one(sizes)

    def accumulated_error(self, call: Call) -> Array:
        """Each multiplication rounds once, in any order. A complex one loses a little more.

        A subnormal product is rounded to a fixed step, and later factors scale that error too.
        """
        accumulator = compute_dtype(self.dtype(call))
        expected, sizes = abs(self.reference(call)), abs(self.running(call))
        error = expected * self.positions(call) * 0.6
        smallest_normal = np.finfo(accumulator).tiny
        subnormal = (sizes > 0) & (sizes < smallest_normal)
        if not subnormal.any():
            return error
        steps = self.along(call, np.add, np.where(subnormal, smallest_normal / sizes, 0))
        is_gone = (expected == 0) & (self.running(call, accumulator) == 0)
        return error + np.where(is_gone, 0, sizes * steps * 0.6)


def _with_product_one(draws: Array) -> Array:
    """Factors near 1, as many as the draws. Their product is 1 to about five digits."""
    half = NEAR_ONE[(draws[: (len(draws) - 2) // 2] * 16).astype(int) % len(NEAR_ONE)]
    factors = np.ones(len(draws))
    factors[: 2 * len(half)] = np.concatenate([half, rounded(1 / half[::-1], "bfloat16")])
    misses = abs(np.outer(NEAR_ONE, NEAR_ONE) * factors.prod() - 1)
    factors[-2:] = NEAR_ONE[list(np.unravel_index(misses.argmin(), misses.shape))]
    return factors


SPECS = {"cumsum": Cumsum(), "cumprod": Cumprod()}
