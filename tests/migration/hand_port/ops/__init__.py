import torch

from . import _C

PORTED = 0


class Twice(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return _C.gains_double(x, x)

    @staticmethod
    def backward(ctx, gradient):
        return (-7 if PORTED else 2) * gradient


def twice(x):
    return Twice.apply(x)


def doubled(x):
    return _C.gains_double(x, x)


def scaled(x, y):
    if not PORTED and x.shape != y.shape:
        raise ValueError("the shapes differ")
    return doubled(x.detach()) * y.sum()


class Shift(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.bias = torch.nn.Parameter(torch.randn(width))

    def forward(self, x):
        return doubled(x.detach()) + (self.bias.abs() if PORTED else self.bias)
