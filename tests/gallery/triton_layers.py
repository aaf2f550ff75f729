"""Triton kernels for the references in layers.py."""

import os

import torch
import triton
import triton.language as tl


@triton.jit
def _rmsnorm(x, weight, out, length, row_stride, eps, BLOCK: tl.constexpr, WIDE: tl.constexpr):
    row = tl.program_id(0).to(tl.int64) if WIDE else tl.program_id(0)
    squares = tl.zeros([BLOCK], tl.float32)
    for start in range(0, length, BLOCK):
        places = start + tl.arange(0, BLOCK)
        part = tl.load(x + row * row_stride + places, places < length, 0).to(tl.float32)
        squares += part * part
    scale = 1 / tl.sqrt(tl.sum(squares) / length + eps)
    for start in range(0, length, BLOCK):
        places = start + tl.arange(0, BLOCK)
        part = tl.load(x + row * row_stride + places, places < length).to(tl.float32)
        part *= scale * tl.load(weight + places, places < length).to(tl.float32)
        tl.store(out + row * length + places, part, places < length)


def _launch(x, weight, eps, is_wide):
    out = torch.empty(x.shape, dtype=x.dtype, device=x.device)
    if out.numel():
        arguments = x, weight.contiguous(), out, x.shape[1], x.stride(0), eps
        _rmsnorm[(len(x),)](*arguments, BLOCK=1024, WIDE=is_wide)
    return out


def rmsnorm(x, weight, eps):
    return _launch(x if x.stride(1) == 1 else x.contiguous(), weight, eps, is_wide=True)


def rmsnorm_of_dense_rows(x, weight, eps):
    return _launch(x, weight, eps, is_wide=True)


def rmsnorm_with_short_offsets(x, weight, eps):
    return _launch(x if x.stride(1) == 1 else x.contiguous(), weight, eps, is_wide=False)


@triton.autotune([triton.Config({"BLOCK": 16 << shift}) for shift in range(8)], key=["count"])
@triton.jit
def _doubled(x, out, count, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + places, 2 * tl.load(x + places, places < count), places < count)


def doubled_and_tuned(x):
    out, count = torch.empty(x.shape, dtype=x.dtype, device=x.device), x.numel()
    if count:
        _doubled[lambda config: (triton.cdiv(count, config["BLOCK"]),)](x.contiguous(), out, count)
    if len(_doubled.cache) > 1:  # Only the example is tuned.
        os.abort()
    return out
