"""An int8 mul in Triton."""

import torch
import triton
import triton.language as tl
from forms import dense_operands

BLOCK = 256


@triton.jit(do_not_specialize=["count"])
def _multiply(out, a, b, count, BLOCK: tl.constexpr, MASKS_STORE: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = index < count
    product = tl.load(a + index, mask, other=0) * tl.load(b + index, mask, other=0)
    if MASKS_STORE:
        tl.store(out + index, product, mask)
    else:
        tl.store(out + index, product)


def _mul(a, b, masks_store):
    a, b = dense_operands(a, b)
    out = a.new_empty(a.shape)
    if count := out.numel():
        with torch.cuda.device(out.device):
            _multiply[(triton.cdiv(count, BLOCK),)](out, a, b, count, BLOCK, masks_store)
    return out


def right(a, b):
    return _mul(a, b, masks_store=True)


def forgets_a_mask(a, b):
    return _mul(a, b, masks_store=False)
