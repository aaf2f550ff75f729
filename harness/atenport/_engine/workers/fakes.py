"""Checks a registered op's fake kernel, which torch.compile trusts, against the real result."""

from collections.abc import Iterator
from typing import Any

import torch
from torch._library.custom_ops import OPDEFS, CustomOpDef
from torch._library.simple_registry import singleton as registry
from torch._ops import OpOverload, OpOverloadPacket
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from atenport._base.errors import first_line
from atenport._engine.cases.model import Case
from atenport._engine.coverage import FAKE_KERNELS
from atenport._engine.problems import NotRun, Problem
from atenport._engine.recordings.portable import flatten
from atenport._engine.workers.parties import Outcome, Parties


def faults(parties: Parties, party: str, case: Case, outcome: Outcome) -> Iterator[Problem]:
    if not _has_fake_kernel(parties.bind(party, case, outcome.tensors).op):
        raise NotRun("the kernel is no registered op that has one", lacks=FAKE_KERNELS)
    mode = FakeTensorMode(shape_env=ShapeEnv(), static_shapes=True)
    tensors = {name: mode.from_tensor(each) for name, each in outcome.tensors.items()}
    try:
        with mode:
            faked = dict(flatten(parties.bind(party, case, tensors).call(), "result"))
    except Exception as error:
        yield Problem("wrong-fake", f"it raises {type(error).__name__}: {first_line(error)}")
        return
    real = dict(flatten(outcome.returned, "result"))
    for name in real | faked:
        if difference := _difference(faked.get(name), real.get(name)):
            yield Problem("wrong-fake", f"{name} has {difference}", of=name)
            return


def _has_fake_kernel(op: Any) -> bool:
    """A composite kernel does not count: it may well read its tensors' memory."""
    if isinstance(op, OpOverloadPacket):
        return any(_has_fake_kernel(getattr(op, name)) for name in op.overloads())
    if isinstance(op, OpOverload):
        op = OPDEFS.get(op.name(), op)
    if isinstance(op, CustomOpDef):
        return op._abstract_fn is not None
    if not isinstance(op, OpOverload) or not torch._C._dispatch_has_kernel(op.name()):
        return False
    has_meta = torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "Meta")
    return has_meta or registry.find(op.name()).fake_impl.kernel is not None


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
