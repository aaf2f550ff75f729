"""The oracle's own rules: promotion as torch does it, and a bound that nothing slips through."""

import itertools

import numpy as np
import pytest
import torch

from atenport._base.dtypes import DTYPES
from atenport._engine.cases import values
from atenport._engine.cases.model import Case, Storage, View
from atenport._ports.manifest.workspace import Workspace
from atenport._ports.oracle.contract import contract_of
from atenport._ports.oracle.reference import Reference
from atenport.spec import TensorInfo, result_type

NAN, INF = float("nan"), float("inf")


def test_promotion_is_torchs():
    operands = [TensorInfo(shape, dtype) for shape in ((), (2,)) for dtype in DTYPES]

    def real(operand):
        if isinstance(operand, TensorInfo):
            return torch.ones(operand.shape, dtype=getattr(torch, operand.dtype))
        return operand

    for a, b in itertools.product(operands, [*operands, True, 2, 2.5, 2j]):
        assert f"torch.{result_type(a, b)}" == str(torch.result_type(real(a), real(b))), (a, b)


def test_bfloat16_rounds_as_torch_does():
    bits = np.random.default_rng(0).integers(0, 2**32, 100_000, dtype=np.uint32)
    singles = np.concatenate([bits, bits & 0xFFFF8000]).view(np.float32)
    expected = torch.from_numpy(singles).bfloat16().float().numpy()
    np.testing.assert_array_equal(values.cast(singles, "bfloat16"), expected)


def accepts(overload, dtype, inputs, actual, **numbers):
    op = Workspace().op(overload.partition(".")[0])
    names = op.schemas[overload].inputs
    case = Case(
        op.name,
        overload,
        "formula",
        tuple(Storage(dtype, 1, 0, values=(repr(value),)) for value in inputs),
        {name: View(index, (1, 1), (1, 1)) for index, name in enumerate(names)},
        {name: repr(value) for name, value in numbers.items()},
    )
    reference = Reference(op, case, contract_of(op, case).result)
    return reference.first_wrong(values.cast(np.array([[actual]]), dtype)) is None


@pytest.mark.parametrize(
    ("overload", "dtype", "inputs", "numbers", "right", "wrong"),
    [
        ("mul.Tensor", "float32", (3, 5), {}, [15], [NAN, INF, 15.00001, 0]),
        ("mul.Tensor", "float32", (1e-10, 1e-10), {}, [1e-20], [0]),
        ("mul.Tensor", "float32", (1e30, -1e30), {}, [-INF], [INF, NAN, -3e38]),
        ("mul.Tensor", "int64", (2**53 + 1, 1), {}, [2**53 + 1], [2**53]),
        ("mul.Tensor", "int8", (100, 3), {}, [44], [127]),
        ("add.Tensor", "float16", (-6e4, 6e4), {"alpha": 2}, [6e4], [INF]),
        ("add.Tensor", "float32", (-3e38, 3e38), {"alpha": 2}, [3e38, INF], [NAN, 0]),
        ("add.Tensor", "float32", (1e8, 5), {"alpha": 0}, [1e8], [1e8 + 8]),
        ("addcdiv", "float32", (1, 3e38, 4), {"value": 2}, [1.5e38, INF], [NAN, 1]),
        ("addcmul", "float32", (1, INF, 0), {}, [NAN], [1, INF]),
        ("triu", "float32", (-0.0,), {}, [-0.0], [0.0]),
        ("triu", "float32", (-INF,), {"diagonal": 1}, [0.0], [NAN, -0.0]),
    ],
)
def test_bound(overload, dtype, inputs, numbers, right, wrong):
    verdicts = [accepts(overload, dtype, inputs, actual, **numbers) for actual in right + wrong]
    assert verdicts == [True] * len(right) + [False] * len(wrong)
