import torch

from . import _C

LIMIT = 2


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        if x.is_cuda:
            return x * 2
        return x * _C.called(1.0) * 2

    @staticmethod
    def backward(ctx, gradient):
        if gradient.is_cuda:
            return gradient * 2
        return gradient * 2 * _C.called(1.0)


def scale(x):
    return Scale.apply(x)


def uncalled(x):
    return x * 2


def through_a_constant(x):
    return x * LIMIT


def removed(x):
    return x
