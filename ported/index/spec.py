import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from atenport.spec import (
    Array,
    Box,
    Call,
    Invalid,
    Shape,
    Spec,
    TensorInfo,
    Undefined,
    kind,
    largest,
    require_fits,
)

SECTOR = 32  # Memory is read and written in pieces of this many bytes, or more.


def resized(shape: Shape, dim: int, size: int) -> Shape:
    return tuple(size if d == dim % len(shape) else own for d, own in enumerate(shape))


class Indexed(Spec):
    """An op that replaces the slices of self that `index` names. A 0-dim self is one slice."""

    selects = True
    casts_output = False
    indices = ("index",)
    trait_names = ("no-slices", "empty-slices")
    counts_from_the_end: bool

    def calls(self, shape: Shape) -> list[dict[str, Any]]:
        if not shape:
            return [{"dim": 0, "index": ()}, {"dim": -1, "index": (1,)}]
        if shape.count(0) > 1:  # An index out of range, which empty slices excuse.
            return [{"dim": shape.index(0), "index": (1,)}]
        calls: list[dict[str, Any]] = []
        for dim in sorted({0, len(shape) // 2, len(shape) - 1}):
            size = shape[dim]
            calls += [
                {"dim": dim, "index": ((size + 1) // 2,)},
                {"dim": dim - len(shape), "index": (size,)},
                {"dim": dim, "index": (size // 20 + 1,) if size != 3 else ()},
            ]
        return calls

    def dim(self, call: Call) -> int:
        rank = max(len(call.self.shape), 1)
        if not -rank <= call.dim < rank:
            raise Invalid(f"there is no dim {call.dim}")
        return int(call.dim % rank)

    def index_size(self, call: Call, name: str) -> int:
        shape = call.self.shape or (1,)
        return int(shape[call.dim % len(shape)])

    def slice_numel(self, call: Call) -> int:
        return math.prod(resized(call.self.shape, call.dim, 1))

    def result(self, call: Call) -> TensorInfo:
        self.dim(call)
        if call.index.dtype != "int64" or len(call.index.shape) > 1:
            raise Invalid("the index is not a vector of int64")
        if math.prod(call.index.shape) and "no-slices" in self.traits(call):
            raise Invalid("there is no slice to name", on_gpu="asserts")
        return TensorInfo(call.self.shape, call.self.dtype)

    def check_values(self, call: Call, values: Callable[[str], Array]) -> None:
        index, size = values("index"), self.index_size(call, "index")
        outside = (index < (-size if self.counts_from_the_end else 0)) | (index >= size)
        if self.slice_numel(call) and np.any(outside):
            raise Invalid("an index is out of range", on_gpu="asserts")

    def replaced(self, call: Call, slices: Array) -> Array:
        result = np.array(call.self, ndmin=1)
        if result.size:
            result[(slice(None),) * self.dim(call.info) + (np.ravel(call.raw.index),)] = slices
        return result.reshape(call.info.self.shape)

    def cuts(self, call: Call) -> list[int]:
        return [dim for dim in range(len(call.self.shape)) if dim != self.dim(call)]

    def crop(self, call: Call, box: Box) -> dict[str, Any]:
        return {"self": box}

    def named_bytes(self, call: Call) -> tuple[int, int]:
        """Of self: the bytes that are replaced, and those of the sectors that they lie in."""
        share = min(math.prod(call.index.shape) / self.index_size(call, "index"), 1)
        run = TensorInfo(call.self.shape[self.dim(call) + 1 :], call.self.dtype).nbytes
        touched = 1 - (1 - share) ** max(SECTOR / run, 1)  # The indices are scattered.
        return round(call.self.nbytes * share), round(call.self.nbytes * touched)

    def bytes_moved(self, call: Call, in_place: bool) -> tuple[int, int]:
        """A sector that is replaced only in part has to be read."""
        named, touched = self.named_bytes(call)
        whole = named if named == touched else 0
        written = touched if in_place else call.self.nbytes
        return call.index.nbytes + written - whole, written

    def traits(self, call: Call) -> Iterator[str]:
        if not self.slice_numel(call):
            yield "empty-slices"
        elif not self.index_size(call, "index"):
            yield "no-slices"


class IndexFill(Indexed):
    cpu_scalars = ("value",)
    counts_from_the_end = True
    fills_repeats = True

    def calls(self, shape: Shape) -> list[dict[str, Any]]:
        return [call | {"value": ()} for call in super().calls(shape)]

    def result(self, call: Call) -> TensorInfo:
        is_tensor = isinstance(call.value, TensorInfo)
        if is_tensor and call.value.shape:
            raise Invalid("the value has dims")
        is_complex = (
            kind(call.value.dtype) == "complex" if is_tensor else type(call.value) is complex
        )
        if is_complex and kind(call.self.dtype) != "complex":
            raise Invalid("the value is complex, and self is not")
        return super().result(call)

    def check_values(self, call: Call, values: Callable[[str], Array]) -> None:
        value = values("value").item() if isinstance(call.value, TensorInfo) else call.value
        dtype = call.self.dtype
        require_fits(value, dtype)
        if kind(dtype) == "float" and largest(dtype) < abs(value.real) < math.inf:
            raise Invalid(f"{value!r} does not fit {dtype}", binding=False)
        super().check_values(call, values)

    def reference(self, call: Call) -> Array:
        return self.replaced(call, call.value)


class IndexCopy(Indexed):
    counts_from_the_end = False

    def calls(self, shape: Shape) -> list[dict[str, Any]]:
        return [
            call | {"source": resized(shape, call["dim"], math.prod(call["index"]))}
            for call in super().calls(shape)
        ]

    def result(self, call: Call) -> TensorInfo:
        result = super().result(call)
        if call.source.dtype != call.self.dtype:
            raise Invalid("source has another dtype")
        needed = resized(call.self.shape or (1,), call.dim, math.prod(call.index.shape))
        if (call.source.shape or (1,)) != needed:
            raise Invalid(f"source must have the shape {needed}")
        return result

    def check_values(self, call: Call, values: Callable[[str], Array]) -> None:
        super().check_values(call, values)
        if self.slice_numel(call) and np.any(np.diff(np.sort(values("index"), axis=None)) == 0):
            raise Undefined("an index repeats")

    def reference(self, call: Call) -> Array:
        return self.replaced(call, call.source)

    def crop(self, call: Call, box: Box) -> dict[str, Any]:
        dim = self.dim(call)
        source = (*box[:dim], slice(0, call.source.shape[dim]), *box[dim + 1 :])
        return {"self": box, "source": source}

    def bytes_moved(self, call: Call, in_place: bool) -> tuple[int, int]:
        read, written = super().bytes_moved(call, in_place)
        return read + call.source.nbytes, written


SPECS = {"index_fill": IndexFill(), "index_copy": IndexCopy()}
