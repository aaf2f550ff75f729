"""Checks a registered op's fake kernel, which torch.compile trusts, against the real result."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch._library.custom_ops import OPDEFS, CustomOpDef
from torch._library.simple_registry import singleton as registry
from torch._ops import OpOverload, OpOverloadPacket
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._pytree import tree_map_only

from atenport._base.errors import first_line
from atenport._engine.cases.model import Case
from atenport._engine.coverage import FAKE_KERNELS
from atenport._engine.problems import NotRun, Problem
from atenport._engine.recordings.portable import flatten
from atenport._engine.workers.parties import Outcome, Parties


def faults(parties: Parties, party: str, case: Case, outcome: Outcome) -> Iterator[Problem]:
    overloads = _overloads(parties.bind(party, case, outcome.tensors).op)
    in_python = any(registry.find(op.name()).fake_impl.kernel for op in overloads if _has_fake(op))
    if not any(map(_has_fake, overloads)):
        raise NotRun("the kernel is no registered op that has one", lacks=FAKE_KERNELS)

    def fault(
        mode: AbstractContextManager[Any], convert: Callable[[Any], Any], real: Any
    ) -> Problem | None:
        tensors = {name: convert(each) for name, each in outcome.tensors.items()}
        try:
            with mode:
                faked = dict(flatten(parties.bind(party, case, tensors).call(), "result"))
        except Exception as error:
            return Problem("wrong-fake", f"it raises {type(error).__name__}: {first_line(error)}")
        results = dict(flatten(real, "result"))
        for name in results | faked:
            if difference := _difference(faked.get(name), results.get(name)):
                return Problem("wrong-fake", f"{name} has {difference}", of=name)
        return None

    # A C++ kernel sees only meta tensors anyway, and they spare a second of importing the compiler.
    on_meta = tree_map_only(torch.Tensor, _on_meta, outcome.returned)
    if in_python or fault(nullcontext(), _on_meta, on_meta):
        mode = FakeTensorMode(shape_env=ShapeEnv(), static_shapes=True)
        yield from filter(None, [fault(mode, mode.from_tensor, outcome.returned)])


def has_fake_kernel(function: Any) -> bool:
    return any(map(_has_fake, _overloads(function)))


def _on_meta(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def _overloads(op: Any) -> list[OpOverload]:
    if isinstance(op, OpOverloadPacket):
        return [getattr(op, name) for name in op.overloads()]
    op = op._opoverload if isinstance(op, CustomOpDef) else op
    return [op] if isinstance(op, OpOverload) else []


def _has_fake(op: OpOverload) -> bool:
    """A composite kernel does not count: it may well read its tensors' memory."""
    if definition := OPDEFS.get(op.name()):
        return definition._abstract_fn is not None
    is_known = torch._C._dispatch_has_kernel(op.name())
    return is_known and torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "Meta")


def _difference(fake: Any, real: Any) -> str | None:
    if not (isinstance(fake, torch.Tensor) and isinstance(real, torch.Tensor)):
        differs = isinstance(fake, torch.Tensor) or isinstance(real, torch.Tensor)
        kinds = (type(each).__name__ for each in (fake, real))
        return "a {} in place of a {}".format(*kinds) if differs else None
    # A size that depends on the data is a symbol, which any size matches.
    is_static = all(isinstance(size, int) for size in fake.shape)
    pairs = zip(fake.shape, real.shape, strict=False)
    shape = [ours if isinstance(ours, int) else theirs for ours, theirs in pairs]
    if fake.dim() != real.dim() or shape != list(real.shape):
        return f"the shape {tuple(fake.shape)}, and the real one {tuple(real.shape)}"
    if (fake.dtype, fake.device) != (real.dtype, real.device):
        return f"{fake.dtype} on {fake.device}, and the real one {real.dtype} on {real.device}"
    strides = zip(real.shape, fake.stride(), real.stride(), strict=True)
    if is_static and real.numel() and any(size > 1 and a != b for size, a, b in strides):
        return f"the strides {fake.stride()}, and the real one {real.stride()}"
    return None
