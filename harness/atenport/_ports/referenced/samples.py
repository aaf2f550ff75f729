"""In a worker: valid calls of one of ATen's overloads, from OpInfo.

OpInfo describes torch's Python functions. Most overloads have none of their own, so the functions
of a like name are run, forward and backward, and the calls that reach the overload are caught.
"""

import difflib
import itertools
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from atenport._base.names import Device
from atenport._kernels import opinfo
from atenport._kernels.call import ExampleCall
from atenport._ports.referenced.fitting import fitted
from atenport._ports.schema import Schema

_NEAREST, _MOST_READ, _MOST_KEPT = 12, 200, 16


def samples_of(
    overload: Any, schema: Schema, device: Device, dtypes: tuple[str, ...]
) -> Iterator[ExampleCall]:
    if not dtypes:  # Reading the database takes seconds.
        return
    with opinfo.reading() as database:
        infos = sorted(database, key=lambda info: -_likeness(info, schema.function))[:_NEAREST]
        for dtype in (getattr(torch, name) for name in dtypes):
            calls: list[ExampleCall] = []
            for info in infos:
                if calls and _likeness(info, schema.function) < 1:
                    break
                found = (fitted(schema, c) for c in _calls(info, overload, schema, device, dtype))
                calls += (call for call in found if call and _is_in(call, dtypes))
            places = {n * len(calls) // _MOST_KEPT for n in range(_MOST_KEPT) if calls}
            yield from (calls[place] for place in sorted(places))


def _stem(name: str) -> str:
    words = name.rpartition(".")[2].split("_")
    return "_".join(word for word in words if word not in ("", "native", "forward", "backward"))


def _likeness(info: Any, function: str) -> float:
    names = info.name, info.aten_name, *(alias.name for alias in info.aliases)
    return max(difflib.SequenceMatcher(None, _stem(n), _stem(function)).ratio() for n in names)


def _is_in(call: ExampleCall, dtypes: tuple[str, ...]) -> bool:
    """A port need serve only the dtypes that it lists, as inputs and as a `dtype` argument."""
    leaves = tree_leaves((call.args, call.kwargs))
    named = [each for each in leaves if isinstance(each, torch.dtype)]
    held = [each.dtype for each in leaves if isinstance(each, torch.Tensor)]
    inexact = [each for each in held if each.is_floating_point or each.is_complex]
    return all(str(each).removeprefix("torch.") in dtypes for each in named + (inexact or held[:1]))


def _calls(
    info: Any, overload: Any, schema: Schema, device: Device, dtype: torch.dtype
) -> Iterator[ExampleCall]:
    if dtype not in info.supported_dtypes(device):
        return
    torch.manual_seed(0)
    is_backward = "backward" in schema.function and dtype.is_floating_point
    samples = info.sample_inputs(device, dtype, requires_grad=is_backward)
    function = info.inplace_variant if schema.form == "in-place" else None
    for sample in itertools.islice(samples, _MOST_READ):
        call = ExampleCall((sample.input, *sample.args), dict(sample.kwargs))
        catcher, own = _Catcher(overload), _copied(call)
        with suppress(Exception):  # Not every sample suits every form.
            catcher.watch(function or info.op, call, is_backward)
        # An overload that no function reaches may still take the function's arguments.
        yield from catcher.calls[:1] or [own] * (_likeness(info, schema.function) == 1)


def _copied(call: ExampleCall) -> ExampleCall:
    with torch.inference_mode(False):
        both = call.args, call.kwargs
        return ExampleCall(*tree_map_only(torch.Tensor, lambda x: x.detach().clone(), both))


class _Catcher(TorchDispatchMode):
    def __init__(self, overload: Any) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.overload, self.calls = overload, list[ExampleCall]()

    def watch(self, function: Any, call: ExampleCall, is_backward: bool) -> None:
        # In inference mode, a composite op arrives here whole.
        with torch.inference_mode(not is_backward), self:
            results = tree_leaves(function(*call.args, **call.kwargs))
            if ends := [r for r in results if is_backward and getattr(r, "requires_grad", False)]:
                torch.autograd.backward(ends, [torch.randn_like(end) for end in ends])

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is self.overload:
            self.calls.append(_copied(ExampleCall(args, kwargs)))
        elif func.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd):
            with self:
                return func._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        return func(*args, **kwargs)
