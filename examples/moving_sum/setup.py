"""An extension on pybind11 and ATen. It has to be built again for each torch and each Python."""

import os

import torch
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension, CUDAExtension

if torch.cuda.is_available() or os.getenv("FORCE_CUDA", "0") == "1":
    sources = ["src/moving_sum.cpp", "src/moving_sum_cuda.cu"]
    extension = CUDAExtension("moving_sum._C", sources, define_macros=[("WITH_CUDA", None)])
else:
    extension = CppExtension("moving_sum._C", ["src/moving_sum.cpp"])

setup(
    name="moving_sum",
    version="0.1",
    packages=["moving_sum"],
    install_requires=["torch"],
    ext_modules=[extension],
    cmdclass={"build_ext": BuildExtension},
)
