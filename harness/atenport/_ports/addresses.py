"""Writes a small file from which a worker, or a later replay, gets the caller's callable."""

import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

import cloudpickle
import torch
from torch._library.custom_ops import OPDEFS, CustomOpDef
from torch._ops import OpOverload, OpOverloadPacket

from atenport._base.errors import UsageError
from atenport._base.files import cache_folder, write_atomically

_ADVICE = "Put it in a file that defines it when imported, and pass it as 'FILE.py:NAME'."


def address_of(function: Callable[..., Any]) -> str:
    """The callable as FILE.py:NAME."""
    lines = [
        "import importlib, pickle, sys, torch",
        f"sys.path[:0] = {[os.path.abspath(path) for path in sys.path]!r}",
        *(f"torch.ops.load_library({path!r})" for path in sorted(torch.ops.loaded_libraries)),
    ]
    if isinstance(function, CustomOpDef):
        function = function._opoverload.overloadpacket
    is_op = isinstance(function, OpOverload | OpOverloadPacket)
    lines += _finding_op(function) if is_op else _finding_function(function)
    source = "\n".join(lines).encode()
    path = cache_folder("candidates") / f"candidate_{hashlib.sha256(source).hexdigest()[:16]}.py"
    write_atomically(path, source)
    return f"{path}:kernel"


def _finding_function(function: Callable[..., Any]) -> Iterator[str]:
    name = getattr(function, "__name__", "")
    module = sys.modules.get(getattr(function, "__module__", None) or "")
    is_global = getattr(module, name, None) is function
    if module and is_global and module.__name__ != "__main__":
        yield f"module = importlib.import_module({module.__name__!r})"
        yield f"kernel, kernel_ = module.{name}, getattr(module, '{name}_', None)"
    else:
        in_place = getattr(module, f"{name}_", None) if is_global else None
        yield f"kernel, kernel_ = {_pickled(function)}, {_pickled(in_place)}"


def _finding_op(op: Callable[..., Any]) -> Iterator[str]:
    namespace, name = str(op).split(".")[:2]
    names = [name, f"{name}_"] if isinstance(op, OpOverloadPacket) else [name]
    if namespace.startswith("atenport_") or namespace == "atenport":
        yield from _loading_port(name)
    for each in names:
        if namespace != "aten" and hasattr(getattr(torch.ops, namespace), each):
            yield from _registering(namespace, each)
    yield f"if not hasattr(torch.ops.{namespace}, {name!r}):"
    yield f"    raise LookupError({f'A worker cannot find torch.ops.{op}. {_ADVICE}'!r})"
    yield f"kernel = torch.ops.{op}"
    if isinstance(op, OpOverloadPacket):
        yield f"kernel_ = getattr(torch.ops.{namespace}, '{name}_', None)"


def _loading_port(name: str) -> Iterator[str]:
    from atenport._ports.load import _owners

    op = name if name in _owners else name.removesuffix("_")
    if op in _owners:
        yield f"import atenport\natenport.load({str(_owners[op].parents[1])!r}, [{op!r}])"


def _registering(namespace: str, name: str) -> Iterator[str]:
    """Repeats whatever made the op exist in this process."""
    if definition := OPDEFS.get(f"{namespace}::{name}"):
        body = definition._init_fn
        if body.__module__ != "__main__" and "<locals>" not in body.__qualname__:
            yield f"importlib.import_module({body.__module__!r})"
            return
        if len(definition._backend_fns) > 1:  # Only its body can be sent, not its other kernels.
            raise UsageError(f"Cannot send {definition!r} to a worker. {_ADVICE}")
        written = [a.name for a in definition._opoverload._schema.arguments if a.is_write]
        yield (
            f"torch.library.custom_op({definition._qualname!r}, {_pickled(body)}, "
            f"mutates_args={written!r}, schema={definition._schema!r})"
        )
        return
    packet = getattr(getattr(torch.ops, namespace), name)
    dumps = (torch._C._dispatch_dump(getattr(packet, each).name()) for each in packet.overloads())
    files = set(re.findall(r"registered at (.*?\.py):\d", "".join(dumps)))
    for module_name, module in list(sys.modules.items()):
        # An extension is, by custom, named as its namespace is.
        is_source = getattr(module, "__dict__", {}).get("__file__") in files
        is_own = module_name.partition(".")[0] in ("__main__", "__mp_main__", "torch", "atenport")
        if (is_source or module_name == namespace) and not is_own:
            yield f"importlib.import_module({module_name!r})"


def _pickled(value: object) -> str:
    try:
        return f"pickle.loads({cloudpickle.dumps(value)!r})"
    except Exception as error:
        raise UsageError(f"Cannot send {value!r} to a worker ({error}). {_ADVICE}") from None
