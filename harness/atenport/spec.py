"""What a family's spec.py is written against. A spec uses NumPy, and never the kernels it judges.

Each method gets a `call` with one attribute for each parameter of the schema, defaults filled in.
A tensor is a `TensorInfo` where only shapes and dtypes matter, and an array where values do.
The spec of an op on lists describes one member: one tensor of each list, and one of each Scalar[].
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np

from atenport._base import dtypes as _dtypes
from atenport._engine.cases.values import cast

__all__ = [
    "Array",
    "Box",
    "Call",
    "Invalid",
    "Shape",
    "Spec",
    "TensorInfo",
    "Undefined",
    "compute_dtype",
    "broadcast",
    "epsilon",
    "fused",
    "kind",
    "largest",
    "require_fits",
    "result_type",
    "rounded",
]

Array = Any  # A NumPy array or scalar, of a dtype that depends on the call.
Shape = tuple[int, ...]
Box = tuple[slice, ...]


class Call(SimpleNamespace):
    """The arguments of one call.

    Where tensors are arrays, they and the Scalars are already in the type to compute in. Then
    `call.info` is the same call with TensorInfos, and `call.raw` has each array in its own dtype.
    A ScalarType is a dtype's name. `call.written_dtype` is the written tensor's, or None.
    """


@dataclass(frozen=True)
class TensorInfo:
    shape: Shape
    dtype: str

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * _dtypes.DTYPES[self.dtype].size


class Invalid(Exception):
    """The call must be refused. With `binding=False`, a candidate may also accept it.

    A GPU cannot raise over a tensor's values without waiting for them. `on_gpu` says if it may use
    a device-side assert instead, or even give any result.
    """

    def __init__(
        self,
        reason: str,
        *,
        binding: bool = True,
        on_gpu: Literal["raises", "asserts", "undefined"] = "raises",
    ) -> None:
        super().__init__(reason)
        self.binding, self.on_gpu = binding, on_gpu


class _DoesNotFit(Invalid):
    """Gives a case the trait value-does-not-fit."""


class Undefined(Exception):
    """The call has no one right result. It must still not crash, or write out of bounds."""


class Spec:
    """The logic of one op. The defaults describe a pointwise op, which needs only `reference`."""

    #: k in the bound `error <= k * eps * magnitude`. Each rounding is worth a half.
    #: If a spec sets neither this nor `magnitude`, the bound also follows the call's conditioning.
    tolerance: float = 2
    #: The op only moves or zeroes elements, so its results are compared exactly.
    selects: bool = False
    #: In place on an expanded tensor, it sets an element if it sets any of its repeats.
    fills_repeats: bool = False
    #: The result is cast to a written tensor of another dtype, or such a call must be refused.
    #: With None, either is right.
    casts_output: bool | None = None
    #: The parameters that take a 0-dim CPU tensor when the others are on a GPU.
    cpu_scalars: tuple[str, ...] = ()
    #: The tensors that are bool masks, and those that are int64 indices, whatever the op's dtype.
    masks: tuple[str, ...] = ()
    indices: tuple[str, ...] = ()
    #: Beside lists, the 1-D CPU tensors that hold a number for each member. Others are 0-dim.
    one_per_member: tuple[str, ...] = ()

    def calls(self, shape: Shape) -> list[dict[str, Any]]:
        """Valid calls of about this shape, or none if there is no such call.

        Each maps tensors to their shapes and other parameters to values. A tensor that is left out
        has `shape`, a Scalar is drawn, and anything else takes its default.
        """
        return [{}]

    def values(self, name: str, values: Array) -> Array:
        """Brings the values drawn for the tensor `name` into the op's domain."""
        return values

    def index_size(self, call: Call, name: str) -> int:
        """The size of the dim that `name`, one of `indices`, points into. `call` may be invalid."""
        raise NotImplementedError(f"{type(self).__name__} has indices, but no index_size()")

    def check_values(self, call: Call, values: Callable[[str], Array]) -> None:
        """Raises Invalid or Undefined if that depends on a tensor's elements, `values(name)`."""

    def result(self, call: Call) -> TensorInfo:
        """The result's shape and dtype. Raises Invalid for a call that ATen refuses."""
        tensors = _tensors(call).values()
        return TensorInfo(broadcast(*tensors), result_type(*tensors))

    def reference(self, call: Call) -> Array:
        """The right values. Floats arrive wider than the kernel's; integers wrap as they should."""
        raise NotImplementedError(f"{type(self).__name__} has no reference()")

    def magnitude(self, call: Call) -> Array:
        """The size of the terms that rounding errors scale with. Override it if terms cancel."""
        return np.asarray(np.abs(self.reference(call)))

    def orders(self, call: Call) -> list[Array]:
        """The result by each valid order of evaluation, from arrays of the kernel's compute type.

        They are accepted only where overflow, underflow or infinities part them from the reference.
        """
        return [self.reference(call)]

    def exact(self, call: Call) -> Array:
        """Where a law, such as x + 0 = x, allows no rounding error at all."""
        return False

    def unconstrained(self, call: Call) -> Array:
        """Where valid orders, too many to list, overflow differently. Any value passes there."""
        return False

    def cuts(self, call: Call) -> Iterable[int]:
        """The result's dims that `crop` can cut. With none, a large call is checked whole.

        This default is only a guess, so what a piece shows is confirmed before a kernel is blamed.
        """
        shape = self.result(call).shape
        is_aligned = all(
            len(tensor.shape) <= len(shape)
            and all(a in (1, b) for a, b in zip(tensor.shape[::-1], shape[::-1], strict=False))
            for tensor in _tensors(call).values()
        )
        return range(len(shape)) if is_aligned or type(self).crop is not Spec.crop else ()

    def crop(self, call: Call, box: Box) -> dict[str, Any]:
        """The smaller call whose result is `result[box]`: a Box for each tensor, and new numbers.

        Only the longest of `cuts` is ever cut. Large calls are checked piece by piece with this.
        """
        return {
            name: tuple(
                slice(0, 1) if size == 1 else part
                for size, part in zip(
                    tensor.shape, box[len(box) - len(tensor.shape) :], strict=True
                )
            )
            for name, tensor in _tensors(call).items()
        }

    def bytes_moved(self, call: Call, in_place: bool) -> tuple[int, int]:
        """The fewest bytes that a kernel can read, and write."""
        return sum(tensor.nbytes for tensor in _tensors(call).values()), self.result(call).nbytes

    def traits(self, call: Call) -> Iterable[str]:
        """Those of `trait_names` that hold for this call, for the manifest's differences to use."""
        return ()

    trait_names: tuple[str, ...] = ()

    def builtin(self, call: Call, out: Any) -> Any:
        """A torch expression that stands in for an op that ATen lacks. It gets torch tensors.

        `out` is None, the out tensor, or `call.self` for the in-place form.
        """
        raise NotImplementedError


def _tensors(call: Call) -> dict[str, TensorInfo]:
    return {name: value for name, value in vars(call).items() if isinstance(value, TensorInfo)}


def kind(dtype: str) -> str:
    """One of "bool", "integer", "float" and "complex"."""
    return _dtypes.kind(dtype).name.lower()


def compute_dtype(dtype: str) -> str:
    """The dtype that kernels compute and accumulate in: float32 for the half types."""
    return _dtypes.compute_type(dtype)


def epsilon(dtype: str) -> float:
    return _dtypes.DTYPES[dtype].eps


def largest(dtype: str) -> float:
    return _dtypes.DTYPES[dtype].high


def rounded(values: Array, dtype: str) -> Array:
    """The values as a tensor of `dtype` would hold them. bfloat16 comes back as float32."""
    return cast(np.asarray(values), dtype)


def broadcast(*operands: TensorInfo | complex) -> Shape:
    shapes = [operand.shape for operand in operands if isinstance(operand, TensorInfo)]
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise Invalid(f"the shapes {', '.join(map(str, shapes))} do not broadcast") from None


def result_type(*operands: TensorInfo | complex) -> str:
    """ATen's promotion: tensors with dims outrank 0-dim tensors, which outrank numbers."""
    tensors = [operand for operand in operands if isinstance(operand, TensorInfo)]
    return _dtypes.result_type(
        (tensor.dtype for tensor in tensors if tensor.shape),
        (tensor.dtype for tensor in tensors if not tensor.shape),
        (_dtypes.of_number(number) for number in operands if not isinstance(number, TensorInfo)),
    )


def require_fits(factor: complex, dtype: str) -> None:
    """ATen refuses a factor that the type it computes in cannot hold."""
    if dtype in ("bool", "complex32"):
        return
    limits = _dtypes.DTYPES[_dtypes.compute_type(dtype)]
    real = factor.real
    if limits.kind == _dtypes.Kind.INTEGER:
        # A negative whole number wraps into an unsigned type.
        low = -limits.high if dtype == "uint8" and isinstance(factor, int) else limits.low
        fits = low <= real <= limits.high
    else:
        fits = abs(real) <= limits.high or not math.isfinite(real)
    if not fits or (factor.imag and limits.kind != _dtypes.Kind.COMPLEX):
        raise _DoesNotFit(f"{factor!r} does not fit {dtype}", binding=False)


def fused(a: Array, b: Array, c: Array) -> Array:
    """a * b + c as a fused multiply-add gives it: the product cannot overflow by itself."""
    dtype = np.result_type(a, b, c)
    wide = np.promote_types(dtype, np.longdouble)
    return np.asarray(np.asarray(a, wide) * b + c).astype(dtype)
