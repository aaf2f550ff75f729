"""An extension as it was written for PyTorch 1.0. It does not build with today's torch."""

import torch
from setuptools import setup
from torch.utils.cpp_extension import CUDA_HOME, BuildExtension, CppExtension, CUDAExtension

extension = CppExtension
sources = ["src/box_pool.cpp"]
macros = []

if torch.cuda.is_available() and CUDA_HOME is not None:
    extension = CUDAExtension
    sources += ["src/box_pool_cuda.cu"]
    macros += [("WITH_CUDA", None)]

setup(
    name="box_pool",
    version="0.1",
    packages=["box_pool"],
    ext_modules=[
        extension(
            "box_pool._C",
            sources,
            define_macros=macros,
            extra_compile_args={
                "cxx": ["-std=c++11"],
                "nvcc": ["-O2", "-gencode", "arch=compute_52,code=sm_52"],
            },
        )
    ],
    cmdclass={"build_ext": BuildExtension},
)
