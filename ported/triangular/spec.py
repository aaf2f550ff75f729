import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from atenport.spec import Array, Box, Call, Invalid, Shape, Spec, TensorInfo

SECTOR = 32  # Memory is read in pieces of this many bytes, or more.


class Triangle(Spec):
    selects = True
    casts_output = False
    trait_names = ("diagonal-overflows", "two-batch-dims")

    def __init__(self, side: int) -> None:
        self.side = side  # 1 keeps the upper triangle, and -1 the lower.

    def calls(self, shape: Shape) -> list[dict[str, Any]]:
        if len(shape) < 2:
            return []
        rows, cols = shape[-2:]
        return [{}, *({"diagonal": k} for k in (0, 1, -1, cols // 2, -(rows // 2)))]

    def result(self, call: Call) -> TensorInfo:
        if len(call.self.shape) < 2:
            raise Invalid("the input is not a matrix")
        return TensorInfo(call.self.shape, call.self.dtype)

    def diagonal(self, call: Call) -> int:
        rows, cols = call.self.shape[-2:]
        return int(max(-rows, min(call.diagonal, cols)))

    def reference(self, call: Call) -> Array:
        rows, cols = call.self.shape[-2:]
        distance = np.arange(cols) - np.arange(rows)[:, None] - self.diagonal(call)
        return np.where(distance * self.side >= 0, call.self, np.zeros((), call.self.dtype))

    def crop(self, call: Call, box: Box) -> dict[str, Any]:
        return {"self": box, "diagonal": self.diagonal(call) + box[-2].start - box[-1].start}

    def bytes_moved(self, call: Call, in_place: bool) -> tuple[int, int]:
        """What is zeroed is never read, and in place what is kept is never written."""
        *batch, rows, cols = call.self.shape
        size = TensorInfo((), call.self.dtype).nbytes
        edge = np.clip(np.arange(rows) + self.diagonal(call) + (self.side < 0), 0, cols)
        needed = cols - edge if (self.side > 0) != in_place else edge
        sectors = np.minimum(-(-needed * size // SECTOR) * SECTOR, cols * size)
        moved = int(sectors.sum()) * math.prod(batch)
        return (0, moved) if in_place else (moved, call.self.nbytes)

    def traits(self, call: Call) -> Iterator[str]:
        if abs(call.diagonal) + max(call.self.shape, default=0) >= 2**63:
            yield "diagonal-overflows"
        if len(call.self.shape) > 3:
            yield "two-batch-dims"


SPECS = {"triu": Triangle(1), "tril": Triangle(-1)}
