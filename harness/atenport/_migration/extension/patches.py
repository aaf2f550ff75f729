"""Edits to the build copy, for what no header can put back. None moves a line.

They are kept apart from `atenport rewrite`, whose output is checked against this side. Only the
old defaults of calls are spelt out by the same rule on both.
"""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from atenport._migration.scan.cpp.tokens import code_of
from atenport._migration.scan.diff import unified_diff
from atenport._migration.scan.tree import FileChange

_CONTEXT = r"(?:::)?(?:(?:at|torch)::)?globalContext\(\)[ \t]*\.[ \t]*"
_STATE = r"(?:lazyInitCUDA\(\)|getTHCState\(\)|thc_state\b(?:\.get\(\))?)"
_OTHER_TYPE = r"\b(?:(?:CPU|CUDA|toScalarType|toBackend)\([\w: ]*\)|\w*[tT]ype\w*)"
_OF_TYPE = ".copy(at::empty({0})).new_"
_C_TYPES = {
    "Byte": "uint8_t",
    "Char": "int8_t",
    "Short": "int16_t",
    "Half": "at::Half",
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
        # Any other type makes an empty tensor of its kind, which makes the one that is wanted.
        (rf"({_OTHER_TYPE})\.tensor\(\)", rf"\1{_OF_TYPE}empty({{0}})"),
        (rf"({_OTHER_TYPE})\.tensor\(", rf"\1{_OF_TYPE}empty("),
        (rf"({_OTHER_TYPE})\.(zeros|ones)\(", rf"\1{_OF_TYPE}\2("),
        (r"\b(?:at|torch)::Type(\s*&)", r"at::DeprecatedTypeProperties\1"),
        (r"(\.|\b(?:at|torch)::)(max|min)_values\(", r"\1a\2("),
        (r"\b(at::cuda::get(?:Current|Default)CUDAStream)OnDevice\b", r"\1"),
        (r"(?:\.type\(\))?\.is_variable\(\)", ".defined()"),
        *((rf"\.toC{name}\(\)", f".item<{c_type}>()") for name, c_type in _C_TYPES.items()),
        *((rf"\.to{n}Data\(\)", f".data_ptr<{c_type}>()") for n, c_type in _C_TYPES.items()),
        # CUDA has its own now, which any call then gets.
        (r"\b(double\s+)atomicAdd(\s*\(\s*double\s*\*)", r"\1atenport_own_atomicAdd\2"),
        # CUDA itself dropped these. The old warp functions acted on the lanes that were active.
        (r"\b(__shfl(?:_up|_down|_xor)?|__any|__all|__ballot)\(", r"\1_sync(__activemask(), "),
        (r"\bcudaThreadSynchronize\b", "cudaDeviceSynchronize"),
    )
]


def patch_files(files: Iterable[Path], root: Path, spelt_out: Mapping[str, FileChange]) -> str:
    """Patches them in place, and returns the diff. That shows the Python in `spelt_out` too."""
    changes = [change for name, change in spelt_out.items() if name.endswith(".py")]
    for file in sorted(files):
        before, name = file.read_bytes(), str(file.relative_to(root))
        text = (spelt_out[name].after if name in spelt_out else before).decode("latin-1")
        if (after := patched(text).encode("latin-1")) != before:
            file.write_bytes(after)
            changes.append(FileChange(name, name, before, after))
    return unified_diff(changes, context=1).decode(errors="replace")


def patched(text: str) -> str:
    code = code_of(text)
    for pattern, replacement in _EDITS:
        for found in reversed(list(pattern.finditer(code))):
            new = found.expand(replacement)
            text = text[: found.start()] + new + text[found.end() :]
            code = code[: found.start()] + new + code[found.end() :]
    return text
