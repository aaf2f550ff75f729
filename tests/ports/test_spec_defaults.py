"""What a spec leaves to its defaults never blames a right kernel, and still finds a wrong one."""

import pytest

from support import GALLERY, check, write

pytestmark = pytest.mark.slow

MANIFEST = """
    format: 1
    ops:
      centre: {schemas: ["centre(Tensor self) -> Tensor"], dtypes: [float32]}
    benchmarks:
      - {name: long rows, shape: [3, 750000]}
"""
SPEC = """
    import numpy as np
    from atenport.spec import Spec

    class Centre(Spec):
        def values(self, name, values):
            return np.abs(np.nan_to_num(values)).clip(0, 1000)

        def reference(self, call):
            x = call.self
            return x - (x.mean(-1, keepdims=True) if x.ndim else x)

        def builtin(self, call, out):
            return call.self - call.self.mean(-1, keepdim=True)

    SPECS = {"centre": Centre()}
"""


@pytest.mark.parametrize(
    "kernel",
    [
        "right.py:centre",
        "faulty.py:centre_of_a_long_row_is_off",
        "faulty.py:centre_by_a_rough_mean",
    ],
)
def test_a_row_that_is_reduced_is_not_cut_and_may_cancel(kernel, tmp_path):
    write(tmp_path / "ported/centre/op.yaml", MANIFEST)
    write(tmp_path / "ported/centre/spec.py", SPEC)
    report, row = check("centre", f"{GALLERY}/{kernel}", ["float32"], workspace=tmp_path)
    assert report.passed == kernel.startswith("right"), report
    assert {each.symptom for each in row.findings} <= {"wrong-values"}


SINE_MANIFEST = """
    format: 1
    ops:
      sin:
        schemas:
          - sin(Tensor self) -> Tensor
          - sin.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)
        dtypes: [float32, float64]
"""
SINE_SPEC = """
    import numpy as np
    import torch
    from atenport.spec import Spec

    class Sine(Spec):
        {setting}
        def reference(self, call):
            return np.sin(call.self)

    def without_casts(x, out=None):
        assert out is None or out.dtype == x.dtype
        return torch.sin(x, out=out)

    SPECS = dict(sin=Sine())
"""


@pytest.mark.parametrize("setting", ["", "casts_output = True"])
def test_an_out_of_another_dtype_may_be_refused_unless_the_spec_casts(setting, tmp_path):
    write(tmp_path / "ported/sin/op.yaml", SINE_MANIFEST)
    spec = write(tmp_path / "ported/sin/spec.py", SINE_SPEC.format(setting=setting))
    _, row = check("sin", f"{spec}:without_casts", ["float32", "float64"], workspace=tmp_path)
    assert any(each.symptom == "refuses" for each in row.findings) == bool(setting)
