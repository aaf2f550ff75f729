"""`cpu.NAME` and `cuda.NAME` wrap the compiled kernels of that name as an int8 mul.

One byte for each element keeps the cases with wide offsets small enough to share a GPU.
"""

import ctypes
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path

import torch
from forms import dense_operands, prepare

from atenport._toolchain.builder import build
from atenport._toolchain.machine import probe
from atenport._toolchain.toolchain import Toolchain
from atenport._toolchain.units import Library, Unit

STRIDED = ("right", "signed_offsets", "unsigned_offsets")


class Call(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_void_p) for name in ("out", "a", "b")),
        *((name, ctypes.c_int64) for name in ("count", "rows", "cols", "row_stride", "col_stride")),
        ("stream", ctypes.c_void_p),
    ]


def launch(kernel, out, a, b):
    cols = out.shape[-1] if out.dim() and out.numel() else 1
    strides = (cols, 1) if a.is_contiguous() else a.stride()
    with torch.cuda.device(out.device) if out.is_cuda else nullcontext():
        stream = torch.cuda.current_stream().cuda_stream if out.is_cuda else None
        pointers = (tensor.data_ptr() for tensor in (out, a, b))
        call = Call(*pointers, out.numel(), out.numel() // cols, cols, *strides, stream)
        kernel(ctypes.byref(call))
    return out


class Kernels:
    def __init__(self, source):
        self.source = Path(__file__).with_name(source)

    @cached_property
    def library(self):
        unit = Unit(self.source)
        [path] = build([Library("gallery", (unit,))], Toolchain(probe(), unit.needs_cuda))
        return ctypes.CDLL(str(path))

    def __getattr__(self, name):
        kernel = getattr(self.library, name)

        def mul(a, b):
            dense, b = dense_operands(a, b)
            keeps_strides = name in STRIDED and a.dim() == 2 and a.shape == b.shape
            return launch(kernel, b.new_empty(b.shape), a if keeps_strides else dense, b)

        return mul

    @property
    def overruns_out(self):
        """Right, except when it writes straight into the caller's tensor."""
        right, overruns = self.right, self.library.overruns

        def mul(a, b, *, out=None):
            product = right(a, b)
            if out is None:
                return product
            is_direct = out.shape == product.shape and out.is_contiguous()
            prepare(out, product, a, b).copy_(product)
            return launch(overruns, out, product, torch.ones_like(product)) if is_direct else out

        return mul


cpu, cuda = Kernels("cpu_kernels.cpp"), Kernels("cuda_kernels.cu")
