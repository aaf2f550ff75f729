"""Kernels whose forward is right. Most have a fault in their backward or their fake kernel."""

import torch
from forms import triu, upper_mask


def _triu_with(backward):
    class Triu(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, diagonal):
            ctx.x, ctx.diagonal = x, diagonal
            return triu(x, diagonal)

        @staticmethod
        def backward(ctx, g):
            return backward(ctx, g), None

    return lambda x, diagonal=0: Triu.apply(x, diagonal)


right = _triu_with(lambda ctx, g: triu(g, ctx.diagonal))


def _unwritten(ctx, g):
    raise RuntimeError("to do")


backward_always_raises = _triu_with(_unwritten)


def detached(x, diagonal=0):
    return triu(x.detach(), diagonal)


def through_numpy(x, diagonal=0):
    return triu(x, diagonal) if x.resolve_neg().numpy().size >= 0 else None


def _registered(name, fake=None):
    @torch.library.custom_op(f"derivatives::{name}", mutates_args=())
    def op(x: torch.Tensor, diagonal: int = 0) -> torch.Tensor:
        return triu(x, diagonal).contiguous()

    if fake:
        op.register_fake(lambda x, diagonal=0: fake(x))
    return op


registered_bare = _registered("bare")
registered_right = _registered("right", lambda x: x.new_empty(x.shape))
fake_has_one_element = _registered("one_element", lambda x: x.new_empty(1))
fake_has_other_strides = _registered("other_strides", torch.empty_like)
fake_has_another_dtype = _registered("another_dtype", lambda x: x.new_empty(x.shape).double())

scales_by_minus_7 = _triu_with(lambda ctx, g: -7 * g)
is_a_hundredth_off = _triu_with(lambda ctx, g: 1.01 * triu(g, ctx.diagonal))
assumes_ones = _triu_with(lambda ctx, g: triu(torch.ones_like(g), ctx.diagonal))
views_the_gradient = _triu_with(lambda ctx, g: triu(g.view(-1).view(g.shape), ctx.diagonal))


def _reading_densely(ctx, g):
    if g.dim() == 2 and g.mT.is_contiguous():
        g = g.mT.view(g.shape)
    return triu(g, ctx.diagonal)


def _masking_one_row(ctx, g):
    mask = upper_mask(g, ctx.diagonal)
    return torch.where(mask[:1] if 0 in g.stride() else mask, g, 0)


def _masking_in_place(ctx, g):
    return g.triu_(ctx.diagonal) if g.is_contiguous() else triu(g, ctx.diagonal)


def _reusing_the_input(ctx, g):
    return ctx.x.detach().copy_(triu(g, ctx.diagonal)).clone()


reads_the_gradient_densely = _triu_with(_reading_densely)
trusts_the_gradients_strides = _triu_with(_masking_one_row)
changes_the_gradient = _triu_with(_masking_in_place)
changes_the_input = _triu_with(_reusing_the_input)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx, a, b):
        ctx.save_for_backward(a, b)
        return a * b

    @staticmethod
    def backward(ctx, g):
        a, b = ctx.saved_tensors
        if not ctx.needs_input_grad[0]:
            return None, None
        return (g * b).sum_to_size(a.shape), (g * a).sum_to_size(b.shape)


def needs_both_to_require_one(a, b):
    return _Product.apply(a, b)
