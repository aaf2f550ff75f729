import os

import torch
from torch.utils.ffi import create_extension

here = os.path.dirname(os.path.abspath(__file__))
sources = ["row_shift/src/row_shift.c"]
headers = ["row_shift/src/row_shift.h"]
defines = []
extra_objects = []
with_cuda = False

if torch.cuda.is_available():
    sources += ["row_shift/src/row_shift_cuda.c"]
    headers += ["row_shift/src/row_shift_cuda.h"]
    defines += [("WITH_CUDA", None)]
    extra_objects += [os.path.join(here, "row_shift/src/row_shift_kernel.cu.o")]
    with_cuda = True

ffi = create_extension(
    "row_shift._ext.shift",
    headers=headers,
    sources=sources,
    define_macros=defines,
    relative_to=__file__,
    with_cuda=with_cuda,
    extra_objects=extra_objects,
    extra_compile_args=["-std=c99"],
)

if __name__ == "__main__":
    ffi.build()
