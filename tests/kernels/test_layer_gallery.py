"""From one example and no tolerance, every fault is found and named, and no right kernel blamed."""

import pytest
import torch
from kernel_support import check, layer

from support import python, write

pytestmark = pytest.mark.slow

VALUES, GRADIENT = "wrong-values", "wrong-gradient"
NARROW = "an accumulator"
EXAMPLES = {"row_maximum": "positive_examples", "scatter_rows": "scatter_examples"}


def run(reference, candidate, examples=None, **options):
    if ":" not in reference:
        examples = layer(examples or EXAMPLES.get(reference, f"{reference}_examples"))
    return check(layer(reference), layer(candidate), examples=examples, **options)


@pytest.mark.parametrize(
    ("reference", "candidate", "examples"),
    [
        ("rmsnorm", "rmsnorm_in_plain_order", None),
        ("rmsnorm", "rmsnorm_in_plain_order", "rmsnorm_in_bfloat16"),
        ("layer_norm", "LayerNorm.apply", None),
        ("softmax", "softmax_online", None),
        ("cross_entropy", "cross_entropy_by_logsumexp", None),
        ("torch:topk", "topk_of_the_last_tie", None),
        ("product", "product_in_tiles", None),
        ("scatter_rows", "scatter_rows_backwards", None),
        ("attention", "attention_by_logsumexp", None),
        ("router", "router_that_selects_first", None),
        ("rotation", "rotation_of_pairs", None),
    ],
)
def test_a_right_kernel_passes(reference, candidate, examples):
    report, row = run(reference, candidate, examples)
    assert report.passed, str(report)
    assert row.cases > 150 and row.coverage.largest > 65536 and all(row.coverage.layouts.values())
    assert row.coverage.checks["gradients"] == (candidate != "softmax_online")


def test_a_gradient_may_follow_any_choice_among_ties():
    examples = [(torch.ones(2, 300), 3)]
    report, _ = check(
        "torch:topk",
        layer("topk_of_the_last_tie"),
        examples=examples,
        where=lambda x, *_: x.shape == (2, 300),
    )
    assert not report.findings, str(report)


FAULTS = [
    ("rmsnorm", "rmsnorm_with_eps_outside", None, VALUES, "epsilon"),
    ("rmsnorm", "rmsnorm_with_eps_outside", "rmsnorm_in_bfloat16", VALUES, "epsilon"),
    ("rmsnorm", "rmsnorm_with_its_own_eps", None, VALUES, "an argument is ignored"),
    ("rmsnorm", "rmsnorm_with_a_narrow_sum", "rmsnorm_in_bfloat16", VALUES, NARROW),
    ("rmsnorm", "rmsnorm_without_its_tail", None, VALUES, "tail"),
    ("rmsnorm", "rmsnorm_without_its_weight", None, VALUES, "example's own values"),
    ("layer_norm", "LayerNormWithNoBiasGradient.apply", None, GRADIENT, "backward formula"),
    ("layer_norm", "layer_norm_in_one_pass", None, VALUES, "cancellation"),
    ("softmax", "softmax_online_from_minus_infinity", None, VALUES, "minus infinity"),
    ("softmax", "softmax_without_its_maximum", None, VALUES, "overflows"),
    ("softmax", "softmax_padded_with_zeros", None, VALUES, "tail"),
    ("cross_entropy", "cross_entropy_that_ignores_class_zero", None, VALUES, ""),
    ("cross_entropy", "cross_entropy_with_short_labels", None, VALUES, "index"),
    ("torch:topk", "topk_that_repeats_a_tie", None, VALUES, "ties"),
    ("row_maximum", "row_maximum_from_zero", None, VALUES, "negative values"),
    ("product", "product_with_a_narrow_sum", "product_in_bfloat16", VALUES, NARROW),
    ("product", "product_with_a_stale_copy", None, VALUES, "an earlier call"),
    ("dequantised", "dequantised_by_magnitude", None, VALUES, "too narrow"),
    ("product", "product_in_tf32", None, VALUES, "TF32"),
    ("scatter_rows", "scatter_rows_without_atomics", None, VALUES, "occurs twice"),
    ("scatter_rows", "scatter_rows_that_clears_first", None, VALUES, "example's own values"),
    ("attention", "attention_with_its_own_scale", None, VALUES, "size"),
    ("attention", "attention_that_is_always_causal", None, VALUES, "an argument is ignored"),
    ("doubled_without_its_tail", ..., "softmax_examples", VALUES, "unwritten output"),
    ("doubled_as_if_dense", ..., "softmax_examples", VALUES, "input layout"),
    ("doubled_with_a_race", ..., "softmax_examples", "unstable", "a race"),
]


@pytest.mark.parametrize(("reference", "candidate", "examples", "symptom", "likely"), FAULTS)
def test_a_fault_is_found_and_named(reference, candidate, examples, symptom, likely):
    report, row = run(reference, candidate, examples, findings=1)
    assert not report.passed
    assert any(f.symptom == symptom and likely in f.likely for f in row.findings), str(report)


@pytest.mark.parametrize(
    ("reference", "faulty", "symptom", "likely", "mended"),
    [
        ("rmsnorm", "rmsnorm_of_dense_rows", VALUES, "input layout", "rmsnorm_in_plain_order"),
        ("layer_norm", "LayerNormOfDenseGradients", GRADIENT, "of the incoming", "LayerNorm"),
    ],
)
def test_a_findings_script_fails_until_the_kernel_is_mended(
    reference, faulty, symptom, likely, mended, tmp_path
):
    _, row = run(reference, faulty + ".apply" * faulty[0].isupper(), findings=1)
    assert row.findings[0].symptom == symptom and likely in row.findings[0].likely
    script = row.findings[0].script
    assert "atenport" not in script.replace(layer("").rpartition("/tests/")[0], "")
    assert "AssertionError" in python(write(tmp_path / "before.py", script), status=1).stdout
    python(write(tmp_path / "after.py", script.replace(repr(faulty), repr(mended))), status=0)
