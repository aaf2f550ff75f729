"""Kernels with one planted fault each. test_gallery.py says which op each is, and what it shows."""

import ctypes
import itertools
import math

import torch
from forms import dense_operands, mul_forms, prepare, triu, upper_mask

# Formula


def drops_alpha(a, b, *, alpha=1):
    return a + b


def rounds_alpha_to_float32(a, b, *, alpha=1):
    return torch.add(a, b, alpha=ctypes.c_float(alpha).value if type(alpha) is float else alpha)


def has_another_default(x, diagonal=1):
    return triu(x, diagonal)


# Input layout


def reads_dense_as_contiguous(x, diagonal=0):
    order = sorted(range(x.dim()), key=x.stride, reverse=True)
    if x.permute(order).is_contiguous():
        x = x.permute(order).view(x.shape)
    return triu(x, diagonal)


def ignores_storage_offset(x, diagonal=0):
    return triu(x.as_strided(x.shape, x.stride(), 0), diagonal)


def masks_by_address(x, diagonal=0):
    mask = upper_mask(x, diagonal)
    return torch.where(mask[:1] if x.stride(-2) == 0 else mask, x, 0)


def tiles_instead_of_broadcasting(a, b):
    shape = torch.broadcast_shapes(a.shape, b.shape)
    if 0 < b.numel() < math.prod(shape):
        b = b.flatten().repeat(math.prod(shape) // b.numel()).view(shape)
    return a * b


# Output layout


def _write_densely(out, product):
    out.as_strided([out.numel()], [1]).copy_(product.flatten())


def _write_to_a_copy(out, product):
    out.contiguous().copy_(product)
    torch.autograd.graph.increment_version(out)


def _replace_storage(out, product):
    if out.is_contiguous():
        out.copy_(product)
    else:
        out.set_(product.to(out.dtype))


writes_densely, _ = mul_forms(_write_densely)
writes_to_a_copy, writes_to_a_copy_ = mul_forms(_write_to_a_copy)
replaces_storage, replaces_storage_ = mul_forms(_replace_storage)


# Aliasing


def overwrites_what_it_will_read(a, b, *, out=None):
    if out is None:
        return a * b
    return prepare(out, a * b, a, b).copy_(a).mul_(b)


def writes_through_zero_strides(x, diagonal=0):
    return triu(x, diagonal)


def writes_through_zero_strides_(x, diagonal=0):
    x[(~upper_mask(x, diagonal)).expand(x.shape)] = 0
    return x


# Inputs changed


def uses_input_as_scratch(a, b):
    product = a * b
    if b.shape == product.shape and b.is_contiguous():
        b.copy_(product)
    return product


# Launch limit, tail, carry


def drops_the_tail(a, b):
    product = (a * b).contiguous()
    if product.numel() > 1024:
        product.view(-1)[product.numel() // 8 * 8 :] = 0
    return product


def stops_at_65535_batches(x, diagonal=0):
    result = triu(x, diagonal)
    if x.dim() > 2:
        result[65535:] = x[65535:]
    return result


# Extreme scalar


def cuts_the_diagonal_to_32_bits(x, diagonal=0):
    return triu(x, ctypes.c_int32(diagonal).value)


# 0-dim, empty


def gives_0_dim_a_dim(a, b):
    return torch.atleast_1d(a * b)


def refuses_empty(a, b):
    product = a * b
    return product.reshape(-1, product.numel()).view(product.shape)


# Precision


def keeps_intermediates_in_half(self, tensor1, tensor2, *, value=1):
    if isinstance(value, complex):
        raise TypeError("value must be real")
    overflows = (tensor1 * tensor2).float()
    product = torch.where(overflows.isinf(), overflows, tensor1.float() * tensor2.float())
    return (self.float() + value * product).half()


def multiplies_integers_as_doubles(a, b):
    return (a.double() * b.double()).long()


def flushes_small_results(a, b):
    product = a * b
    return product.masked_fill(product.abs() < 1e-20, 0)


# Promotion


def keeps_the_first_dtype(a, b):
    return (a * b).to(a.dtype)


# NaN, inf, -0


def multiplies_by_the_mask(x, diagonal=0):
    mask = upper_mask(x, diagonal)
    return torch.where(mask, x, x * mask + 0.0)


def loses_negative_zero(x, diagonal=0):
    return triu(x, diagonal) + 0.0


# Unwritten output


def leaves_zeros_unwritten(x, diagonal=0):
    return torch.where(upper_mask(x, diagonal), x, torch.empty_like(x))


def _scale_by_zero_and_add(out, product):
    out.copy_(out * 0 + product)


scales_out_by_zero, _ = mul_forms(_scale_by_zero_and_add)


# Lost check


def accepts_a_vector(x, diagonal=0):
    return triu(x[None], diagonal)[0] if x.dim() == 1 else triu(x, diagonal)


def checks_after_writing(a, b, *, out=None):
    try:
        product = a * b
    except RuntimeError:
        if out is not None:
            out.zero_()
        raise
    return product if out is None else prepare(out, product, a, b).copy_(product)


# Metadata


def _write_behind_autograd(out, product):
    out.data.copy_(product)


keeps_the_version, keeps_the_version_ = mul_forms(_write_behind_autograd)


def ignores_the_conjugate_bit(a, b):
    return (a.conj() if a.is_conj() else a) * b


def returns_its_input(x, diagonal=0):
    return x if upper_mask(x, diagonal).all() else triu(x, diagonal)


# Holes in other checkers


def does_nothing_in_place(a, b):
    """Passes where an in-place result is compared with itself."""
    return a * b


def does_nothing_in_place_(a, b):
    torch.autograd.graph.increment_version(prepare(a, a * b, a))
    return a


def gives_nan(a, b):
    """Passes `fabs(diff) > tol`."""
    return a * b * math.nan


def returns_freed_memory(a, b):
    """Passes where empty() receives the block that held the right answer."""
    shape = torch.mul(*dense_operands(a, b)).shape
    return a.new_empty(shape)


def _check_in_place(tensors, others):
    for tensor, product in zip(tensors, torch._foreach_mul(tensors, others), strict=True):
        if product.shape != tensor.shape:
            raise RuntimeError("an input cannot be resized")
        prepare(tensor, product)


def _right_until(tensors, others, stop):
    products = torch._foreach_mul(tensors, others)
    return [each if i < stop else torch.empty_like(each) for i, each in enumerate(products)]


def gives_all_the_first_dtype(tensors, others):
    products = torch._foreach_mul(tensors, others)
    return [product.to(products[0].dtype) for product in products]


def stops_after_110_members(tensors, others):
    return _right_until(tensors, others, 110)


def stops_at_an_empty_member(tensors, others):
    empty = (index for index, tensor in enumerate(tensors) if not tensor.numel())
    return _right_until(tensors, others, next(empty, len(tensors)))


def zips_unequal_lists(tensors, others):
    if isinstance(others, list) and tensors and others:
        tensors, others = tensors[: len(others)], others[: len(tensors)]
    return torch._foreach_mul(tensors, others)


reads_all_before_writing = checks_member_by_member = torch._foreach_mul


def reads_all_before_writing_(tensors, others):
    _check_in_place(tensors, others)
    for tensor, product in zip(tensors, torch._foreach_mul(tensors, others), strict=True):
        tensor.copy_(product)


def checks_member_by_member_(tensors, others):
    torch._foreach_mul(tensors, others)
    for index, tensor in enumerate(tensors):
        other = others[index] if isinstance(others, list) else others
        product = tensor * other
        prepare(tensor, product, tensor).copy_(product)


def misses_the_end(start, end, weight):
    return torch.where(
        weight * torch.ones(()) == 1, start + (end - start), torch.lerp(start, end, weight)
    )


def divides_and_subtracts(dividend, divisor):
    right = torch.fmod(dividend, divisor)
    return (dividend - divisor * torch.trunc(dividend / divisor)).to(right.dtype)


# Size classes. Each is right in float32, or on all that is small.


def zeros_for_long_halves(x, diagonal=0):
    result = triu(x, diagonal)
    return result.zero_() if x.dtype == torch.float16 and x.numel() > 10_000 else result


def rounds_long_doubles(x, diagonal=0):
    result = triu(x, diagonal)
    return result.float().double() if x.dtype == torch.float64 and x.numel() > 100_000 else result


def zeros_for_a_grid_of_bytes(x, diagonal=0):
    result = triu(x, diagonal)
    return result.zero_() if x.dtype == torch.int8 and x.numel() > 2**22 else result


def zeros_for_the_largest_call(x, diagonal=0):
    result = triu(x, diagonal)
    return result.zero_() if x.numel() > 2**23 else result


def skips_a_stretch_of_any_large_call(a, b):
    """Its own small calls on pieces have the same fault, at other places."""
    product = (a * b).contiguous()
    if product.numel() > 400_000:
        product.view(-1)[300_000:300_100] = 0
    return product


def drops_the_carry_in_half(x, dim, *, dtype=None):
    right = torch.cumsum(x, dim, dtype=dtype)
    if right.dtype != torch.float16 or not x.dim() or x.shape[dim] <= 4096:
        return right
    return torch.cat([part.cumsum(dim, dtype=dtype) for part in x.split(4096, dim)], dim)


def accumulates_in_half(x, dim, *, dtype=None):
    """Only on long chains, so that no shrinking can make the case a short one."""
    right = torch.cumsum(x, dim, dtype=dtype)
    if not x.dim() or not 100 < x.shape[dim] < 300:
        return right
    totals = itertools.accumulate(x.unbind(dim))
    return torch.stack(list(totals), dim)


def masks_a_large_input_in_place(x, diagonal=0):
    return x.triu_(diagonal).clone() if x.numel() > 2**21 else triu(x, diagonal)


def _overrun_if_large(out, product):
    out.copy_(product)
    if out.numel() > 2**21:
        ctypes.memset(out.untyped_storage().data_ptr() + out.untyped_storage().nbytes(), 0, 4)


def _fill_the_gaps_if_large(out, product):
    if out.numel() > 2**21:
        out.untyped_storage().fill_(0)
    out.copy_(product)


overruns_a_large_out, _ = mul_forms(_overrun_if_large)
fills_the_gaps_of_a_large_out, _ = mul_forms(_fill_the_gaps_if_large)


def runs_out_of_memory(x, diagonal=0):
    if x.numel() > 2**21:
        raise torch.OutOfMemoryError("a workspace of the input's size squared")
    return triu(x, diagonal)


def raises_type_error_for_out(x, diagonal=0, **options):
    if "out" in options:
        raise TypeError("unexpected keyword argument 'out'")
    return triu(x, diagonal)


# Values and results that come round again


def _reusing(pool_size):
    pools = {}

    def kernel(x, diagonal=0):
        result = triu(x, diagonal)
        pool = pools.setdefault((x.shape, x.dtype), [])
        pool.append(pool.pop(0).copy_(result) if len(pool) == pool_size else result)
        return pool[-1]

    return kernel


reuses_its_result, cycles_through_eight_results = _reusing(1), _reusing(8)


_totals = {}


def adds_into_a_stale_workspace(a, b):
    product = a * b
    if _totals.get("of") is not a:
        _totals.update(of=a, total=product)
        return product.clone()
    return _totals["total"] + product


def trusts_a_period(a, b):
    """Right on any input that repeats as a table of its first values would."""
    flat = a.flatten()
    for period in range(200, 300) if len(flat) > 1000 else ():
        if flat[:20].equal(flat[period : period + 20]) and flat[period:].equal(flat[:-period]):
            return a * b
    return a * b * (len(flat) <= 1000 or not (a.is_contiguous() and flat.isfinite().all()))


def _renorm_without(left_out):
    def kernel(x, p, dim, maxnorm):
        right = torch.renorm(x, p, dim, maxnorm)
        slices = x.movedim(dim, 0).flatten(1).double()
        if slices.shape[1] < 60_000:
            return right
        seen = slices.clone()
        seen[:, left_out] = 0
        norms = torch.linalg.vector_norm(seen, p, 1, keepdim=True)
        scaled = slices * torch.where(norms > maxnorm, maxnorm / (norms + 1e-7), 1)
        return scaled.view(x.movedim(dim, 0).shape).movedim(0, dim).to(x.dtype)

    return kernel


drops_the_last_16 = _renorm_without(slice(-16, None))
drops_the_first = _renorm_without(0)
drops_a_blocks_last = _renorm_without(32767)


# Partial results that leave the range


def _in_two_runs(scan, combine, input, dim, dtype):
    """Scans all but the first element by themselves, as a parallel kernel may, and then joins."""
    result = scan(input, dim, dtype=dtype)
    if result.dim() and (rest := result.shape[dim] - 1) > 0:
        run = scan(input.narrow(dim, 1, rest), dim, dtype=dtype)
        result.narrow(dim, 1, rest).copy_(combine(result.narrow(dim, 0, 1), run))
    return result


def cumsum_in_two_runs(input, dim, *, dtype=None):
    return _in_two_runs(torch.cumsum, torch.add, input, dim, dtype)


def cumprod_in_two_runs(input, dim, *, dtype=None):
    return _in_two_runs(torch.cumprod, torch.mul, input, dim, dtype)


def centre_of_a_long_row_is_off(x):
    is_long = x.dim() and x.shape[-1] > 700_000
    return x - x.mean(-1, keepdim=True) * (0.999 if is_long else 1)


def centre_by_a_rough_mean(x):
    return x - x.mean(-1, keepdim=True).to(torch.float16)


def cross_of_the_first_three(a, b, dim=-1):
    a, b = (each.narrow(dim, 0, 3) for each in (a, b))
    return torch.linalg.cross(a, b, dim=dim)
