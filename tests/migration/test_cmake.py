"""A CMake project is built from what CMake itself says of it."""

import shutil

import pytest
import torch

from atenport._migration.export import build_commands
from atenport._migration.extension.build import build_tree
from atenport._migration.extension.scripts import find_scripts
from atenport._migration.extension.survey import Request, survey
from support import ROOT, write

pytestmark = pytest.mark.compiles

TREE = ROOT / "tests/extensions/by_cmake"
WITH_PYBIND = """
    cmake_minimum_required(VERSION 3.12)
    project(p CXX)
    find_package(Torch REQUIRED)
    find_package(pybind11 2.2 REQUIRED)
    pybind11_add_module(_C NO_EXTRAS module.cpp)
    target_link_libraries(_C PRIVATE torch)
"""


def surveyed(root):
    scripts = [(str(script), kind) for script, kind in find_scripts(root)]
    return survey(Request(str(root), scripts, compat=True, cuda=False))


def test_a_library_has_the_sources_macros_and_generated_headers_of_what_it_links():
    build = build_tree(TREE, cuda=False)
    [module] = build.modules
    assert (module.location, module.sources) == ("build/libscaling", ("ops.cpp", "core/factor.cpp"))
    torch.ops.load_library(module.library)
    assert torch.ops.scaling.scale(torch.ones(2)).tolist() == [3, 3]
    assert build_commands(build)[0].startswith("cmake -B build")
    assert not (TREE / "build").exists()


def test_a_setup_py_that_runs_cmake_names_the_module(tmp_path):
    write(tmp_path / "CMakeLists.txt", WITH_PYBIND)
    write(tmp_path / "module.cpp", "PYBIND11_MODULE(_C, m) {}")
    setup = "from setuptools import *\nsetup(ext_modules=[Extension('pack._C', sources=[])])"
    write(tmp_path / "setup.py", setup)
    [recipe] = surveyed(tmp_path).recipes
    assert (recipe.name, recipe.sources) == ("pack._C", (str(tmp_path / "module.cpp"),))
    assert recipe.is_python_module


def test_a_project_that_does_not_configure_gets_cmakes_reason(tmp_path):
    tree = shutil.copytree(TREE, tmp_path / "tree")
    (tree / "ops.cpp").unlink()
    [failure] = surveyed(tree).failures
    assert failure.name == "CMakeLists.txt" and "Cannot find source file: ops.cpp" in failure.reason
