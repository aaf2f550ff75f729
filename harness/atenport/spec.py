"""What a family's spec.py is written against. A spec uses NumPy, and never the kernels it judges.

Each method gets a `call` with one attribute for each parameter of the schema, defaults filled in.
A tensor is a `TensorInfo` where only shapes and dtypes matter, and an array where values do.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from atenport import _dtypes

__all__ = [
    "Array",
    "Box",
    "Call",
    "Invalid",
    "Shape",
    "Spec",
    "TensorInfo",
    "broadcast",
    "fused",
    "kind",
    "require_fits",
    "result_type",
]

Array = Any  # A NumPy array or scalar, of a dtype that depends on the call.
Shape = tuple[int, ...]
Box = tuple[slice, ...]


class Call(SimpleNamespace):
    """The arguments of one call.

    Where tensors are arrays, they and the Scalars are already in the type to compute in. Then
    `call.info` is the same call with TensorInfos, and `call.raw` has each array in its own dtype.
    """


@dataclass(frozen=True)
class TensorInfo:
    shape: Shape
    dtype: str

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * _dtypes.DTYPES[self.dtype].size


class Invalid(Exception):
    """The call must be refused. With `binding=False`, a candidate may also accept it."""

    def __init__(self, reason: str, *, binding: bool = True) -> None:
        super().__init__(reason)
        self.binding = binding


class Spec:
    """The logic of one op. The defaults describe a pointwise op, which needs only `reference`."""

    #: k in the bound `error <= k * eps * magnitude`. Each rounding is worth a half.
    tolerance: float = 2
    #: The op only moves or zeroes elements, so its results are compared exactly.
    selects: bool = False
    #: The result may be cast to a written tensor of another dtype.
    casts_output: bool = True
    #: The parameters that take a 0-dim CPU tensor when the others are on a GPU.
    cpu_scalars: tuple[str, ...] = ()

    def calls(self, shape: Shape) -> list[dict[str, Any]]:
        """Valid calls of about this shape, or none if there is no such call.

        Each maps tensors to their shapes and int parameters to values. A tensor that is left out
        has `shape`, and an int that is left out takes its default.
        """
        return [{}]

    def values(self, name: str, values: Array) -> Array:
        """Brings the values drawn for the tensor `name` into the op's domain."""
        return values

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

    def crop(self, call: Call, box: Box) -> dict[str, Any]:
        """The smaller call whose result is `result[box]`: a Box for each tensor, and new numbers.

        Only the result's longest dim is ever cut. Large calls are checked piece by piece with this.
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
        raise Invalid(f"{factor!r} does not fit {dtype}", binding=False)


def fused(a: Array, b: Array, c: Array) -> Array:
    """a * b + c as a fused multiply-add gives it: the product cannot overflow by itself."""
    dtype = np.result_type(a, b, c)
    wide = np.promote_types(dtype, np.longdouble)
    return np.asarray(np.asarray(a, wide) * b + c).astype(dtype)
