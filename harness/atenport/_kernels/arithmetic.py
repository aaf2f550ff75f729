"""Runs a reference one ATen operation at a time: to watch it, to widen it, or to disturb it.

Disturbing it shows how far rounding can move each result. Before every operation that rounds, each
floating operand is moved at random by a few ulps, and every selection breaks its ties anew. So
terms that cancel, and thresholds on computed values, get the room that they need. Copies, and
comparisons of the inputs themselves, get none.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from torch._decomp import decomposition_table
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode

from atenport._engine.workers.memory import GUARD_BYTES
from atenport._engine.workers.tensors import bytes_of, same_bits
from atenport._kernels import operations

Arguments = dict[str, Any]

_WIDER = {torch.float32: torch.float64, torch.complex64: torch.complex128}
_DRAWS = (1 << 18) + 3


@cache
def _draws(device: torch.device) -> torch.Tensor:
    random = torch.Generator().manual_seed(0)
    return (torch.rand(2 * _DRAWS, generator=random, dtype=torch.float64) * 2 - 1).to(device)


def is_inexact(value: Any) -> bool:
    """Float8 is left out, as torch cannot compute with it."""
    is_dense = isinstance(value, torch.Tensor) and value.layout == torch.strided
    return is_dense and (value.is_floating_point() or value.is_complex()) and value.itemsize > 1


def widest(tensor: torch.Tensor) -> torch.dtype:
    return torch.complex128 if tensor.is_complex() else torch.float64


class Noise:
    def __init__(
        self, seed: int, amount: float, inner_amount: float, product_amount: float
    ) -> None:
        """Each is relative. The others are for a fused operation's steps, and matrix factors."""
        self.amount, self.inner_amount = amount, inner_amount
        self.product_amount = max(amount, product_amount)
        self.random = torch.Generator().manual_seed(seed)

    def moved(
        self, tensor: torch.Tensor, amount: float = 0, from_zero: bool = False
    ) -> torch.Tensor:
        if not is_inexact(tensor):
            return tensor
        count = tensor.numel()
        start = int(torch.randint(_DRAWS, (), generator=self.random))
        draws = _draws(tensor.device)[start : start + _DRAWS]
        draws = (draws.repeat(-(-count // _DRAWS)) if count > _DRAWS else draws)[:count]
        draws = draws.view(tensor.shape)
        moved = draws.mul(amount or self.amount).add_(1) * tensor
        if from_zero:
            moved = torch.where(
                tensor == 0, draws * max(8 * torch.finfo(tensor.dtype).tiny, 1e-30), moved
            )
        if tensor.is_contiguous():
            return moved.to(tensor.dtype)
        return torch.empty_like(tensor).copy_(moved)  # Autograd may count on a result's strides.


def _softmax(x: torch.Tensor, dim: int, *_: Any, **__: Any) -> torch.Tensor:
    """The roughest of its usual formulas, which attention kernels use to save memory."""
    return (x - x.logsumexp(dim, keepdim=True)).exp().nan_to_num(0)


_FORMULAS = {"_softmax": _softmax, "_safe_softmax": _softmax}


class Selection(NamedTuple):
    """An operation that picked places along a dim by the values there, as `topk` does."""

    keys: torch.Tensor
    dim: int
    indices: torch.Tensor
    is_ordered: bool


@dataclass
class Footprint:
    """What a run of the reference was seen to do."""

    largest: int = 0  # The most elements in one of its tensors.
    rounds: bool = False
    draws: bool = False  # Random numbers, perhaps from a generator of its own.
    is_pointwise: bool = True
    multiplies_matrices: bool = False
    convolves: bool = False
    is_opaque: bool = False  # Some of it is code that may trust its arguments blindly.
    leaves_torch: bool = False  # Some of it may be NumPy, or Python's own arithmetic.
    undefined: str = ""  # Why torch does not promise any one answer.
    selections: list[Selection] = field(default_factory=list)
    split_sizes: dict[int, int] = field(default_factory=dict)  # Into so many equal parts.


class Arithmetic(TorchDispatchMode):
    def __init__(
        self, wide_on: torch.device | None = None, noise: Noise | None = None, pries: bool = False
    ) -> None:
        """With `wide_on` it computes there in float64. If it `pries`, it looks for opaque code."""
        super().__init__()  # type: ignore[no-untyped-call]
        self.wide_on, self.noise, self.pries, self.trace = wide_on, noise, pries, Footprint()
        self._blanks: list[tuple[torch.Tensor, torch.Tensor]] = []
        self._written: set[int] = set()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Or else its first use imports the compiler, which takes seconds.

    def watch(self, tensor: torch.Tensor) -> None:
        """Only opaque code can change it with no operation to show for it."""
        if self.pries and tensor.layout == torch.strided:
            self._blanks.append((tensor, bytes_of(tensor).clone()))

    def look_for_unseen_writes(self) -> None:
        self.trace.is_opaque |= any(
            not same_bits(bytes_of(tensor), before)
            for tensor, before in self._blanks
            if tensor.untyped_storage()._cdata not in self._written
        )

    def __torch_dispatch__(
        self, op: OpOverload, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kind, trace = operations.kind_of(op), self.trace
        trace.leaves_torch |= kind.leaves_torch and (kind.name != "lift_fresh" or args[0].dim() > 0)
        if kind.is_view:
            if self.pries and kind.name in ("split", "slice"):
                trace.split_sizes |= operations.even_split(kind.name, *args)
            return op(*args, **(kwargs or {}))
        given = dict(zip(kind.parameters, args, strict=False)) | (kwargs or {})
        if given.get("unsafe"):  # It would let an invalid call through.
            given["unsafe"] = False
        if self.wide_on:
            given = self._widened(kind, given, self.wide_on)
        function: Callable[..., Any] = op
        if noise := self.noise:
            if not kind.is_exact:
                amount = noise.product_amount if kind.is_product else noise.amount
                given = _each_operand(kind, given, partial(noise.moved, amount=amount))
            if kind.is_fused and (
                formula := _FORMULAS.get(kind.name) or decomposition_table.get(op)
            ):
                function = partial(self._step_by_step, formula, noise)

        def call(**changes: Any) -> Any:
            values = given | changes
            positional = [values.pop(name) for name in kind.parameters[: len(args)]]
            return function(*positional, **values)

        result = self._selected(kind, given, call) if kind.selects else call()
        self._note(kind, given, result)
        return result

    def _step_by_step(
        self, formula: Callable[..., Any], noise: Noise, *args: Any, **kwargs: Any
    ) -> Any:
        """The steps of one operation are never rounded to a half type."""
        outer, noise.amount = noise.amount, noise.inner_amount
        try:
            with self:
                return formula(*args, **kwargs)
        finally:
            noise.amount = outer

    def _widened(
        self, kind: operations.Operation, given: Arguments, device: torch.device
    ) -> Arguments:
        """A cast to float32 is taken for a wish to be accurate. A cast to a half type is meant."""
        targets = [
            x for name in kind.written for x in _tensors_in(given.get(name)) if is_inexact(x)
        ]
        if any(target.dtype != widest(target) for target in targets):
            dtype = targets[0].dtype
            return _each_operand(
                kind, given, lambda x: x.to(dtype) if x.dtype == torch.float64 else x
            )
        given = _each_operand(
            kind, given, lambda x: x.to(device, widest(x) if is_inexact(x) else None)
        )
        for name, value in given.items():
            if isinstance(value, torch.dtype):
                given[name] = _WIDER.get(value, value)
            elif isinstance(value, torch.device):
                given[name] = device
        return given | {"half_to_float": False} if "half_to_float" in given else given

    def _selected(
        self, kind: operations.Operation, given: Arguments, call: Callable[..., Any]
    ) -> Any:
        keys, dim = given["self"], given.get("dim", kind.default_dim)
        if not keys.dim() or not keys.numel() or given.get("stable"):
            return call()
        line, axis = (keys.reshape(-1), 0) if dim is None else (keys, dim % keys.dim())
        if self.noise:
            order = torch.randperm(line.shape[axis], generator=self.noise.random).to(keys.device)
            result = call(self=line.index_select(axis, order).view(keys.shape))
            indices = _tensors_in(result)[-1]
            indices.copy_(order[indices])
        else:
            indices = _tensors_in(result := call())[-1]
        is_ordered = given.get("sorted", True)
        self.trace.selections.append(
            Selection(line.detach().clone(), axis, indices.clone(), is_ordered)
        )
        return result

    def _note(self, kind: operations.Operation, given: Arguments, result: Any) -> None:
        trace, results = self.trace, _tensors_in(result)
        trace.largest = max([trace.largest, *(each.numel() for each in results)])
        trace.is_opaque |= kind.is_foreign
        trace.draws |= kind.is_random
        trace.multiplies_matrices |= kind.is_product
        trace.convolves |= kind.convolves
        trace.is_pointwise &= kind.is_pointwise
        if not (trace.rounds or kind.is_exact):
            trace.rounds = any(map(is_inexact, [*results, *_tensors_in(list(given.values()))]))
        if not (self.noise or trace.undefined):
            trace.undefined = operations.why_undefined(kind.name, given)
        for tensor in results if kind.name in operations.UNINITIALISED else ():
            blank(tensor)
        for tensor in results if kind.may_be_a_blank else ():
            self.watch(tensor)
        for name in kind.written_in(given) if self.pries else ():
            self._written |= {x.untyped_storage()._cdata for x in _tensors_in(given.get(name))}


def blank(tensor: torch.Tensor) -> None:
    """Zeros, so that a reference which reads them is repeatable, and room for it to overrun."""
    if tensor.layout == torch.strided and not tensor.is_meta:
        storage = tensor.untyped_storage()
        storage.resize_(storage.nbytes() + GUARD_BYTES)
        bytes_of(tensor).zero_()


def _tensors_in(value: Any) -> list[torch.Tensor]:
    items = value if isinstance(value, list | tuple) else [value]
    nested = (x for each in items for x in (each if isinstance(each, list | tuple) else [each]))
    return [each for each in nested if isinstance(each, torch.Tensor)]


def _each_operand(
    kind: operations.Operation, given: Arguments, change: Callable[[torch.Tensor], torch.Tensor]
) -> Arguments:
    def changed(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(map(changed, value))
        return change(value) if isinstance(value, torch.Tensor) else value

    written = kind.written_in(given)
    return {name: value if name in written else changed(value) for name, value in given.items()}


def roundoff(dtypes: list[torch.dtype]) -> float:
    """The coarsest of them decides."""
    sizes = (
        torch.finfo(d).eps
        for d in dtypes
        if (d.is_floating_point or d.is_complex) and d.itemsize > 1
    )
    return max(sizes, default=math.ulp(1.0))
