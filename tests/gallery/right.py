"""Right kernels, which round differently from ATen's and from each other."""

import torch
from forms import mul_forms, triu  # noqa: F401

mul, mul_ = mul_forms(torch.Tensor.copy_)


def _computed_in(dtype, formula):
    def kernel(self, tensor1, tensor2, *, value=1):
        if isinstance(value, complex):
            raise TypeError("value must be real")
        operands = (self, tensor1, tensor2, torch.tensor(value, dtype=torch.float64))
        return formula(*(tensor.to(dtype) for tensor in operands)).to(self.dtype)

    return kernel


def _fused(x, a, b, v):
    """The last product is exact in float64, as it is inside a fused multiply-add."""
    return x.double() + (v * a).double() * b.double()


def _by_reciprocal(x, a, b, v):
    # The reciprocal of a very large or very small number is out of range.
    is_safe = (b.abs() > 1e-30) & (b.abs() < 1e30)
    return x + v * torch.where(is_safe, a * b.reciprocal(), a / b)


addcmul_in_other_order = _computed_in(torch.float32, lambda x, a, b, v: a * b * v + x)
addcmul_fused = _computed_in(torch.float32, _fused)
addcmul_in_float64 = _computed_in(torch.float64, lambda x, a, b, v: x + v * a * b)
addcdiv_by_reciprocal = _computed_in(torch.float32, _by_reciprocal)


def centre(x):
    return x - x.flip(-1).mean(-1, keepdim=True)
