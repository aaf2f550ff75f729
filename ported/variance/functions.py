"""`atenport.ops.var`. Torch's function also takes `unbiased`, which the schemas lack."""

from collections.abc import Sequence

import torch


def var(
    input: torch.Tensor,
    dim: int | Sequence[int] | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    out: torch.Tensor | None = None,
) -> torch.Tensor:
    """As `torch.var`."""
    if isinstance(dim, bool) and unbiased is None:  # var(input, unbiased)
        dim, unbiased = None, dim
    if unbiased is not None:
        if correction is not None:
            raise TypeError("var takes unbiased or correction, but not both")
        correction = int(unbiased)
    op, result = torch.ops.atenport.var, out
    if result is None:
        result = op.correction(input, dim, correction=correction, keepdim=keepdim)
    else:
        op.correction_out(input, dim, correction=correction, keepdim=keepdim, out=out)
    return result
