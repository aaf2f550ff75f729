"""Masks of uint8, which fail on today's torch. Each is cast where it is used as one."""

import ast
import re

from atenport._migration.scan.python.file import PythonFile

_MASKED = re.compile(r"masked_(?:fill|select|scatter)_?")
_BYTES = frozenset({"byte", "uint8", "ByteTensor"})
# These give a view or a copy, of the same dtype.
_KEEPS_DTYPE = re.compile(
    r"(?:un)?squeeze_?|(?:view|expand|reshape)(?:_as)?|contiguous|clone|detach|cuda|cpu|to|t"
    r"|transpose|permute|repeat|fill_|zero_|triu_?|tril_?|Variable"
)


def rewrite_masks(file: PythonFile) -> None:
    if "masked_" not in file.text:
        return
    values: dict[tuple[ast.AST | None, str], list[ast.Assign]] = {}
    for statement in sorted(file.nodes(ast.Assign), key=lambda each: each.lineno):
        for target in statement.targets:
            values.setdefault(file.variable(target), []).append(statement)

    def is_bytes(node: ast.expr | None, line: int) -> bool:
        while node is not None:
            if isinstance(node, ast.Subscript):
                node = node.value
            elif isinstance(node, ast.Call):
                name = getattr(node.func, "attr", getattr(node.func, "id", ""))
                arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
                spelt = {name, *(getattr(each, "attr", "") for each in arguments)}
                if spelt & _BYTES or "bool" in spelt or not _KEEPS_DTYPE.fullmatch(name):
                    return bool(spelt & _BYTES)
                is_function = file.full_name(node.func).startswith("torch.")
                node = (
                    arguments[0] if is_function and arguments else getattr(node.func, "value", None)
                )
            else:
                earlier = [s for s in values.get(file.variable(node), ()) if s.lineno < line]
                node, line = (earlier[-1].value, earlier[-1].lineno) if earlier else (None, 0)
        return False

    for call in file.nodes(ast.Call):
        name = getattr(call.func, "attr", "")
        if _MASKED.fullmatch(name):
            position = int(file.full_name(call.func) == f"torch.{name}")
            masks = call.args[position:][:1] + [k.value for k in call.keywords if k.arg == "mask"]
            is_found = masks and is_bytes(masks[0], call.lineno)
            if is_found and file.mends("uint8-mask", file.start(call), name):
                file.edit(file.end(masks[0]), file.end(masks[0]), ".bool()")
