"""TH code that is pasted into a workspace has the same runtime as an old extension."""

import pytest
import torch

import atenport
from support import ROOT

pytestmark = pytest.mark.compiles


@pytest.fixture(scope="module")
def legacy():
    atenport.load(ROOT / "tests/th_workspace")
    return torch.ops.atenport_legacy


def test_a_gather_runs_and_frees_its_counter_before_it_raises(legacy):
    x, index = torch.randn(4, 3).t(), torch.tensor([[3, 0], [1, 1], [2, 3]])
    assert torch.equal(legacy.pick(x, -1, index), x.gather(-1, index))
    with pytest.raises(RuntimeError, match="no element 4"):
        legacy.pick(x, 1, index + 1)
    with pytest.raises(RuntimeError, match=r"\[2\] has too few dims"):
        legacy.pick(x, 0, index[0])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_it_calls_the_runtimes_arithmetic_and_may_replace_it(legacy, dtype):
    a, b = torch.tensor([[0.25], [1]], dtype=dtype), torch.tensor([0, 5], dtype=dtype)
    assert legacy.blend(a, b).tolist() == [[torch.finfo(dtype).max], [8]]
