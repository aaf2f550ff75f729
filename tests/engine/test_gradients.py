"""Backward passes and fake kernels are checked by default."""

import pytest

from support import GALLERY, check, python, write

pytestmark = pytest.mark.slow

KERNELS = GALLERY / "derivatives.py"
WRONG = "wrong-gradient"
FAULTS = [
    ("scales_by_minus_7", WRONG, "gradient: the backward formula"),
    ("is_a_hundredth_off", WRONG, "gradient: the backward formula"),
    ("assumes_ones", WRONG, "gradient: the backward formula"),
    ("needs_both_to_require_one", WRONG, "gradient: the backward formula"),
    ("reads_the_gradient_densely", WRONG, "gradient: the layout of the incoming one"),
    ("views_the_gradient", "refuses", "gradient: the layout of the incoming one"),
    ("trusts_the_gradients_strides", WRONG, "gradient: an incoming one with zero strides"),
    ("changes_the_gradient", "changes-input", "inputs changed, in backward"),
    ("changes_the_input", "changes-input", "inputs changed, in backward"),
    ("fake_has_one_element", "wrong-fake", "fake kernel"),
    ("fake_has_other_strides", "wrong-fake", "fake kernel"),
    ("fake_has_another_dtype", "wrong-fake", "fake kernel"),
]
WITH_A_SCRIPT = ("scales_by_minus_7", "changes_the_gradient", "fake_has_one_element")


@pytest.mark.parametrize(("name", "symptom", "likely"), FAULTS)
def test_fault_is_caught(name, symptom, likely, tmp_path):
    op, workspace = ("mul", GALLERY) if name.startswith("needs") else ("triu", None)
    report, row = check(op, f"{KERNELS}:{name}", ["float32"], workspace=workspace)
    assert {finding.symptom for finding in row.findings} == {symptom}, str(report)
    finding = row.findings[0]
    assert finding.likely.startswith(likely) and finding.confirmed, str(report)
    if symptom == WRONG:
        element = finding.element
        assert float(element.ratio) == pytest.approx(
            float(element.error) / float(element.bound), 0.02
        )
        assert f"error {element.error}, bound" in finding.detail
    if name in WITH_A_SCRIPT:
        assert (
            "AssertionError" in python(write(tmp_path / "it.py", finding.script), status=1).stdout
        )
        mended = finding.script.replace(name, "registered_right" if "fake" in name else "right")
        python(write(tmp_path / "mended.py", mended), status=0)


@pytest.mark.parametrize(
    ("name", "gradients", "fakes"),
    [
        ("right", True, False),
        ("detached", False, False),
        ("backward_always_raises", False, False),
        ("through_numpy", False, False),
        ("registered_bare", False, False),
        ("registered_right", False, True),
    ],
)
def test_what_a_kernel_lacks_is_not_covered_and_no_failure(name, gradients, fakes):
    report, row = check("triu", f"{KERNELS}:{name}", ["float32"])
    assert report.passed, str(report)
    assert row.coverage.checks == {"gradients": gradients, "fake kernels": fakes}
    covered, not_covered = report.coverage
    assert "gradients" in (covered if gradients else not_covered)
    assert "dtypes float32; forms functional; layouts contiguous" in covered
    assert "float64" in not_covered and "forms in-place, out" in not_covered


MANIFEST = """
    format: 1
    ops:
      softsquare: {schemas: ["softsquare(Tensor x) -> Tensor"], dtypes: [float32]}
"""
SPEC = """
    from atenport.spec import Spec

    class Softsquare(Spec):
        def reference(self, call):
            return call.x * abs(call.x)

    SPECS = {"softsquare": Softsquare()}
"""


@pytest.mark.parametrize(
    ("kernel", "passes"), [(lambda x: x * x.abs(), True), (lambda x: x * x.abs().detach(), False)]
)
def test_with_no_built_in_the_spec_gives_the_gradient(kernel, passes, tmp_path):
    write(tmp_path / "ported/own/op.yaml", MANIFEST)
    write(tmp_path / "ported/own/spec.py", SPEC)
    report, row = check("softsquare", kernel, ["float32"], workspace=tmp_path)
    assert report.passed == passes and row.coverage.checks["gradients"], str(report)
