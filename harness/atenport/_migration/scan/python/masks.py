"""Masks of uint8, which fail on today's torch. Each is cast where it is used as one."""

import ast
import re

from atenport._migration.scan.python.file import PythonFile
from atenport._migration.scan.python.values import Values, call_method, spelt_in

_MASKED = re.compile(r"masked_(?:fill|select|scatter)_?")
_BYTES = frozenset({"byte", "uint8", "ByteTensor"})


def rewrite_masks(file: PythonFile) -> None:
    if "masked_" not in file.text:
        return
    values = Values(file)
    for call in file.nodes(ast.Call):
        name = getattr(call.func, "attr", "")
        if _MASKED.fullmatch(name):
            position = int(file.full_name(call.func) == f"torch.{name}")
            masks = call.args[position:][:1] + [k.value for k in call.keywords if k.arg == "mask"]
            is_found = masks and _is_bytes(values.origin(masks[0]))
            if is_found and file.mends("uint8-mask", file.start(call), name):
                call_method(file, masks[0], ".bool()")


def _is_bytes(origin: ast.expr | None) -> bool:
    match origin:
        case ast.BinOp(left=ast.Constant(value=1), op=ast.Sub()):  # It is never bool.
            return True
    return bool(spelt_in(origin) & _BYTES)
