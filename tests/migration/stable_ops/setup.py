from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

setup(
    name="wide",
    ext_modules=[CppExtension("wide", ["src/bindings.cpp", "src/registered.cpp"])],
    cmdclass={"build_ext": BuildExtension},
)
