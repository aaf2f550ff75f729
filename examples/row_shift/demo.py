"""Runs row_shift forward and backward, and compares it with gather: python demo.py [cpu|cuda]"""

import sys

import torch
from row_shift import row_shift

device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
torch.manual_seed(0)
shifts = torch.tensor([0, 1, -2, 5, -40], dtype=torch.int32, device=device)
matrix = torch.randn(5, 12).to(device).requires_grad_()
weights = torch.randn(5, 12).to(device)

shifted = row_shift(matrix, shifts, 0.3)
columns = (torch.arange(12, device=device) - shifts[:, None]).clamp(0, 11)
gathered = 0.3 * matrix.gather(1, columns)
torch.testing.assert_close(shifted, gathered)
torch.testing.assert_close(*(torch.autograd.grad(y, matrix, weights) for y in (shifted, gathered)))
print(f"row_shift agrees with gather on {device}")
