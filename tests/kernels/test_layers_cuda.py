"""Any kernel, on a GPU."""

import os

import pytest
import torch
from kernel_support import check, layer

from support import GALLERY

pytestmark = pytest.mark.cuda


def of_triton(name, **options):
    pytest.importorskip("triton")
    kernel = f"{GALLERY}/triton_layers.py:{name}"
    examples = layer("rmsnorm_examples")
    return check(layer("rmsnorm"), kernel, examples=examples, device="cuda", **options)


def test_a_right_triton_kernel_passes_on_any_stream():
    report, row = of_triton("rmsnorm", dtypes="bfloat16")
    assert report.passed and row.kinds["streams"].passed, str(report)


@pytest.mark.parametrize(
    ("name", "trait"),
    [("rmsnorm_of_dense_rows", "strided-input"), ("rmsnorm_with_short_offsets", "wide-offsets")],
)
def test_a_faulty_triton_kernel_fails(name, trait):
    report, row = of_triton(name, findings=1)
    assert any(trait in finding.traits for finding in row.findings), str(report)


def test_indices_are_proven_before_a_gpu_gets_them():
    both = layer("cross_entropy"), layer("cross_entropy_by_logsumexp")
    report, row = check(*both, examples=layer("cross_entropy_examples"), device="cuda")
    assert report.passed and row.kinds["indices"].passed, str(report)


def test_tf32_is_named():
    def in_tf32(a, b):
        torch.backends.cuda.matmul.fp32_precision = "tf32"
        try:
            return a @ b
        finally:
            torch.backends.cuda.matmul.fp32_precision = "ieee"

    examples = [tuple(torch.randn(2, 128, 128, device="cuda"))]
    _, row = check(torch.mm, in_tf32, examples=examples, device=None)
    assert row.device == "cuda" and "TF32" in row.findings[0].likely


def test_a_convolution_may_use_tf32_unless_torch_forbids_it(monkeypatch):
    def truncating(x, weight):
        x, weight = ((each.view(torch.int32) & -8192).view(torch.float32) for each in (x, weight))
        return torch.conv1d(x.double(), weight.double()).float()

    examples = [(torch.randn(2, 3, 8), torch.randn(4, 3, 2))]
    options = {"examples": examples, "device": "cuda", "time_limit": 0}
    report, _ = check(torch.conv1d, truncating, **options)
    assert report.passed and "TF32 explains" in str(report)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    assert "TF32" in check(torch.conv1d, truncating, **options)[1].findings[0].likely


def test_an_autotuned_kernel_is_not_tuned_at_every_size():
    pytest.importorskip("triton")
    kernel = f"{GALLERY}/triton_layers.py:doubled_and_tuned"
    report, row = check(lambda x: 2 * x, kernel, examples=[torch.randn(8, 64)], device="cuda")
    assert report.passed and row.kinds["tails"].passed > 5, str(report)
    assert row.kinds["tuned"].passed == 1


def test_a_device_side_assert_of_the_reference_is_a_refusal():
    def checked(x):
        torch._assert_async((x >= 0).all())
        return x.sqrt()

    examples = [torch.rand(8, 16, device="cuda")]
    report, row = check(checked, examples=examples, device=None, time_limit=3)
    assert report.passed and row.kinds["magnitudes"].passed, str(report)


def test_an_index_into_an_empty_dim_costs_one_worker_for_all_dtypes(tmp_path):
    log = tmp_path / "empty"

    def scattered(x, index, terms):
        if not x.shape[1] and index.numel():
            log.open("a").write(f"{os.getpid()}\n")
        return x.scatter_add(1, index, terms)

    examples = [(torch.randn(5, 40), torch.randint(40, (5, 33)), torch.randn(5, 33))]
    check(scattered, examples=examples, device="cuda", time_limit=60)
    assert len(set(log.read_text().split())) == 1


def test_an_out_is_on_the_device_of_the_result():
    def on_the_host(x, out=None):
        return torch.abs(x.cpu(), out=out)

    options = {"examples": [torch.randn(4, 8)], "where": lambda x: x.numel() < 99}
    report, row = check(on_the_host, device="cuda", **options)
    assert report.passed and row.kinds["forms"].passed, str(report)
