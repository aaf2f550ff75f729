"""Kernels with no manifest: for each reference, right ones and ones with a fault of their own."""

import math
import random

import torch
import torch.nn.functional as F

import atenport


def widened(x):
    return x.double() if x.dtype == torch.float64 else x.float()


def in_blocks(x, size):
    return x.split(size, -1) if x.shape[-1] else [x]


# Norms


def rmsnorm(x, weight, eps):
    scale = torch.rsqrt(x.float().pow(2).mean(-1, keepdim=True) + eps)
    return (x.float() * scale).to(x.dtype) * weight


def rmsnorm_examples(dtype=torch.float32):
    return [(torch.randn(8, 64, dtype=dtype), torch.ones(64, dtype=dtype), 1e-6)]


def rmsnorm_in_bfloat16():
    return rmsnorm_examples(torch.bfloat16)


def _scaled(x, weight, scale):
    return (widened(x) * scale * widened(weight)).to(x.dtype)


def rmsnorm_in_plain_order(x, weight, eps):
    squares = sum(
        block.square().sum(-1, keepdim=True) for block in in_blocks(widened(x).flip(-1), 64)
    )
    return _scaled(x, weight, 1 / torch.sqrt(squares / x.shape[-1] + eps))


def rmsnorm_with_eps_outside(x, weight, eps):
    return _scaled(x, weight, 1 / (widened(x).square().mean(-1, keepdim=True).sqrt() + eps))


def rmsnorm_with_its_own_eps(x, weight, eps):
    return rmsnorm(x, weight, 1e-6)


def rmsnorm_with_a_narrow_sum(x, weight, eps):
    total = torch.zeros((*x.shape[:-1], 1), dtype=x.dtype)
    for block in in_blocks(widened(x), 64):
        total = (total + block.square().sum(-1, keepdim=True)).to(x.dtype)
    return _scaled(x, weight, torch.rsqrt(widened(total) / x.shape[-1] + eps))


def rmsnorm_without_its_tail(x, weight, eps):
    length = x.shape[-1]
    body = widened(x)[..., : length if length < 1024 else length // 1024 * 1024]
    return _scaled(x, weight, torch.rsqrt(body.square().sum(-1, keepdim=True) / length + eps))


def rmsnorm_without_its_weight(x, weight, eps):
    return rmsnorm(x, torch.ones_like(weight), eps)


def rmsnorm_of_dense_rows(x, weight, eps):
    return rmsnorm(x.as_strided(x.shape, (x.stride(0), min(x.stride(1), 1))), weight, eps)


def rmsnorm_that_wants_round_rows(x, weight, eps):
    assert x.is_contiguous() and x.shape[-1] % 16 == 0, "rows must be dense multiples of 16"
    return rmsnorm_in_plain_order(x, weight, eps)


def layer_norm(x, weight, bias):
    return F.layer_norm(x, x.shape[-1:], weight, bias)


def layer_norm_examples():
    return [(torch.randn(4, 6, 32), torch.ones(32), torch.zeros(32))]


class LayerNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, bias):
        centred = widened(x) - widened(x).mean(-1, keepdim=True)
        scale = torch.rsqrt(centred.square().mean(-1, keepdim=True) + 1e-5)
        ctx.save_for_backward(centred * scale, scale, weight)
        return (centred * scale * weight + bias).to(x.dtype)

    @staticmethod
    def backward(ctx, given):
        normal, scale, weight = ctx.saved_tensors
        pull = widened(given) * weight
        along = normal * (pull * normal).mean(-1, keepdim=True)
        of_x = scale * (pull - pull.mean(-1, keepdim=True) - along)
        return of_x, (given * normal).sum((0, 1)), widened(given).sum((0, 1))


class LayerNormOfDenseGradients(LayerNorm):
    @staticmethod
    def backward(ctx, given):
        is_permuted = not given.is_contiguous() and given.mT.is_contiguous()
        return LayerNorm.backward(ctx, given.mT.reshape(given.shape) if is_permuted else given)


class LayerNormWithNoBiasGradient(LayerNorm):
    @staticmethod
    def backward(ctx, given):
        return *LayerNorm.backward(ctx, given)[:2], None


def layer_norm_in_one_pass(x, weight, bias):
    mean = x.mean(-1, keepdim=True)
    variance = (x.square().mean(-1, keepdim=True) - mean * mean).clamp(min=0)
    return ((x - mean) * torch.rsqrt(variance + 1e-5) * weight + bias).detach()


# Softmax


def softmax(x):
    return torch.softmax(x, -1)


def softmax_examples():
    return [(torch.randn(6, 40),)]


def fast_exp(x):
    """A power of two, a few ulps off."""
    return torch.exp2(x * math.log2(math.e)) * (1 + 4e-7 * torch.sin(x.nan_to_num(0, 0, 0)))


def _online_softmax(x, floor):
    top = torch.full((*x.shape[:-1], 1), floor, dtype=widened(x).dtype)
    total = torch.zeros_like(top)
    for block in in_blocks(widened(x).detach(), 256) if x.numel() else ():
        new_top = torch.maximum(top, block.amax(-1, keepdim=True))
        total = total * fast_exp(top - new_top) + fast_exp(block - new_top).sum(-1, keepdim=True)
        top = new_top
    return (fast_exp(widened(x).detach() - top) / total).to(x.dtype)


def softmax_online(x):
    return _online_softmax(x, -1e38)


def softmax_online_from_minus_infinity(x):
    return _online_softmax(x, -math.inf)


def softmax_without_its_maximum(x):
    return x.exp() / x.exp().sum(-1, keepdim=True)


def softmax_padded_with_zeros(x):
    return torch.softmax(F.pad(x, (0, -x.shape[-1] % 8)), -1)[..., : x.shape[-1]]


# Losses


def cross_entropy(logits, target):
    return F.cross_entropy(logits, target, reduction="none")


def cross_entropy_examples():
    return [(torch.randn(6, 50), torch.tensor([3, 17, -100, 8, 30, 3]))]


def _cross_entropy(logits, target, kept):
    picked = widened(logits).gather(1, target.clamp(min=0)[:, None])[:, 0]
    return torch.where(kept, widened(logits).logsumexp(1) - picked, 0).to(logits.dtype)


def cross_entropy_by_logsumexp(logits, target):
    return _cross_entropy(logits, target, target != -100)


def cross_entropy_that_ignores_class_zero(logits, target):
    return _cross_entropy(logits, target, target > 0)


def cross_entropy_with_short_labels(logits, target):
    return _cross_entropy(logits, target.clamp(min=0) % 256, target != -100)


# Selection


def topk_of_the_last_tie(x, k, dim=-1, largest=True, sorted=True):
    if not x.dim():
        raise ValueError("it needs a dim")
    values, places = x.flip(dim).sort(dim=dim, descending=largest, stable=True)
    return values.narrow(dim, 0, k), x.shape[dim] - 1 - places.narrow(dim, 0, k)


def topk_that_repeats_a_tie(x, k, dim=-1, largest=True, sorted=True):
    values, _ = torch.topk(x.detach(), k, dim, largest)
    rows, tops = x.movedim(dim, -1)[..., None, :], values.movedim(dim, -1)[..., None]
    return values, ((rows == tops) | (rows.isnan() & tops.isnan())).byte().argmax(-1).movedim(
        -1, dim
    )


def router(logits):
    weights, experts = logits.softmax(-1).topk(2)
    return weights / weights.sum(-1, keepdim=True), experts


def router_that_selects_first(logits):
    tops, experts = logits.topk(2)
    return tops.softmax(-1), experts


router_examples = softmax_examples


def dequantised(codes, scale):
    return codes * scale


def dequantised_examples():
    return [(torch.randint(-100, 101, (4, 16), dtype=torch.int8), torch.rand(4, 1))]


def dequantised_by_magnitude(codes, scale):
    return codes.sign() * (codes.abs() & 127) * scale


def row_maximum(x):
    return x.amax(-1)


def row_maximum_from_zero(x):
    return x.amax(-1).clamp(min=0)


def positive_examples():
    return [(torch.rand(5, 24),)]


# Matrix products


def product(a, b):
    return a @ b


def product_examples():
    return [(torch.randn(16, 16), torch.randn(16, 16))]


def product_in_bfloat16():
    return [tuple(x.bfloat16() for x in product_examples()[0])]


def _tiled_product(a, b, accumulator):
    total = torch.zeros(len(a), b.shape[1], dtype=accumulator)
    for left, right in zip(widened(a).split(32, 1), widened(b).split(32), strict=True):
        total = (total + left @ right).to(accumulator)
    return total.to(a.dtype)


def product_in_tiles(a, b):
    return _tiled_product(a, b, widened(a).dtype)


def product_with_a_narrow_sum(a, b):
    return _tiled_product(a.detach(), b.detach(), a.dtype)


def product_with_a_stale_copy(a, b):
    if not hasattr(b, "packed"):
        b.packed = b.detach().clone()
    return a.detach() @ b.packed


def product_in_tf32(a, b):
    a, b = ((x.detach().contiguous().view(torch.int32) & ~0x1FFF).view(x.dtype) for x in (a, b))
    return a @ b


# Scatter


def scatter_rows(total, index, rows):
    total.index_add_(0, index, rows)


def scatter_examples():
    return [(torch.zeros(10, 16), torch.tensor([7, 2, 5, 0]), torch.randn(4, 16))]


def scatter_rows_backwards(total, index, rows):
    return total.index_put_((index.flip(0),), rows.flip(0), accumulate=True)


def scatter_rows_without_atomics(total, index, rows):
    total[index] += rows


def scatter_rows_that_clears_first(total, index, rows):
    total.zero_().index_add_(0, index, rows)


# Attention


def attention(q, k, v, is_causal=False):
    return F.scaled_dot_product_attention(q, k, v, is_causal=is_causal)


def attention_examples():
    return [atenport.example(*(torch.randn(2, 3, 12, 16) for _ in "qkv"), is_causal=True)]


def _attention(q, k, v, is_causal, scale):
    scores = widened(q) @ widened(k).mT * scale
    if is_causal:
        later = torch.arange(k.shape[-2]) > torch.arange(q.shape[-2])[:, None]
        scores = scores.masked_fill(later, -math.inf)
    weights = (scores - scores.logsumexp(-1, keepdim=True)).exp()
    return (widened(weights.to(v.dtype)) @ widened(v)).to(v.dtype)


def attention_by_logsumexp(q, k, v, is_causal=False):
    return _attention(q, k, v, is_causal, 1 / math.sqrt(q.shape[-1]))


def attention_with_its_own_scale(q, k, v, is_causal=False):
    return _attention(q, k, v, is_causal, 0.25)


def attention_that_is_always_causal(q, k, v, is_causal=False):
    return attention_by_logsumexp(q, k, v, True)


def rotation(q, k, cos, sin):
    def turned(x):
        first, second = x.chunk(2, -1)
        return x * cos + torch.cat([-second, first], -1) * sin

    return turned(q), turned(k)


def rotation_examples():
    angles = torch.randn(5, 4).repeat(1, 2)
    return [(torch.randn(2, 5, 8), torch.randn(2, 5, 8), angles.cos(), angles.sin())]


def rotation_of_pairs(q, k, cos, sin):
    """It takes one batch size for both, and reads only the first half of each table."""
    half = q.shape[-1] // 2
    cos, sin, k = cos.detach()[:, :half], sin.detach()[:, :half], k[: len(q)]
    halves = [(x[..., :half], x[..., half:]) for x in (q, k)]
    return [torch.cat([a * cos - b * sin, b * cos + a * sin], -1) for a, b in halves]


# With no second implementation


def doubled_without_its_tail(x):
    out, count = torch.empty_like(x, memory_format=torch.contiguous_format), x.numel() // 8 * 8
    out.view(-1)[:count] = 2 * x.detach().reshape(-1)[:count]
    return out


def doubled_as_if_dense(x):
    """As a compiled kernel does, it goes through memory and not through torch."""
    out = torch.empty(x.shape)
    is_permuted = x.dim() == 2 and x.mT.is_contiguous()
    out.numpy()[...] = 2 * (x.mT if is_permuted else x).detach().reshape(x.shape).numpy(force=True)
    return out


def doubled_with_a_race(x):
    lost = torch.tensor(random.random() < 0.5 and x.numel() > 1000)
    return torch.where(lost, x, 2 * x)
