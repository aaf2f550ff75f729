import ops
import torch


def generate(device):
    torch.manual_seed(0)
    a, b = torch.randn(2, 5).unbind()
    for name in ("gains_double", "garbles_double", "gains_garbage", "loses_shape_check"):
        yield name, (a.clone(), b.clone())
    with torch.no_grad():
        yield ops.twice, (a.clone(),)
        yield ops.doubled, (a.clone(),)
    yield ops.scaled, (a.clone(), b.clone().requires_grad_())
    yield ops.Shift(5), (a.clone(),)
