from torch.utils.ffi import create_extension

ffi = create_extension("faults", headers=["faults.h"], sources=["faults.c"], relative_to=__file__)

if __name__ == "__main__":
    ffi.build()
