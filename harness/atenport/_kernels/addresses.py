"""Writes a small file from which a worker, or a later replay, gets the caller's callable."""

import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch._library.custom_ops import OPDEFS, CustomOpDef
from torch._ops import OpOverload, OpOverloadPacket

from atenport._base.files import cache_folder, write_atomically
from atenport._base.pruning import prune_files
from atenport._kernels.sending import ADVICE, is_importable, is_registered_on_import, pickled


def address_of(function: Callable[..., Any], preamble: Iterable[str] = ()) -> str:
    """The callable as FILE.py:NAME. The statements of the `preamble` run before it is found."""
    lines = [
        "import importlib, pickle, sys, torch",
        f"sys.path[:0] = {[os.path.abspath(path) for path in sys.path]!r}",
        *preamble,
        *(f"torch.ops.load_library({path!r})" for path in sorted(torch.ops.loaded_libraries)),
        *_tf32_settings(),
    ]
    if isinstance(function, CustomOpDef):
        function = function._opoverload.overloadpacket
    is_op = isinstance(function, OpOverload | OpOverloadPacket)
    lines += _finding_op(function) if is_op else _finding_function(function)
    source = "\n".join(lines).encode()
    path = cache_folder("candidates") / f"candidate_{hashlib.sha256(source).hexdigest()[:16]}.py"
    prune_files(path.parent)
    write_atomically(path, source)
    return f"{path}:kernel"


def name_of(function: Callable[..., Any]) -> str:
    function = getattr(function, "func", function)  # Of a partial.
    owner = getattr(function, "__self__", None)
    if isinstance(owner, type):  # An autograd function's `apply`.
        return owner.__name__
    name = getattr(function, "__name__", None) or getattr(function, "_name", None)
    return str(name or type(function).__name__).strip("<>")


def _tf32_settings() -> Iterator[str]:
    if torch.backends.cuda.matmul.fp32_precision == "tf32":
        yield "torch.backends.cuda.matmul.fp32_precision = 'tf32'"
    if torch.backends.cudnn.conv.fp32_precision != "tf32":  # type: ignore[attr-defined]
        yield "torch.backends.cudnn.allow_tf32 = False"


def _finding_function(function: Callable[..., Any]) -> Iterator[str]:
    name = getattr(function, "__name__", "")
    module = sys.modules.get(getattr(function, "__module__", None) or "")
    is_global = getattr(module, name, None) is function
    if module and is_global and is_importable(module.__name__):
        yield f"module = importlib.import_module({module.__name__!r})"
        yield f"kernel, kernel_ = module.{name}, getattr(module, '{name}_', None)"
        return
    in_place = getattr(module, f"{name}_", None) if is_global else None
    data = pickled((function, in_place)) if in_place else pickled(function)
    # It may reach an op through torch.ops, and then holds only the op's name.
    for qualified in sorted(torch._C._dispatch_get_all_op_names()):
        namespace, _, op = qualified.partition(".")[0].partition("::")
        if namespace != "aten" and namespace.encode() in data and op.encode() in data:
            yield from _registering(namespace, op)
    yield f"kernel{', kernel_' * bool(in_place)} = pickle.loads({data!r})"


def _finding_op(op: Callable[..., Any]) -> Iterator[str]:
    namespace, name = str(op).split(".")[:2]
    names = [name, f"{name}_"] if isinstance(op, OpOverloadPacket) else [name]
    for each in names:
        if namespace != "aten" and hasattr(getattr(torch.ops, namespace), each):
            yield from _registering(namespace, each)
    yield f"if not hasattr(torch.ops.{namespace}, {name!r}):"
    yield f"    raise LookupError({f'A worker cannot find torch.ops.{op}. {ADVICE}'!r})"
    yield f"kernel = torch.ops.{op}"
    if isinstance(op, OpOverloadPacket):
        yield f"kernel_ = getattr(torch.ops.{namespace}, '{name}_', None)"


def _registering(namespace: str, name: str) -> Iterator[str]:
    """Repeats whatever made the op exist in this process."""
    if definition := OPDEFS.get(f"{namespace}::{name}"):
        if is_registered_on_import(definition):
            yield f"importlib.import_module({definition._init_fn.__module__!r})"
        else:
            yield f"pickle.loads({pickled(definition)!r})"
        return
    packet = getattr(getattr(torch.ops, namespace), name)
    dumps = (torch._C._dispatch_dump(getattr(packet, each).name()) for each in packet.overloads())
    files = set(re.findall(r"registered at (.*?\.py):\d", "".join(dumps)))
    for module_name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__") or ""
        is_own = module_name.partition(".")[0] in ("torch", "atenport")
        # An extension is, by custom, named as its namespace is.
        is_source = file in files or module_name == namespace or _is_extension_of(namespace, file)
        if is_source and not is_own and is_importable(module_name):
            yield f"importlib.import_module({module_name!r})"


def _is_extension_of(namespace: str, file: str) -> bool:
    return file.endswith(".so") and namespace in Path(file).parts[-2:-1]
