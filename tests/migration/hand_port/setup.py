from setuptools import setup
from torch.utils.cpp_extension import CppExtension

setup(name="ops", packages=["ops"], ext_modules=[CppExtension("ops._C", ["ops.cpp"])])
