"""Runs box_pool forward and backward, and compares it with slicing: python demo.py [cpu|cuda]"""

import sys

import torch
from box_pool import box_pool

device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
torch.manual_seed(0)
rows = [[0, 0, 0, 9, 7], [1, 2, 1, 6, 5], [1, 3, 2, 4, 3], [0, 4, 3, 8, 6]]
boxes = torch.tensor(rows, device=device)

for dtype in (torch.float32, torch.float64):
    features = torch.randn(2, 3, 7, 9, dtype=dtype).to(device).requires_grad_()
    weights = torch.randn(len(rows), 3, dtype=dtype).to(device)
    pooled = box_pool(features, boxes)
    sliced = torch.stack([features[n, :, y0:y1, x0:x1].mean((1, 2)) for n, x0, y0, x1, y1 in rows])
    torch.testing.assert_close(pooled, sliced)
    torch.testing.assert_close(
        *(torch.autograd.grad(y, features, weights) for y in (pooled, sliced))
    )
    print(f"box_pool agrees with slicing for {dtype} on {device}")
