"""Calls of TH's and THC's BLAS keep their arguments, and go to helpers that make strided views."""

import re

from atenport._migration.scan.cpp.calls import is_plain_state
from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.helpers.files import need_helpers

_CALLEE = re.compile(r"TH(Float|Double)Blas_(\w+)|THCudaBlas_([SDH])(\w+)|THBlas_")
_ELEMENTS = {"Float": "float", "Double": "double", "S": "float", "D": "double", "H": "at::Half"}
_ROUTINES = ("gemm", "gemmStridedBatched", "gemv", "ger", "dot", "axpy", "scal", "copy", "swap")


def rewrite_blas(file: CppFile) -> None:
    for index in file.uses(file.matching(_CALLEE)):
        found = _CALLEE.fullmatch(file.words[index])
        assert found
        kind, routine, last = found[1] or found[3], found[2] or found[4], index
        if not kind:
            routine, last = file.words[index + 2], index + 3
        element, on_gpu = _ELEMENTS.get(kind, "real"), bool(found[3])
        arguments = file.tokens.arguments(last + 1)
        if not arguments or (on_gpu and not is_plain_state(file, arguments[0])):
            continue
        if routine == "gemmBatched" and kind in ("S", "D"):
            name = f"old_th::gemmBatched<{element}>"
        elif routine in _ROUTINES and (kind or file.hosts):
            name = f"old_th::{'Cuda' if on_gpu else 'Cpu'}Blas<{element}>::{routine}"
        else:
            continue
        if file.mend("blas", index):
            file.replace(index, last, name)
            need_helpers(file, name, index)
            if on_gpu:
                file.remove_item(arguments[0])
