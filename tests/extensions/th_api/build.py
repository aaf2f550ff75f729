import torch
from torch.utils.ffi import create_extension

devices = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
for device in devices:
    create_extension(
        f"_ext.{device}",
        headers=[f"{device}.h"],
        sources=[f"{device}.c"],
        with_cuda=device == "cuda",
        relative_to=__file__,
    ).build()
