"""`atenport.ops.nll_loss`. The op itself also returns the total weight, for its backward."""

import torch

_REDUCTIONS = {"none": 0, "mean": 1, "sum": 2}


def nll_loss(
    input: torch.Tensor,
    target: torch.Tensor,
    weight: torch.Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> torch.Tensor:
    """As `torch.nn.functional.nll_loss`, with the two flags that `reduction` replaced."""
    if size_average is not None or reduce is not None:
        averages, reduces = (flag is None or flag for flag in (size_average, reduce))
        reduction = ("mean" if averages else "sum") if reduces else "none"
    if reduction not in _REDUCTIONS:
        raise ValueError(f"reduction is one of {', '.join(_REDUCTIONS)}, not {reduction!r}")
    op = torch.ops.atenport.nll_loss.default
    loss: torch.Tensor = op(input, target, weight, _REDUCTIONS[reduction], ignore_index)[0]
    return loss
