import torch

torch.ops.load_library("cmake-out/libscaling.so")
print(torch.ops.scaling.scale(torch.ones(2)).tolist())
