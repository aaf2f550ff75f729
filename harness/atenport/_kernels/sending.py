"""Pickles a user's objects for a worker, with those that cloudpickle alone cannot take:
compiled modules, Triton kernels, and ops that were registered from Python."""

import importlib
import importlib.machinery
import importlib.util
import inspect
import io
import linecache
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from types import BuiltinFunctionType, ModuleType
from typing import Any

import cloudpickle
import torch
from torch._library.custom_ops import OPDEFS, CustomOpDef
from torch._ops import OpOverload, OpOverloadPacket

from atenport._base.errors import UsageError, first_line

ADVICE = "Put it in a file that defines it when imported, and pass it as 'FILE.py:NAME'."
_TRITON_KERNELS = ("JITFunction", "InterpretedFunction")


def pickled(value: object) -> bytes:
    data = io.BytesIO()
    try:
        _Pickler(data).dump(value)
    except Exception as error:
        raise UsageError(
            f"Cannot send {value!r} to a worker ({first_line(error)}). {ADVICE}"
        ) from None
    return data.getvalue()


def is_importable(module_name: str | None) -> bool:
    """By a fresh process with this one's path. Pytest and notebooks make modules that are not."""
    top = (module_name or "__main__").partition(".")[0]
    if top in ("__main__", "__mp_main__"):
        return False
    for finder in sys.meta_path:
        with suppress(ImportError, ValueError):
            if finder.find_spec(top, None):
                return True
    return False


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, obj: Any) -> Any:
        kind = type(obj)
        if isinstance(obj, CustomOpDef):
            return _reduced_custom_op(obj)
        if isinstance(obj, OpOverload | OpOverloadPacket):
            return _op, (str(obj), OPDEFS.get("::".join(str(obj).split(".")[:2])))
        if kind.__module__.startswith("triton.") and (reduced := _reduced_triton(obj)):
            return reduced
        if _is_module_of_another_class(obj):
            return importlib.import_module, (obj.__name__,)
        name = obj.__name__ if kind is ModuleType else getattr(obj, "__module__", None)
        module = sys.modules.get(name) if isinstance(name, str) else None
        if kind is ModuleType and _is_compiled(obj) and not is_importable(name):
            return _compiled_module, (name, obj.__file__)
        if isinstance(obj, BuiltinFunctionType) and name and not is_importable(name):
            return getattr, (module or _loaded_library(name), obj.__name__)
        is_defined = inspect.isfunction(obj) or inspect.isclass(obj)
        if is_defined and module and name != "__main__" and not is_importable(name):
            cloudpickle.register_pickle_by_value(module)
            try:
                return super().reducer_override(obj)
            finally:
                cloudpickle.unregister_pickle_by_value(module)
        return super().reducer_override(obj)


def _is_module_of_another_class(obj: Any) -> bool:
    """As `torch.backends` is. Cloudpickle knows only plain modules."""
    is_derived = isinstance(obj, ModuleType) and type(obj) is not ModuleType
    return is_derived and sys.modules.get(obj.__name__) is obj


def _is_compiled(module: ModuleType) -> bool:
    file = getattr(module, "__file__", None) or ""
    return file.endswith(tuple(importlib.machinery.EXTENSION_SUFFIXES))


def _loaded_library(name: object) -> ModuleType | None:
    """`cpp_extension.load` leaves its module out of sys.modules, but the process has it mapped."""
    with open("/proc/self/maps") as maps:
        files = {line.split(maxsplit=5)[-1].strip() for line in maps}
    found = (file for file in files if file.rpartition("/")[2].partition(".")[0] == name)
    return next((_compiled_module(str(name), file) for file in found), None)


def _compiled_module(name: str, file: str) -> ModuleType:
    found = importlib.util.spec_from_file_location(name, file)
    assert found and found.loader
    module = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    return module


def _global(module: str, name: str) -> Any:
    return reduce(getattr, name.split("."), importlib.import_module(module))


def _op(name: str, definition: CustomOpDef | None) -> Any:
    """Unpickling the `definition` has registered it."""
    return reduce(getattr, name.split("."), torch.ops)


def is_registered_on_import(op: CustomOpDef) -> bool:
    body = op._init_fn
    return is_importable(body.__module__) and "<locals>" not in body.__qualname__


def _reduced_custom_op(op: CustomOpDef) -> Any:
    if is_registered_on_import(op):
        return _imported_op, (op._init_fn.__module__, op._qualname)
    written = [each.name for each in op._opoverload._schema.arguments if each.is_write]
    # Its functions come after the op itself, since they may refer to it.
    kernels = {device: _innermost(kernel) for device, kernel in op._backend_fns.items()}
    state = kernels, op._abstract_fn, op._backward_fn, op._setup_context_fn
    return _declared_op, (op._qualname, op._schema, written), state, None, None, _implement


def _innermost(kernel: Callable[..., Any]) -> Any:
    """The user's function, which `register_kernel` has wrapped."""
    return inspect.getclosurevars(inspect.unwrap(kernel)).nonlocals["fn"]


def _imported_op(module: str, name: str) -> CustomOpDef:
    importlib.import_module(module)
    op: CustomOpDef = OPDEFS[name]
    return op


_declared: dict[str, CustomOpDef] = {}  # Torch holds them only weakly.


def _declared_op(name: str, schema: str, written: list[str]) -> CustomOpDef:
    if name not in _declared:
        declare = torch.library.custom_op(name, mutates_args=written, schema=schema)
        _declared[name] = declare(_unimplemented)
    return _declared[name]


def _unimplemented(*args: Any, **kwargs: Any) -> None:
    raise NotImplementedError("the op has no kernel for this device")


def _implement(op: CustomOpDef, state: Any) -> None:
    kernels, fake, backward, setup_context = state
    for device, kernel in kernels.items():
        op.register_kernel(device, kernel)
    if fake:
        op.register_fake(fake)
    if backward:
        op.register_autograd(backward, setup_context=setup_context)


def _reduced_triton(kernel: Any) -> Any:
    """Triton reads a kernel's source, which a notebook has only in memory."""
    kind, function = type(kernel).__name__, kernel
    if kind not in (*_TRITON_KERNELS, "Autotuner"):
        return None
    while not inspect.isfunction(function):
        function = function.fn
    module, name = function.__module__, function.__qualname__
    if is_importable(module) and getattr(sys.modules[module], name, None) is kernel:
        return _global, (module, name)
    if kind == "Autotuner":
        options = {key: getattr(kernel, key) for key in ("reset_to_zero", "restore_value")}
        return _autotuned, (kernel.fn, kernel.configs, kernel.keys, options)
    file, unspecialised = function.__code__.co_filename, getattr(kernel, "do_not_specialize", None)
    return _jitted, (function, file, linecache.getlines(file), unspecialised)


def _jitted(function: Any, file: str, lines: list[str], unspecialised: Any) -> Any:
    linecache.cache[file] = sum(map(len, lines)), None, lines, file
    function.__code__ = function.__code__.replace(co_filename=file)  # Pickling may drop it.
    return importlib.import_module("triton").jit(function, do_not_specialize=unspecialised)


def _autotuned(kernel: Any, configs: Any, keys: Any, options: dict[str, Any]) -> Any:
    return importlib.import_module("triton").autotune(configs, keys, **options)(kernel)
