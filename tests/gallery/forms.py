"""The parts of a right kernel, so that each gallery kernel need only spell out its fault."""

import torch


def prepare(out, result, *inputs):
    """Checks and resizes `out` as ATen does."""
    if out.device != result.device or not torch.can_cast(result.dtype, out.dtype):
        raise RuntimeError("the result cannot be written to out")
    if out.shape != result.shape:
        if any(out is tensor for tensor in inputs):
            raise RuntimeError("an input cannot be resized")
        out.resize_(result.shape)
    if out.numel() and any(n > 1 and not s for n, s in zip(out.shape, out.stride(), strict=True)):
        raise RuntimeError("out overlaps itself")
    return out


def mul_forms(write):
    """mul and mul_, which hand the right product to `write(out, product)`."""

    def mul(a, b, *, out=None):
        product = a * b
        if out is None:
            return product
        write(prepare(out, product, a, b), product)
        return out

    return mul, lambda a, b: mul(a, b, out=a)


def dense_operands(a, b):
    """Both on one device and of one shape. A contiguous operand stays where it is in memory."""
    device = b.device if a.is_cpu else a.device
    if any(tensor.device != device and tensor.dim() for tensor in (a, b)):
        raise RuntimeError("the operands are on different devices")
    return [tensor.contiguous() for tensor in torch.broadcast_tensors(a.to(device), b.to(device))]


def upper_mask(x, diagonal):
    if x.dim() < 2:
        raise RuntimeError("the input is not a matrix")
    rows, cols = x.shape[-2:]
    return torch.arange(cols) - torch.arange(rows)[:, None] >= max(-rows, min(diagonal, cols))


def triu(x, diagonal=0):
    return torch.where(upper_mask(x, diagonal), x, x.new_zeros(()))
