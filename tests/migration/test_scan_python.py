"""Rewrites and findings in Python and in build files."""

import pickle
import sys
import textwrap
import types

import pytest
import torch

from scan_support import found, rewritten

AFFINE = '''
import torch
from torch.autograd import Function

class Affine(Function):
    SIGN = 1

    def __init__(self, scale, shift=-1, power=1):
        """Settings."""
        super(Affine, self).__init__()
        # Kept for backward.
        self.scale, self.shift = scale, shift
        self.power = power  # Small.

    def forward(self, x, y=None):
        """Computes."""
        self.save_for_backward(x)
        return self.times(x**self.power) + self.shift + (0 if y is None else y)

    @torch.autograd.function.once_differentiable
    def backward(self, grad):
        (x,) = self.saved_tensors
        grads = [self.times(grad * self.power * x ** (self.power - 1)), None]
        if self.needs_input_grad[0] and len(self.needs_input_grad) == 1:
            return (grads[0],)
        grads[1] = grad
        return tuple(grads)

    def times(self, value):
        return value * self.scale * self.SIGN
'''


def run(code, monkeypatch):
    module = types.ModuleType("converted")
    monkeypatch.setitem(sys.modules, "converted", module)
    exec(rewritten({"op.py": code})["op.py"], module.__dict__)
    return module


@pytest.mark.parametrize(
    ("call", "value", "slope"),
    [
        ("Affine(3)(x)", 5, 3),
        ("Affine(3, 4)(x, x)", 12, 4),
        ("Affine(power=2, scale=(3))(x)", 11, 12),
        ("Affine(3, power=2,)(*[x])", 11, 12),
        ("(Affine(3,  # Why (not) 4?\n 0))(\n x)", 6, 3),
        ("Affine(2)(Affine(3)(x))", 9, 6),
        ("[Affine(n, shift=0) for n in (3, 4)][0](x)", 6, 3),
    ],
)
def test_a_converted_function_gives_values_and_gradients(call, value, slope, monkeypatch):
    module = run(f"{AFFINE}\ndef use(x):\n    return {call}\n", monkeypatch)
    x = torch.tensor(2.0, requires_grad=True)
    result = module.use(x)
    result.backward()
    assert (result.item(), x.grad.item()) == (value, slope)


def test_a_stored_instance_can_still_be_pickled(monkeypatch):
    module = run(f"{AFFINE}\nstored = Affine(3)\n", monkeypatch)
    assert pickle.loads(pickle.dumps(module.stored))(torch.tensor(2.0)).item() == 5


def test_the_constructors_comments_move_with_it():
    after = rewritten({"op.py": AFFINE})["op.py"]
    assert "        # Kept for backward.\n        ctx.scale, ctx.shift = scale, shift\n" in after
    assert "ctx.power = power  # Small.\n        ctx.save_for_backward(x)" in after


def test_call_sites_are_found_through_imports_and_only_those():
    after = rewritten(
        {
            "pkg/op.py": AFFINE,
            "pkg/__init__.py": "from .op import Affine as Renamed\n",
            "pkg/star.py": "from .op import *\ny = Affine(1)(x)\n",
            "test/a.py": "import pkg\nfrom pkg import op\npkg.Renamed(1)(x), op.Affine(2)(x)\n",
            "test/b.py": "from kornia import Affine\ny = Affine(1)(x)\n",
            "test/c.py": "class Affine: ...\ny = Affine(1)(x)  # Affine(1)(x)\n",
        }
    )
    assert after["pkg/star.py"].endswith("y = Affine.apply(1, -1, 1, x)\n")
    assert "pkg.Renamed.apply(1, -1, 1, x), op.Affine.apply(2, -1, 1, x)" in after["test/a.py"]
    assert "apply" not in after["test/b.py"] + after["test/c.py"]


PLAIN = AFFINE.replace("    @torch.autograd.function.once_differentiable\n", "")
CHILD = """
class Twice(Affine):
    def forward(self, x):
        return 2 * super().forward(x)

    def backward(self, grad):
        return 2 * super().backward(grad)[0]
"""


@pytest.mark.parametrize(
    ("use", "value", "slope"),
    [
        ("f = Affine(3)\nresult = f(x) + f.scale", 8, 3),
        ("result = Affine(**{'scale': 3})(x)", 5, 3),
        (f"{CHILD}result = Twice(3)(x)", 10, 6),
        ("f = Affine(1, 0, 2)\nf.scale = 2\nresult = f(x) + f(3 * x)", 80, 80),
    ],
    ids=["read afterwards", "unknown settings", "subclassed", "called twice"],
)
def test_a_function_that_needs_its_instance_keeps_it(use, value, slope, monkeypatch):
    code = f"{PLAIN}\nx = torch.tensor(2.0, requires_grad=True)\n{use}\n"
    module = run(code, monkeypatch)
    module.result.backward()
    assert (module.result.item(), module.x.grad.item()) == (value, slope)
    assert pickle.loads(pickle.dumps(module.Affine(3)))(torch.tensor(2.0)).item() == 5
    after = rewritten({"op.py": code})
    assert use in after["op.py"] and not found(after, "old-function")


@pytest.mark.parametrize(
    ("use", "reason"),
    [
        ("f = Affine(1)\nf(x)\nprint(f.scale)", "more than plain calls"),
        ("Affine(1)(x, y=x)", "with keywords"),
        ("print 'Affine'", "does not parse"),
    ],
)
def test_a_function_that_relies_on_torchs_base_is_then_left_whole(use, reason):
    files = {
        "op.py": f"{AFFINE.lstrip()}Affine(2)(x)\n",
        "use.py": f"from op import Affine\n{use}\n",
    }
    assert rewritten(files) == files
    assert all(reason in each.message for each in found(files, "old-function"))
    assert len(found(files, "old-function")) >= 2


def test_a_setting_may_not_capture_a_name_that_forward_reads():
    files = {"op.py": AFFINE.lstrip().replace("self.save_for_backward(x)", "power(x)")}
    assert rewritten(files) == files
    assert "power means one thing" in found(files, "old-function")[0].message


def setup_script(code):
    head = "import os, torch\nfrom torch.utils.cpp_extension import CUDAExtension\n"
    return rewritten({"setup.py": head + textwrap.dedent(code)})["setup.py"].removeprefix(head)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a = ['-std=c++11', '-O3', '-std=c++20']", "a = ['-O3', '-std=c++20']"),
        ("a = ['-O3', '-arch', 'sm_60', '-arch=sm_75']", "a = ['-O3', '-arch=sm_75']"),
        ("a = ['-g', '-gencode', 'arch=compute_70,code=sm_70']", "a = ['-g']"),
        ("a = [\n    '-std=c++14',  # Old.\n    '-g',\n]", "a = [\n    # Old.\n    '-g',\n]"),
        ("a = ('-std=c++11', '-g')", "a = ('-g',)"),
        ("a = '-O2 -std=c++14 -g'.split()", "a = '-O2 -g'.split()"),
        ("if x:\n    a.append('-std=c++14')\n", "if x:\n    pass\n"),
        ("a = []\na.append('-std=c++14')\n", "a = []\n"),
        (
            "os.environ['TORCH_CUDA_ARCH_LIST'] = '6.0;7.5;8.0+PTX'",
            "os.environ['TORCH_CUDA_ARCH_LIST'] = '7.5;8.0+PTX'",
        ),
        ("print('needs -std=c++11')  # -std=c++11", "print('needs -std=c++11')  # -std=c++11"),
    ],
)
def test_flags_in_python(before, after):
    assert setup_script(before) == after


@pytest.mark.parametrize(
    ("force", "home", "built"), [("1", "/cuda", True), ("1", None, False), ("0", "/cuda", False)]
)
def test_cuda_can_be_forced(force, home, built, monkeypatch):
    monkeypatch.setenv("FORCE_CUDA", force)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    names = {"CUDA_HOME": home, "torch": torch, "os": sys.modules["os"]}
    exec(setup_script("built = torch.cuda.is_available() and CUDA_HOME is not None"), names)
    assert names["built"] is built


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        (
            "make.sh",
            "nvcc -c a.cu \\\n  -arch=sm_52 \\\n  -O2 '-std=c++11'  # -arch=sm_52\n",
            "nvcc -c a.cu \\\n  -O2  # -arch=sm_52\n",
        ),
        ("make.sh", "echo nvcc -arch=sm_52\n", "echo nvcc -arch=sm_52\n"),
        ("make.sh", "nvcc a.cu \\\n  -arch=sm_52\nls\n", "nvcc a.cu \\\n\nls\n"),
        (
            "make.sh",
            'TORCH_CUDA_ARCH_LIST="Pascal 7.0 8.6" make\n',
            'TORCH_CUDA_ARCH_LIST="8.6" make\n',
        ),
        (
            "Makefile",
            "NVCCFLAGS = -O2 -gencode arch=compute_61,code=[sm_61,compute_61]\n# Don't.\n",
            "NVCCFLAGS = -O2\n# Don't.\n",
        ),
        (
            "CMakeLists.txt",
            'find_package(Torch)\nset(CMAKE_CXX_STANDARD 14)\nset(F "${F} -std=c++14")\n',
            'find_package(Torch)\nset(CMAKE_CXX_STANDARD 20)\nset(F "${F}")\n',
        ),
        ("tool/Makefile", "CXXFLAGS = -std=c++11\n", "CXXFLAGS = -std=c++11\n"),
    ],
)
def test_flags_in_other_build_files(name, before, after):
    assert rewritten({name: before}) == {name: after}


def test_only_masks_known_to_be_bytes_are_reported():
    code = """
        def f(x, given):
            mask = torch.ByteTensor(3).fill_(0).cuda()
            x.masked_fill_(mask.unsqueeze(0), 0)
            torch.masked_select(x, given.byte())
            x.masked_fill_(mask == 0, 0), x.masked_fill_(given, 0), x.masked_fill_(mask.bool(), 0)
            mask = mask.to(torch.bool)
            x.masked_fill_(mask, 0)
        """
    assert [finding.line for finding in found({"op.py": code})] == [3, 4]
