import math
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
    largest,
)

SECTOR = 32  # Memory is read in pieces of this many bytes, or more.
RENORM_EPSILON = 1e-7
# For each p, about the p-mean of the magnitudes that are ordinarily drawn.
TYPICAL = {2: 4.77, 1: 4.25, math.inf: 7.3, 3: 5.15, 0.5: 3.92, 1.75: 4.65}


def finer(dtype: str) -> float:
    """The accumulator's epsilon, in epsilons of `dtype`."""
    return epsilon(compute_dtype(dtype)) / epsilon(dtype)


class Renorm(Spec):
    tolerance = 1.5  # The factor may be rounded to the dtype, as well as the result.
    casts_output = False
    trait_names = ("infinite-p", "negative-maxnorm", "tiny-maxnorm", "number-beyond-half")

    def calls(self, shape: Shape) -> list[dict[str, Any]]:
        """One limit has some slices scaled and some kept, and the other has all scaled."""
        calls = []
        for dim in (*range(len(shape)), -1) if len(shape) > 1 else ():
            count = max(math.prod(shape) // max(shape[dim], 1), 1)
            for p, typical in TYPICAL.items():
                usual = typical * count ** (1 / p)
                limits = (usual, usual / 7) if p == 2 else (usual / (1, 7)[(dim + count) % 2],)
                calls += [{"p": p, "dim": dim, "maxnorm": round(limit, 2)} for limit in limits]
        return calls

    def result(self, call: Call) -> TensorInfo:
        shape = call.self.shape
        if isinstance(call.p, complex) or not call.p > 0:
            raise Invalid("p is not real and positive")
        if isinstance(call.maxnorm, complex) or not call.maxnorm >= 0:
            raise Invalid("maxnorm is not real, or is negative")
        if len(shape) < 2:
            raise Invalid("the input has fewer than 2 dims")
        if not -len(shape) <= call.dim < len(shape):
            raise Invalid(f"dim {call.dim} is out of range")
        if kind(call.self.dtype) in ("bool", "integer"):
            raise Invalid("the input has no fractions")
        if math.isinf(call.p) and not all(shape[dim] for dim in self.within(call)):
            raise Invalid("an empty slice has no largest element")
        return TensorInfo(shape, call.self.dtype)

    def within(self, call: Call) -> tuple[int, ...]:
        rank = len(call.self.shape)
        return tuple(dim for dim in range(rank) if dim != call.dim % rank)

    def norms(self, call: Call) -> Array:
        sizes, p = abs(call.self), call.p.real
        if np.isinf(p):
            return sizes.max(self.within(call), keepdims=True)
        return (sizes**p).sum(self.within(call), keepdims=True) ** (1 / p)

    def factors(self, call: Call) -> Array:
        norms, limit = self.norms(call), call.maxnorm.real
        return np.where(norms > limit, limit / (norms + RENORM_EPSILON), 1)

    def reference(self, call: Call) -> Array:
        return call.self * self.factors(call)

    def factor_error(self, call: Call) -> Array:
        """Relative, and in epsilons of the accumulator. The root divides the total's error by p."""
        count = math.prod(call.self.shape[dim] for dim in self.within(call))
        # Where 1 / p is inexact, that costs in proportion to the norm's exponent.
        exponents = np.nan_to_num(abs(np.log(self.norms(call))), nan=0, posinf=0)
        return (count / 2 + 2) / call.info.p + exponents * (call.info.p not in (1, 2, math.inf)) + 1

    def magnitude(self, call: Call) -> Array:
        growth = finer(call.info.self.dtype) * self.factor_error(call) / self.tolerance
        return abs(self.reference(call)) * (1 + growth)

    def exact(self, call: Call) -> Array:
        """A slice that is under the limit is not changed at all."""
        doubt = 2 * epsilon(compute_dtype(call.info.self.dtype)) * self.factor_error(call)
        return self.norms(call) * (1 + doubt) < call.maxnorm.real

    def unconstrained(self, call: Call) -> Array:
        """Where the factor is too small for the accumulator to hold all of its digits."""
        factors = self.factors(call)
        return (factors > 0) & (factors < 4 / largest(compute_dtype(call.info.self.dtype)))

    def cuts(self, call: Call) -> list[int]:
        return [call.dim % len(call.self.shape)]

    def traits(self, call: Call) -> Iterator[str]:
        if call.p == math.inf:
            yield "infinite-p"
        if call.maxnorm.real < 0:
            yield "negative-maxnorm"
        if 0 < call.maxnorm.real < 1e-3:
            yield "tiny-maxnorm"
        if any(largest("float16") < abs(number) < math.inf for number in (call.p, call.maxnorm)):
            yield "number-beyond-half"


class Trace(Spec):
    tolerance = 1
    casts_output = False
    trait_names = ("narrow-integer", "bool-input")

    def calls(self, shape: Shape) -> list[dict[str, Any]]:
        return [{}] if len(shape) == 2 else []

    def result(self, call: Call) -> TensorInfo:
        if len(call.self.shape) != 2:
            raise Invalid("the input is not a matrix")
        widens = kind(call.self.dtype) in ("bool", "integer")
        return TensorInfo((), "int64" if widens else call.self.dtype)

    def reference(self, call: Call) -> Array:
        return np.asarray(call.self.diagonal().sum())

    def magnitude(self, call: Call) -> Array:
        """A running total rounds each partial sum. A tree rounds all terms once on each level."""
        terms = call.self.diagonal()
        error = (abs(terms.cumsum()).sum() + abs(terms).sum() * np.log2(max(len(terms), 1))) / 2
        return abs(terms.sum()) + finer(call.info.self.dtype) * error

    def unconstrained(self, call: Call) -> Array:
        sizes = np.nan_to_num(abs(call.self.diagonal()), nan=0, posinf=0)
        return sizes.sum() > largest(compute_dtype(call.info.self.dtype))

    def bytes_moved(self, call: Call, in_place: bool) -> tuple[int, int]:
        return min(min(call.self.shape) * SECTOR, call.self.nbytes), self.result(call).nbytes

    def traits(self, call: Call) -> Iterator[str]:
        if kind(call.self.dtype) == "integer" and call.self.dtype != "int64":
            yield "narrow-integer"
        if call.self.dtype == "bool":
            yield "bool-input"


SPECS = {"renorm": Renorm(), "trace": Trace()}
