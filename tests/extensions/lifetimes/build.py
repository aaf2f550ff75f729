from torch.utils.ffi import create_extension

create_extension(
    "_ext.old", ["old.h"], ["old.c", "apart.c"], relative_to=__file__, include_dirs=["."]
).build()
