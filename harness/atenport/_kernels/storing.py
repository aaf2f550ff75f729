"""Stores a user's examples, so that workers and later replays can make the same calls."""

import hashlib
import inspect
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec
import torch

from atenport._base.errors import UsageError
from atenport._base.files import cache_folder, write_atomically
from atenport._base.names import CANDIDATE, REFERENCE
from atenport._base.pruning import prune_files
from atenport._engine.recordings import header, portable
from atenport._engine.script import variable
from atenport._kernels.call import ExampleCall
from atenport._kernels.examples import CALL, SLOT, Outline
from atenport._kernels.sending import pickled

Function = Callable[..., Any]

_MAX_BYTES = 2 << 30
_HOW = "Each example is a tuple of arguments, or atenport.example(x, dim=1)."


def as_examples(given: Any) -> list[ExampleCall]:
    if callable(given):
        given = given()
    if isinstance(given, ExampleCall):
        return [given]
    if isinstance(given, torch.Tensor | str | Mapping) or not isinstance(given, Iterable):
        raise UsageError(f"examples is a list of calls, such as [(x, weight)]. {_HOW}")
    listed = list(given)
    if not listed:
        raise UsageError(f"The list of examples is empty. {_HOW}")
    if isinstance(given, tuple) and not all(
        isinstance(each, tuple | ExampleCall) for each in listed
    ):
        raise UsageError(f"examples is a list of calls: write [(...)] for one. {_HOW}")
    return [_as_example(each, number) for number, each in enumerate(listed, 1)]


def _as_example(given: Any, number: int) -> ExampleCall:
    if isinstance(given, ExampleCall):
        return given
    if isinstance(given, tuple | list):
        return ExampleCall(tuple(given), {})
    if isinstance(given, torch.Tensor):  # `(x)`, with no comma.
        return ExampleCall((given,), {})
    raise UsageError(f"Example {number} is a {type(given).__name__}. {_HOW}")


def store_all(examples: list[ExampleCall], reference: Function, candidate: Function) -> list[str]:
    prune_files(cache_folder("examples"))
    names = []
    for number, each in enumerate(examples, 1):
        try:
            names.append(store(each, reference, candidate))
        except (portable.Unstorable, UsageError) as error:
            raise UsageError(f"Example {number} cannot be sent to a worker: {error}") from None
    return list(dict.fromkeys(names))


def store(
    call: ExampleCall, reference: Function, candidate: Function, is_sample: bool = False
) -> str:
    """Returns its name in the cache, which is a hash of it."""
    spelling = _Spelling()
    names = _parameter_names(reference, len(call.args))
    arguments = [spelling.of(value, name) for name, value in zip(names, call.args, strict=True)]
    for key, value in call.kwargs.items():
        text = spelling.of(value, key)
        arguments.append(f"{key}={text}" if variable(key) == key else f"**{{{key!r}: {text}}}")
    parties = {REFERENCE: reference, CANDIDATE: candidate}
    modules = [party for party, each in parties.items() if isinstance(each, torch.nn.Module)]
    state: dict[str, dict[str, str]] = {}
    for ours, theirs, tensor in _shared_state(reference, candidate):
        name = spelling.name_of(tensor, f"self.{ours}")
        state.setdefault(REFERENCE, {})[ours] = state.setdefault(CANDIDATE, {})[theirs] = name
    outline = Outline(arguments, spelling.numbers, state, modules, is_sample)
    on_gpu = any(tensor.is_cuda for tensor in spelling.tensors.values())
    fields: dict[str, Any] = {
        **{"format": header.FORMAT, "kind": "python", "module": "", "name": "", "folder": ""},
        **{"device": "cuda" if on_gpu else "cpu", "backward": False, "instance": None},
        "arguments": {"positional": [], "keywords": {}},
    }
    values = {CALL: msgspec.json.encode(outline).decode(), **spelling.tensors}
    data = portable.pack(fields, values, _MAX_BYTES)
    name = f"{hashlib.sha256(data).hexdigest()[:20]}.zip"
    write_atomically(cache_folder("examples") / name, data, private=True)
    return name


def _parameter_names(function: Function, count: int) -> list[str]:
    schema = getattr(function, "_schema", None)  # A registered op has one.
    names = [each.name for each in schema.arguments] if schema else []
    with suppress(TypeError, ValueError):
        called = function.forward if isinstance(function, torch.nn.Module) else function
        parameters = inspect.signature(called).parameters.values()
        names = names or [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return [*names, *(f"argument{n}" for n in range(len(names) + 1, count + 1))][:count]


class _Spelling:
    """Writes values as Python, with a slot for each tensor and each number."""

    def __init__(self) -> None:
        self.tensors: dict[str, torch.Tensor] = {}
        self.numbers: dict[str, str] = {}

    def name_of(self, tensor: torch.Tensor, name: str) -> str:
        known = next((key for key, each in self.tensors.items() if each is tensor), None)
        self.tensors[known := known or self._unused(name)] = tensor
        return known

    def _unused(self, name: str) -> str:
        taken = set(map(variable, [*self.tensors, *self.numbers]))
        while variable(name) in taken:
            name += "2"
        return name

    def of(self, value: Any, name: str) -> str:
        if isinstance(value, torch.Tensor):
            return SLOT + self.name_of(value, name) + SLOT
        if type(value) in (bool, int) or (type(value) is float and math.isfinite(value)):
            self.numbers[name := self._unused(name)] = repr(value)
            return SLOT + name + SLOT
        if value is None or type(value) in (str, bytes) or value is ...:
            return repr(value)
        if isinstance(value, torch.dtype | torch.memory_format | torch.layout):
            return str(value)
        if type(value) is float:
            return f"float('{value}')"
        if isinstance(value, torch.device):
            return f"torch.device({value.type!r})"
        if isinstance(value, dict):
            pairs = (f"{key!r}: {self.of(item, f'{name}[{key}]')}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
        if isinstance(value, list | tuple):
            items = "".join(f"{self.of(item, f'{name}[{n}]')}, " for n, item in enumerate(value))
            if hasattr(value, "_fields"):
                return f"pickle.loads({pickled(type(value))!r})({items})"
            if isinstance(value, list):
                return f"[{items.removesuffix(', ')}]"
            return f"torch.Size([{items}])" if isinstance(value, torch.Size) else f"({items})"
        try:
            return f"pickle.loads({pickled(value)!r})"
        except UsageError as error:
            raise UsageError(f"{name} is a {type(value).__name__}. {error}") from None


def _shared_state(
    reference: Function, candidate: Function
) -> Iterator[tuple[str, str, torch.Tensor]]:
    """Two modules get the reference's parameters and buffers, which then vary as arguments do.
    That takes a counterpart for each: one of the same name, or else with the same values."""
    if not (isinstance(reference, torch.nn.Module) and isinstance(candidate, torch.nn.Module)):
        return
    if _hides_a_tensor(reference) or _hides_a_tensor(candidate):
        return
    ours, theirs = (
        dict([*each.named_parameters(), *each.named_buffers()]) for each in (reference, candidate)
    )
    if {k: (v.shape, v.dtype) for k, v in ours.items()} == {
        k: (v.shape, v.dtype) for k, v in theirs.items()
    }:
        yield from ((name, name, tensor) for name, tensor in ours.items())
    elif len(ours) == len(theirs) and all(map(_are_equal, ours.values(), theirs.values())):
        yield from zip(ours, theirs, ours.values(), strict=True)


def _are_equal(a: torch.Tensor, b: torch.Tensor) -> bool:
    return (a.dtype, a.device) == (b.dtype, b.device) and torch.equal(a, b)


def _hides_a_tensor(module: torch.nn.Module) -> bool:
    """Such as a packed copy of its weights, which other weights would not renew."""
    attributes = (value for each in module.modules() for value in vars(each).values())
    return any(isinstance(value, torch.Tensor) for value in attributes)
