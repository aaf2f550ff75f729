"""What a spec leaves to its defaults never blames a right kernel, and still finds a wrong one."""

import pytest
import torch

from support import check, write

pytestmark = pytest.mark.slow

MANIFEST = """
    format: 1
    ops:
      centre: {schemas: ["centre(Tensor self) -> Tensor"], dtypes: [float32]}
    benchmarks:
      - {name: long rows, shape: [3, 1500000]}
"""
SPEC = """
    import numpy as np
    import torch
    from atenport.spec import Invalid, Spec

    class Centre(Spec):
        def result(self, call):
            if not call.self.shape:
                raise Invalid("it needs a row")
            return super().result(call)

        def values(self, name, values):
            return np.nan_to_num(values).clip(-1000, 1000)

        def reference(self, call):
            return call.self - call.self.mean(-1, keepdims=True)

        def builtin(self, call, out):
            return call.self - call.self.mean(-1, keepdim=True)

    SPECS = {"centre": Centre()}
"""


def right(x):
    return x - x.sum(-1, keepdim=True) / x.shape[-1]


def forgets_the_end_of_a_long_row(x):
    return x - x[..., :1_000_000].sum(-1, keepdim=True) / x.shape[-1]


def rounds_to_half(x):
    return x - (x.sum(-1, keepdim=True) / x.shape[-1]).to(torch.bfloat16)


@pytest.mark.parametrize("kernel", [right, forgets_the_end_of_a_long_row, rounds_to_half])
def test_a_row_that_is_reduced_is_not_cut_and_may_cancel(kernel, tmp_path):
    write(tmp_path / "ported/centre/op.yaml", MANIFEST)
    write(tmp_path / "ported/centre/spec.py", SPEC)
    report, row = check("centre", f"{__file__}:{kernel.__name__}", workspace=tmp_path)
    assert report.passed == (kernel is right), report
    assert {each.symptom for each in row.findings} <= {"wrong-values"}
