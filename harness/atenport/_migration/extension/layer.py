"""What an old extension includes and links: the TH runtime, and legacy/compat on top of it."""

import re
from pathlib import Path

from atenport._base.files import BUNDLED
from atenport._migration.scan.rules import RULES
from atenport._toolchain.units import Unit

_LEGACY = BUNDLED / "legacy"
_COMPAT = _LEGACY / "compat"
_RUNTIME_INCLUDES = (_LEGACY, _LEGACY / "TH", _LEGACY / "THC")
_COMPAT_INCLUDES = tuple(_COMPAT / "include" / folder for folder in ("", "TH", "THC", "THNN"))
# Old code includes these parts of TH and THC by name. Here each stands for a larger header.
_ALIASES = {
    "TH/TH.h": "THAllocator.h THGeneral.h THStorage.h THStorageFunctions.h THTensor.h THRandom.h",
    "THC/THC.h": "THCAllocator.h THCCachingAllocator.h THCGeneral.h THCStorage.h THCStream.h "
    "THCTensor.h THCTensorCopy.h THCHalf.h THCTensorRandom.h",
    "THC/THCDeviceTensor.cuh": "THCDeviceTensorUtils.cuh",
}
_TH_INCLUDE = re.compile(r'#\s*include\s*[<"](?:\w+/)?THC?(?:|Atomics|Tensor|General)\.(?:h|cuh)')
_TH_NAME = re.compile(r"\b(THError|THArgCheck|THAssert|THCudaCheck|THCState)\b")
_TYPE_FIRST = re.compile(
    r"\b(?:empty|zeros|ones|full|randn?|a?range|linspace|eye|randperm)\s*\(\s*"
    r"(?:[^,;]*\.type\(\)|(?:\w+::)?(?:CPU|CUDA)\(|\w+\s*,\s*\{|\w*[tT]ype\w*\s*,)"
)
_LOG_CHECK = re.compile(r"\bD?CHECK_(?:EQ|NE|LT|LE|GT|GE|NOTNULL)\b")
_OWN_LOG_CHECK = re.compile(r"define\s+CHECK_(?:EQ|NE|LT|LE|GT|GE)\b|glog/")
_RENAMED = re.compile(r"\b(?:CPUGenerator|get_max_threads|(?:prod|sum)_intlist)\b")
_INCLUDES_ATEN = re.compile(r'#\s*include\s*[<"](?:torch|ATen)/')


def include_folders(scratch: Path) -> tuple[Path, ...]:
    for header, aliases in _ALIASES.items():
        folder = scratch / Path(header).parent
        folder.mkdir(parents=True, exist_ok=True)
        for alias in aliases.split():
            (folder / alias).write_text(f"#include <{header}>\n")
    for old, new in RULES["moved-header"].calls.items():
        (scratch / old).parent.mkdir(parents=True, exist_ok=True)
        (scratch / old).write_text(f"#include <{new}>\n")
    return (*_COMPAT_INCLUDES, scratch, scratch / "TH", scratch / "THC", *_RUNTIME_INCLUDES)


def forced_headers(text: str, code: str, with_cuda: bool) -> list[Path]:
    """What must come before a C++ or CUDA source. `text` is it with its own headers, and `code` is
    that with no comments or literals."""
    names = ["atenport/prelude.h"]
    # torch's headers used to include TH's, so some code never did. Newer code may define the names.
    used = {
        n for n in _TH_NAME.findall(code) if not re.search(rf"(define|void|struct)\s+{n}\b", code)
    }
    if used and not _TH_INCLUDE.search(text):
        names.append("THC/THC.h" if with_cuda else "TH/TH.h")
    if _INCLUDES_ATEN.search(text):
        wanted = {
            "type_first_factories": _TYPE_FIRST.search(code),
            "log_checks": _LOG_CHECK.search(code) and not _OWN_LOG_CHECK.search(text),
            "renamed": _RENAMED.search(code),
        }
        names += [f"atenport/{name}.h" for name, is_used in wanted.items() if is_used]
    return [_COMPAT / "include" / name for name in names]


def casts_aten_to_th(code: str) -> bool:
    """A THTensor was an at::TensorImpl for some years. Here it is not, and a cast would compile."""
    return bool(re.search(r"\bTH\w*Tensor\s*\*\s*[)>][^;]*\bunsafeGet(TensorImpl|TH)\b", code))


def runtime_units(is_ffi: bool, with_cuda: bool) -> list[Unit]:
    """Each library has a private copy, made of the same objects as a workspace's."""
    patterns = ["TH/*.c", "THC/*.c", "THC/*.cu", "binding/THBlas.cpp", "binding/*_cuda.cpp"]
    # Only there does a TH tensor come from Python.
    patterns += ["binding/THBridge.cpp"] if is_ffi else []
    shared = sorted(path for pattern in patterns for path in _LEGACY.glob(pattern))
    own = ["errors", "state_cuda", *(["ffi_call", "more_th"] if is_ffi else [])]
    units = [Unit(path, _RUNTIME_INCLUDES) for path in shared]
    units += [
        Unit(_COMPAT / f"runtime/{name}.cpp", (*_RUNTIME_INCLUDES, _COMPAT / "include"))
        for name in own
    ]
    return [unit for unit in units if with_cuda or not unit.needs_cuda]
