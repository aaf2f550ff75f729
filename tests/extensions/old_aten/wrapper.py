import old_aten
import torch
from torch.nn import functional


def as_it_was(x):
    """Each result is another today, or an error."""
    old_aten.halve(x)
    positive, place = x.gt(0), x.long()
    image = x.clone().view(1, 1, 2, 2)
    return [
        torch.ones_like(x).view(-1),
        torch.full((1,), 3) / 2,
        place / 2,
        1 - positive,
        positive + x.gt(2),
        x.masked_fill(1 - positive, 9),
        functional.grid_sample(image, torch.ones(1, 1, 1, 2)),
    ]
