"""Runs moving_sum forward and backward, and compares it with unfold: python demo.py [cpu|cuda]"""

import sys

import torch
from moving_sum import moving_sum

device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
torch.manual_seed(0)
rows = torch.randn(5, 12).to(device).requires_grad_()
weights = torch.randn(5, 9).to(device)

sums, unfolded = moving_sum(rows, 4), rows.unfold(1, 4, 1).sum(2)
torch.testing.assert_close(sums, unfolded)
torch.testing.assert_close(*(torch.autograd.grad(y, rows, weights) for y in (sums, unfolded)))
print(f"moving_sum agrees with unfold on {device}, under torch {torch.__version__}")
