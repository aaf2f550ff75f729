"""The sum of each run of neighbours in each row of a matrix."""

import torch

from . import _C


class MovingSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx, rows, window):
        ctx.shape = rows.shape
        return _C.forward(rows, window=window)

    @staticmethod
    def backward(ctx, grad_sums):
        grad_rows = grad_sums.new_zeros(ctx.shape)
        _C.backward(grad_sums, grad_rows)
        return grad_rows, None


def moving_sum(rows, window=3):
    """The result has `window - 1` columns fewer than `rows`."""
    return MovingSum.apply(rows, window)
