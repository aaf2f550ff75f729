"""Edits to the build copy, for what no header can put back. None moves a line.

They are kept apart from `atenport rewrite`, whose output is checked against this side.
"""

import difflib
import re
from collections.abc import Iterable
from pathlib import Path

_CONTEXT = r"(?:::)?(?:(?:at|torch)::)?globalContext\(\)[ \t]*\.[ \t]*"
_STATE = r"(?:lazyInitCUDA\(\)|getTHCState\(\)|thc_state\b(?:\.get\(\))?)"
_C_TYPES = {
    "Byte": "uint8_t",
    "Int": "int",
    "Long": "int64_t",
    "Float": "float",
    "Double": "double",
}
_EDITS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        # As a statement by itself, lazyInitCUDA() still works.
        (rf"((?:[=(,]|\breturn)\s*){_CONTEXT}{_STATE}", r"\1atenport_thc_state()"),
        (rf"{_CONTEXT}getCurrentCUDAStream\(\)", "atenport_current_stream()"),
        (rf"{_CONTEXT}getCurrentDeviceProperties\(\)", "atenport_device_properties()"),
        (r"\.type\(\)\.tensor\(\)", ".new_empty({0})"),
        (r"\.type\(\)\.tensor\(", ".new_empty("),
        (r"\.type\(\)\.(zeros|ones)\(", r".new_\1("),
        (r"(?:\.type\(\))?\.is_variable\(\)", ".defined()"),
        *((rf"\.toC{name}\(\)", f".item<{c_type}>()") for name, c_type in _C_TYPES.items()),
        # CUDA itself dropped these. The old warp functions acted on the lanes that were active.
        (r"\b(__shfl(?:_up|_down|_xor)?|__any|__all|__ballot)\(", r"\1_sync(__activemask(), "),
        (r"\bcudaThreadSynchronize\b", "cudaDeviceSynchronize"),
    )
]
_NOT_CODE = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""", re.S)


def code_of(text: str) -> str:
    """The text at the same length, with comments and literals blanked."""
    return _NOT_CODE.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), text)


def patch_files(files: Iterable[Path], root: Path) -> str:
    """Patches them in place, and returns the diff."""
    diff: list[str] = []
    for file in sorted(files):
        before = file.read_bytes().decode("latin-1")
        after = patched(before)
        if after != before:
            file.write_bytes(after.encode("latin-1"))
            name = file.relative_to(root)
            diff += difflib.unified_diff(
                _lines(before), _lines(after), f"a/{name}", f"b/{name}", n=1
            )
    return "".join(diff)


def patched(text: str) -> str:
    code = code_of(text)
    for pattern, replacement in _EDITS:
        for found in reversed(list(pattern.finditer(code))):
            new = found.expand(replacement)
            text = text[: found.start()] + new + text[found.end() :]
            code = code[: found.start()] + new + code[found.end() :]
    return text


def _lines(text: str) -> list[str]:
    readable = text.encode("latin-1").decode(errors="replace")
    return [f"{line}\n" for line in readable.removesuffix("\n").split("\n")]
