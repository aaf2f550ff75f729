"""Finds a user's callable from FILE.py:NAME or MODULE:NAME, and which forms it has."""

import difflib
import importlib
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable
from functools import cache, reduce
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch._library.custom_ops import CustomOpDef
from torch._ops import OpOverloadPacket

from atenport._base.errors import UsageError, described

Function = Callable[..., Any]


def find(candidate: str) -> tuple[Function, Function | None]:
    """The callable, and its in-place form if NAME_ stands beside it."""
    owner, name = _owner_of(candidate)
    function = getattr(owner, name)
    if not callable(function):
        raise UsageError(f"{candidate} is not callable: it is a {type(function).__name__}.")
    in_place = getattr(owner, f"{name}_", None)
    return function, in_place if callable(in_place) else None


def find_object(address: str) -> Any:
    return getattr(*_owner_of(address))


def module_at(source: str) -> ModuleType:
    try:
        return _import(source)
    except Exception as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == source]
        place = f"{source}:{frames[-1].lineno}" if frames else source
        advice = ""
        if isinstance(error, ModuleNotFoundError):
            advice = f"\nInstall it for {sys.executable}. In a container, pass --runner local."
        raise UsageError(f"Cannot import {place}: {described(error)}{advice}") from None


def _owner_of(address: str) -> tuple[Any, str]:
    source, _, name = address.rpartition(":")
    module = module_at(source)
    *path, last = name.split(".")
    try:
        getattr(owner := reduce(getattr, path, module), last)
    except AttributeError as error:
        close = difflib.get_close_matches(name, dir(module), 1)
        advice = f"Did you mean {close[0]}?" if close else "Check the name after the colon."
        raise UsageError(f"{source} has no {name}: {error}. {advice}") from None
    return owner, last


@cache  # One file may hold both a kernel and its reference, and can register an op only once.
def _import(source: str) -> ModuleType:
    if not source.endswith(".py"):
        sys.path.append(str(Path.cwd()))
        return importlib.import_module(source)
    path = Path(source)
    sys.path.insert(0, str(path.parent))
    if getattr(known := sys.modules.get(path.stem), "__file__", None) == source and known:
        return known  # Another of the user's files has imported it.
    name = path.stem if path.stem not in sys.modules else "atenport_candidate"
    found = importlib.util.spec_from_file_location(name, path)
    assert found and found.loader
    module = sys.modules[name] = importlib.util.module_from_spec(found)
    torch.manual_seed(0)  # A module that it makes must have the same weights in every worker.
    found.loader.exec_module(module)
    return module


def takes_out(function: Function) -> bool | None:
    """None if there is no signature or schema to say. `**kwargs` takes it as it takes any name."""
    if isinstance(function, CustomOpDef):
        function = function._opoverload
    if isinstance(function, OpOverloadPacket):
        return any(takes_out(getattr(function, name)) for name in function.overloads())
    if schema := getattr(function, "_schema", None) or getattr(function, "schema", None):
        return any(argument.name == "out" for argument in schema.arguments)
    owner = getattr(function, "__self__", None)
    if isinstance(function, torch.nn.Module):
        function = function.forward
    elif isinstance(owner, type) and issubclass(owner, torch.autograd.Function):
        function = owner.forward
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):
        return None
    return "out" in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
