"""Valid calls of torch's own functions, from the OpInfo database of its test suite.

That database is private to torch. Only this module touches it, in a worker of its own.
"""

import importlib
import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from typing import Any

import torch

from atenport._base.errors import AtenportError, SetupError, UsageError, described
from atenport._base.names import Device
from atenport._engine.recordings.portable import Unstorable
from atenport._engine.workers.callables import Function
from atenport._kernels.addresses import address_of
from atenport._kernels.call import ExampleCall
from atenport._kernels.messages import Pair
from atenport._kernels.storing import store

_DATABASE = "torch.testing._internal.common_methods_invocations"
_USUAL_DTYPES = (torch.float32, torch.int64, torch.complex64, torch.bool)
_OF_STORAGE = re.compile("as_strided|resize_")  # Their answers are meant to depend on layout.
_UNWRITTEN = re.compile("^(new_)?empty|_attention_forward$")  # In some of their results.
_MOST_READ, _MOST_FOR_A_KERNEL, _MOST_IN_A_SWEEP = 2000, 60, 16


@contextmanager
def reading() -> Iterator[Any]:
    try:
        yield importlib.import_module(_DATABASE).op_db
    except AtenportError:
        raise
    except Exception as error:
        raise SetupError(
            f"The OpInfo database of torch {torch.__version__} cannot be read: {described(error)}"
            "\nGive examples of your own instead."
        ) from None


def _name_of(info: Any) -> str:
    return ".".join(filter(None, [info.name, info.variant_test_name]))


def _in_torch(name: str) -> Any:
    with suppress(AttributeError):
        return reduce(getattr, name.split("."), torch)
    return None


def op_names() -> list[str]:
    with reading() as database:
        return sorted({_name_of(info) for info in database if _has_one_answer(info)})


def _has_one_answer(info: Any) -> bool:
    is_marked = getattr(info, "has_nondeterministic_output", False)  # Torch 2.11 has no such mark.
    return not (is_marked or _OF_STORAGE.match(info.name) or _UNWRITTEN.search(info.name))


def pair_for_function(
    pair: Pair, reference: Function, device: Device, dtypes: tuple[str, ...]
) -> Pair:
    with reading() as database:
        infos = [info for info in database if _describes(info, reference)]
        if not infos:
            raise UsageError(
                "The reference is no function that torch's OpInfo covers, so it needs an example: "
                "examples=[(x, weight)] in Python, or --examples FILE.py:NAME."
            )
        most = max(_MOST_FOR_A_KERNEL // len(infos), _MOST_IN_A_SWEEP)
        names = [name for i in infos for name in _samples(i, reference, device, dtypes, most)]
        in_place = _in_place_of(infos[0]) if pair.is_self_check else None
        has_out = any(info.supports_out for info in infos)
    return Pair(pair.reference, pair.candidate, tuple(dict.fromkeys(names)), in_place, has_out)


def pair_for_op(name: str, device: Device, dtypes: tuple[str, ...]) -> Pair:
    """Torch's function against itself."""
    with reading() as database:
        info = next(info for info in database if _name_of(info) == name)
        is_plain = _in_torch(info.name) is info.op
        address = f"torch:{info.name}" if is_plain else address_of(info.op)
        names = _samples(info, info.op, device, dtypes, _MOST_IN_A_SWEEP)
        in_place = _in_place_of(info) if is_plain else None
        return Pair(address, address, tuple(dict.fromkeys(names)), in_place, info.supports_out)


def _describes(info: Any, function: Function) -> bool:
    if isinstance(function, torch._ops.OpOverloadPacket | torch._ops.OpOverload):
        return str(function).split(".")[:2] == ["aten", info.aten_name]
    spellings = [info.op, info.method_variant, _in_torch(info.name)]
    return any(function is each for each in (*spellings, *(alias.op for alias in info.aliases)))


def _in_place_of(info: Any) -> str | None:
    method = getattr(torch.Tensor, f"{info.name}_", None)
    return f"torch:Tensor.{info.name}_" if method and method is info.inplace_variant else None


def _samples(
    info: Any, function: Function, device: Device, dtypes: tuple[str, ...], most: int
) -> Iterator[str]:
    supported = info.supported_dtypes(device)
    usual = [dtype for dtype in _USUAL_DTYPES if dtype in supported][:1]
    for dtype in dict.fromkeys([*usual, *(getattr(torch, name) for name in dtypes)]):
        if dtype in supported:
            torch.manual_seed(0)
            samples = list(itertools.islice(info.sample_inputs(device, dtype), _MOST_READ))
            spread = (n * len(samples) // most for n in range(most))
            for place in sorted({*spread, len(samples) - 1}) if samples else ():
                sample = samples[place]
                # Some of the unsafe samples are invalid.
                checked = {"unsafe": False} if "unsafe" in sample.kwargs else {}
                call = ExampleCall((sample.input, *sample.args), dict(sample.kwargs) | checked)
                with suppress(Unstorable, UsageError):  # Sparse tensors, mostly.
                    yield store(call, function, function, is_sample=True)
