from setuptools import setup
from torch.utils.cpp_extension import CppExtension

setup(name="old_aten", ext_modules=[CppExtension("old_aten", ["op.cpp"])])
