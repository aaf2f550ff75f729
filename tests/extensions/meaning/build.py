from torch.utils.ffi import create_extension

create_extension("_ext.old", headers=["old.h"], sources=["old.c"], relative_to=__file__).build()
