"""Run with the built extension on the path. Python's own torch gives each answer."""

import pytest
import torch
import wide


def same(found, expected):
    assert type(found) is type(expected)
    torch.testing.assert_close(found, expected)


def cell(input, weights, bias, old):
    joined = torch.cat([old, input], 1)
    gates = torch.addmm(bias, joined, weights.T).chunk(3, 1)
    state = old + torch.nn.functional.elu(gates[2]) * gates[0].sigmoid()
    slope = (1 - gates[1].sigmoid()) * gates[1].sigmoid()
    signs = (state > 0).float() + (gates[1] < 0).float()
    return [state.tanh() * slope, signs, state.sum(0, True), joined[:, 1:3], state.T @ joined]


def arithmetic(x):
    first = [(x + 2) * x - 1, -x / 2 + 3 / (x.abs() + 1), x * 0.5, x - x.flip(0), x % 3]
    clamped = [x.clamp(-1, 2), x.clamp_min(0), x**2, torch.where(x > 1, x, 0)]
    return [*first, *clamped, x.masked_fill(x == 0, 5), 4 * x, (x < 1) & (x != -1)]


def parts(x, row):
    y = torch.zeros_like(x)
    y[0], y[1, 2] = x[row], 4
    y[:, 0] = x[:, 1] * 2
    y[2] += 1
    y[1:3, 1:2] = x[0, 0]
    y[2].addmv_(x.T @ x, x[0], beta=2, alpha=0.5)
    values, order = x.sort(1, descending=True)
    sums = [x.amin(1)[None] + 8, values[order[0] % 2].sum(), (x @ x.T).max()]
    return [y, *sums, x.T.flatten(), x.double().mean(0)]


torch.manual_seed(0)
arguments = [torch.randn(shape).requires_grad_() for shape in [(2, 4), (9, 7), (9,), (2, 3)]]
same(wide.cell(*arguments), cell(*arguments))
same(*(torch.autograd.grad(f(*arguments)[0].sum(), arguments) for f in (wide.cell, cell)))
for dtype in (torch.float32, torch.float64, torch.float16, torch.int32, torch.int64):
    x = torch.arange(-3, 5).to(dtype)
    same(wide.arithmetic(x), arithmetic(x))
x = torch.randn(3, 4)
same(wide.parts(x), parts(x, -1))
same(wide.parts(row=1, x=x), parts(x, 1))
made = [torch.ones(2, 3).int(), torch.full((2,), 1.5), torch.full((2,), 2**60 + 1)]
made += [torch.zeros(3, 4).byte(), torch.tensor([1, 3, 5]), torch.arange(3.0), x * 0 + 3]
made += [torch.ones(2), torch.eye(2).double(), torch.tensor([1.5, 2.5])]
same(wide.made(x), made)

for dtype in (torch.float32, torch.bfloat16, torch.int16):
    rows, out = torch.arange(6).view(3, 2).T.to(dtype), torch.empty(2, dtype=dtype)
    assert wide.row_sums(rows, out) == 1 and out.tolist() == [6, 9]
assert "Tensor x, Tensor(a!) out" in str(torch.ops.wide_C.row_sums.default._schema)
with pytest.raises(ValueError, match=r"not a matrix: \[4\] on cpu"):
    wide.row_sums(x[0], x[0])
with pytest.raises(RuntimeError):
    wide.row_sums(x, x[0])
assert [wide.last_index(torch.arange(5).to(t)) for t in (torch.int32, torch.int64)] == [4, 4]
assert [wide.width(each) for each in (x, x.double(), x.int())] == [4, 8, -1]
same(wide.corner(x), torch.cat([torch.full((3, 1), 9.0), x[:, 1:]], 1)[1:, None, ..., ::2])

same(wide.scaled(x), (2 * x, 2.0))
same(wide.scaled(x, by=3, bias=x[0], mode="square", negate=True), (-3 * (x * x + x[0]), 3.0))
with pytest.raises(RuntimeError, match="no mode cube"):
    wide.scaled(x, mode="cube")
with pytest.raises(RuntimeError, match="x must be float"):
    wide.scaled(x.double())
same(wide.twice(x), 2 * x)
assert wide.twice(4) == 8 and wide.area((3, 5)) == 15
with pytest.raises(IndexError, match="does not fit"):
    wide.twice(2**40)
assert (wide.__doc__, wide.LIMIT, wide.tools.name()) == ("Many spellings", 12, "wide")
assert not hasattr(wide, "on_gpu")
same(torch.ops.wide_ops.halved(x), x / 2)
same(torch.ops.wide_ops.padded(x[0]), torch.cat([x[0], torch.zeros(1)]))
same(torch.ops.wide_ops.older(x), x / 2)
print("all as expected")
