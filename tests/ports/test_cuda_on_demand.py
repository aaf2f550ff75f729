"""The ops build their CUDA code only when a call needs it."""

import pytest

from support import python

pytestmark = pytest.mark.compiles


def test_a_gpu_that_cannot_be_built_for_matters_only_to_a_call_on_it():
    script = """
import atenport, pytest, torch, warnings
from msgspec.structs import replace
from atenport._ports import load, overrides
from atenport._toolchain.machine import Gpu, probe

machine = replace(probe(), gpus=(Gpu("An old card", "3.5", 1 << 30),))
load.probe = overrides.probe = lambda: machine
warnings.simplefilter("error", UserWarning)
x = torch.ones(2, 2)
assert atenport.ops.triu(x).sum() == 3
on_a_gpu = torch.DispatchKeySet(torch.DispatchKey.CUDA)
with pytest.raises(atenport.AtenportError, match="CUDA was asked for, but"):
    torch.ops.atenport_ported.triu.default.redispatch(on_a_gpu, x)
with pytest.raises(atenport.AtenportError, match="CUDA was asked for, but"):
    atenport.load(ops=["triu"], devices=["cuda"])
with atenport.enable(["triu"], min_elements=0) as ports:
    assert x.triu().sum() == 3
assert ports.ported_calls == {"triu": 1} and list(ports.skipped) == [("triu", "cuda")]
"""
    assert python("-c", script, status=0).stdout == ""


@pytest.mark.cuda
def test_the_first_call_on_a_gpu_brings_the_cuda_kernels():
    script = """
import atenport, pytest, torch
from atenport._ports.load import _has_cuda

atenport.load(ops=["triu"])
early = torch.ones(2, 2, requires_grad=True)
total = atenport.ops.triu(early).sum()
assert not any(_has_cuda.values())
x = torch.ones(2, 2, device="cuda", requires_grad=True)
(atenport.ops.triu_(x * 1).sum() + total).backward()
assert x.grad.tolist() == early.grad.tolist() == [[1, 1], [0, 1]]
with pytest.raises(RuntimeError, match="not implemented"):
    torch.ops.atenport_legacy.tril(x).sum().backward()
assert torch.ops.atenport_legacy.tril(x.detach()).sum() == 3
"""
    assert "Warning" not in python("-c", script, status=0).stdout
