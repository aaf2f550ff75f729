"""A rewrite drops nothing that it does not understand."""

import json

import pytest

from scan_support import found, rewritten, write_tree
from support import python

BUILD = """\
import os
from torch.utils.ffi import create_extension

sources = ["op.c"]
ffi = create_extension("_ext.op", ["op.h"], sources, extra_objects=["kernel.o"])

if __name__ == "__main__":
    ffi.build()
"""
TREE = {
    "build.py": BUILD,
    "op.h": "int one(void);\n",
    "op.c": "int one(void) { return 1; }\n",
    "kernel.cu": "",
    "make.sh": "nvcc -c -o kernel.o kernel.cu\npython build.py\n",
}
WRAPPER = """\
from torch.utils.ffi import _wrap_function
from ._op import lib as _lib, ffi as _ffi

__all__ = []
def _import_symbols(locals):
    for symbol in dir(_lib):
        fn = getattr(_lib, symbol)
        locals[symbol] = _wrap_function(fn, _ffi)
        __all__.append(symbol)

_import_symbols(locals())
"""
RUN = """
import json, os, runpy, setuptools, torch.utils.cpp_extension as extensions
extensions.CUDAExtension = extensions.CppExtension  # Needs no toolkit.
setuptools.setup = lambda ext_modules, **_: print(json.dumps(
    [os.path.basename(os.getcwd()), *(each.sources for each in ext_modules)]
))
runpy.run_path("pkg/build.py", run_name="__main__")
os.chdir("pkg")
runpy.run_path("setup.py")
"""


def test_a_script_with_nothing_of_its_own_gives_way_to_setup():
    after = rewritten(TREE | {"_ext/op/__init__.py": WRAPPER})
    assert "build.py" not in after and after["make.sh"] == "python setup.py build_ext --inplace\n"
    assert after["_ext/op/__init__.py"] == "from ._op import *\n"


@pytest.mark.parametrize(
    ("place", "own"),
    [
        ("import os", "# Copyright 2017 The Authors\n"),
        ("import os", '"""Builds the op."""\n'),
        ('"op.c"]', "  # Keep these sorted.\n"),
        ('["op.h"]', "  # Only the public one.\n"),
        ("sources =", "VERSION = '1.2'\n"),
        ("sources =", "import generate_tables\n"),
        ("sources =", "os.environ['CC'] = 'clang'\n"),
        ("sources =", "def version():\n    return '1.2'\n"),
        ("sources =", "if os.name == 'nt':\n    raise OSError\n"),
        ("sources =", "if False:\n    os.remove('stale')\n"),
        ("    ffi.build", "    os.system('./tables')\n"),
    ],
)
def test_a_script_with_anything_of_its_own_stays(place, own):
    after = rewritten(TREE | {"build.py": BUILD.replace(place, own + place, 1)})
    assert own.strip() in after["build.py"] and after["make.sh"] == "python build.py\n"
    assert "op.cpp" in after and "ffi" not in after["build.py"]
    assert not found(after)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("release.py", "from build import sources\n"),
        ("release.py", "import os\nos.system('python build.py')\n"),
        ("release.py", "from build import sources\nprint sources\n"),
        ("all.sh", "python -m build\n"),
        ("all.sh", "python build.py --verbose\n"),
        ("all.sh", "cd $TOP && python build.py\n"),
        ("Makefile", "op: build.py\n\tpython build.py\n"),
    ],
)
def test_a_script_that_another_file_needs_stays(name, text):
    after = rewritten(TREE | {name: text})
    assert after[name] == text and "build_extensions()" in after["build.py"]
    assert ('sources = ["op.cpp"]' in after["build.py"]) == ("sources" in text)


@pytest.mark.slow
def test_a_script_that_stays_runs_its_steps_around_the_build(tmp_path):
    script = BUILD.replace("sources =", "os.write(1, b'before\\n')\nsources =")
    script = script.replace("extra_objects", "relative_to=__file__, extra_objects")
    script += "    print('after', os.path.isdir('pkg'))\n"
    own = 'from setuptools import setup\nsetup(cffi_modules=["build.py:ffi", "other.py:ffi"])\n'
    after = rewritten(TREE | {"build.py": script, "setup.py": own, "other.py": ""})
    assert 'cffi_modules=["other.py:ffi"]' in after["setup.py"]
    write_tree(tmp_path / "pkg", after)
    output = python("-u", "-c", RUN, cwd=tmp_path, env={"FORCE_CUDA": 1}, status=0).stdout
    built = json.dumps(["pkg", ["op_bindings.cpp", "op.cpp", "kernel.cu"]])
    assert output.splitlines()[-5:] == ["before", built, "after True", "before", built]


def test_additions_to_the_generated_package_stay():
    own = "\n# Ours.\ndef two():\n    return 2 * one()\n"
    after = rewritten(TREE | {"_ext/op/__init__.py": WRAPPER + own})
    assert after["_ext/op/__init__.py"] == f"from ._op import *\n{own[1:]}"
    [finding, _] = found(TREE | {"_ext/op/__init__.py": WRAPPER + "NULL = _ffi.NULL\n"})[::-1]
    assert "__init__.py:12 adds to the generated code" in finding.message


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "make.sh",
            'F="{0}"\n(cd . && nvcc $F -arch=sm_52 -Xcompiler -fPIC -o kernel.o kernel.cu)',
        ),
        ("Makefile", "F := -arch=sm_52\nF += {0}\n%.o: %.cu\n\t$(NVCC) $(F) -c -o $@ $<\n"),
    ],
)
def test_the_flags_of_nvcc_are_carried_over(name, text):
    flags = "-maxrregcount=32 -Xptxas -dlcm=ca -U FAST -I /opt/cub"
    after = rewritten(TREE | {"make.sh": "", name: text.format(flags)})
    assert '"nvcc": ["-maxrregcount=32", "-Xptxas", "-dlcm=ca", "-UFAST"]' in after["setup.py"]
    assert 'include_dirs=["/opt/cub"]' in after["setup.py"]


def test_the_libraries_that_nvcc_linked_are_carried_over():
    after = rewritten(TREE | {"make.sh": "nvcc -shared -o kernel.o kernel.cu -lcufft -lTHC"})
    assert 'extra_link_args=["-lcufft"]' in after["setup.py"]


FUNCTION = """\
from torch.autograd import Function

class Scale(Function):
    def __init__(self):
        super().__init__()

    def forward(self, x):
        return x
"""


@pytest.mark.parametrize(
    ("old", "new", "kept"),
    [
        ("(self):", "(self):  # Takes nothing.", "# Takes nothing."),
        ("super().__init__()", '"""Has no settings."""', "Has no settings."),
        ("super().__init__()", "super().__init__(True)", "__init__(True)"),
        ("(Function)", "(Function, Logged)", "super().__init__()"),
        ("    def __init__", "    @counted\n    def __init__", "@counted"),
    ],
)
def test_a_constructor_goes_only_with_all_that_it_holds(old, new, kept):
    assert kept in rewritten({"op.py": FUNCTION.replace(old, new)})["op.py"]


def test_a_comment_among_old_flags_stays():
    script = 'import cpp_extension\nflags = ("-std=c++11",  # For the cluster.\n    "-O2")\n'
    after = rewritten({"setup.py": script})["setup.py"]
    assert "# For the cluster." in after and "c++11" not in after
