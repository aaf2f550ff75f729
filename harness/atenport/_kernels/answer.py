"""In a worker: what the reference gives for one case, in the working dtypes and in float64."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from msgspec.structs import replace
from torch.nn.attention import SDPBackend, sdpa_kernel

from atenport._base.names import REFERENCE
from atenport._engine.cases.model import Case
from atenport._engine.recordings import portable
from atenport._engine.workers.parties import Tensors
from atenport._engine.workers.tensors import same_bits, synchronize
from atenport._kernels import values
from atenport._kernels.arithmetic import (
    Arithmetic,
    Footprint,
    Noise,
    blank,
    is_inexact,
    roundoff,
    widest,
)
from atenport._kernels.calling import Callables, generators_of, seed
from atenport._kernels.examples import stored_example
from atenport._kernels.guarding import without_outs
from atenport._kernels.messages import Habits

CPU = torch.device("cpu")
Change = Callable[[torch.Tensor], torch.Tensor]


class Evaluation(NamedTuple):
    values: dict[str, Any]  # Results, gradients and written arguments, by name.
    trace: Footprint
    written: frozenset[str]
    shared: frozenset[str]  # The results that are views of an argument.
    is_random: bool


class ReferenceAnswer:
    def __init__(
        self, callables: Callables, case: Case, habits: Habits, incoming: Tensors | None = None
    ) -> None:
        self.callables, self.case, self.habits = callables, without_outs(case), habits
        self.device, self.incoming = callables.device, incoming
        self.example = stored_example(case.recording)
        self.inputs = {name: _tensor_of(case, name) for name in self.case.tensors}
        self.seconds = 0.0

    @cached_property
    def own(self) -> Evaluation:
        """In the working dtypes, on the kernel's device. Raises whatever the reference raises."""
        start = time.perf_counter()
        if self.device.type == "cuda" and self.habits.runs_on_cpu and self.example.integers:
            self._wide = self.evaluate(CPU)  # There a bad index raises, and ruins nothing.
        own = self.evaluate(None)
        self.seconds = time.perf_counter() - start
        return own

    @cached_property
    def _wide(self) -> Evaluation:
        return self.evaluate(self._place)

    @property
    def _place(self) -> torch.device:
        return CPU if self.habits.runs_on_cpu else self.device

    @cached_property
    def wide_on(self) -> torch.device | None:
        """Where float64 gives the truth. None if the working dtypes have to."""
        if self.habits.is_opaque or self.own.is_random:
            return None
        try:
            wide = self._wide.values
        except Exception:
            return None
        return self._place if shapes_of(wide) == shapes_of(self.own.values) else None

    @property
    def truth(self) -> Evaluation:
        return self._wide if self.wide_on else self.own

    @cached_property
    def eps(self) -> float:
        tensors = (*self.inputs.values(), *self.own.values.values())
        return roundoff([each.dtype for each in tensors if isinstance(each, torch.Tensor)])

    def holds(self, test: Change) -> bool:
        return any(bool(test(each).any()) for each in self.inputs.values() if is_inexact(each))

    @cached_property
    def gives_nan(self) -> bool:
        """From inputs that hold none."""
        results = (v for n, v in self.own.values.items() if not n.startswith(portable.GRADIENT_OF))
        has_nan = any(bool(each.isnan().any()) for each in results if is_inexact(each))
        return has_nan and not self.holds(torch.isnan)

    def evaluate(
        self,
        wide_on: torch.device | None,
        noise: Noise | None = None,
        change: Change | None = None,
        random_seed: int = 0,
        pries: bool = False,
    ) -> Evaluation:
        """One more run. `change` is applied to each floating input."""
        case, mode = self.case, Arithmetic(wide_on, noise, pries)
        tensors = {name: self._placed(name, wide_on, change) for name in self.inputs}
        wanted = [name for name in tensors if case.backward and case.backward.is_of(name)]
        leaves = {name: portable.tie(tensors[name]) for name in wanted}
        versions = {name: tensor._version for name, tensor in tensors.items()}
        for tensor in tensors.values():
            mode.watch(tensor)
        call = self.callables.bound(REFERENCE, case, tensors)
        watching = mode if self.habits.can_be_watched else nullcontext()
        seed(self.device, random_seed)
        drawn = [generator.get_state() for generator in generators_of(self.device)]
        with _plain_torch(bool(wide_on), bool(leaves)):
            with watching:
                returned = call()
            states = (generator.get_state() for generator in generators_of(self.device))
            is_random = mode.trace.draws or not all(map(same_bits, drawn, states))
            written = self.habits.written | {
                name
                for name, tensor in tensors.items()
                if tensor._version != versions[name]
                or (pries and not _same(tensor, self.inputs[name]))
            }
            found = {}
            if leaves:
                changed = [tensor for name, tensor in tensors.items() if name in written]
                ends = portable.ends_of(changed if returned is None else returned)
                incoming = self._incoming_for(ends)
                with watching:
                    found = portable.gradients(ends, incoming, leaves)
        synchronize(self.device)
        mode.look_for_unseen_writes()
        found = {n: torch.zeros_like(leaves[n]) if g is None else g for n, g in found.items()}
        outputs = portable.outputs_of(returned, found, {name: tensors[name] for name in written})
        outputs = {n: v.detach() if isinstance(v, torch.Tensor) else v for n, v in outputs.items()}
        return Evaluation(outputs, mode.trace, written, views_of(outputs, tensors), is_random)

    def _incoming_for(self, ends: Tensors) -> Tensors:
        if not any(end.requires_grad for end in ends.values()):
            raise NotImplementedError("it has no derivative")
        self.incoming = self.incoming or portable.incoming_gradients(dict(ends))
        # By their order, since only one of the two parties may return what it writes.
        pairs = zip(ends.items(), self.incoming.values(), strict=True)
        return {name: given.to(end, copy=True) for (name, end), given in pairs}

    def _placed(
        self, name: str, wide_on: torch.device | None, change: Change | None
    ) -> torch.Tensor:
        source = self.inputs[name]
        device = CPU if self.case.storage(name).on_cpu else wide_on or self.device
        if is_inexact(source):
            source = source.to(widest(source)) if wide_on else source
            source = change(source) if change else source
        tensor = torch.empty(source.shape, dtype=source.dtype, device=device)
        if self.habits.is_opaque:  # It may be the very kernel that is suspected of overruns.
            blank(tensor)
        return tensor.copy_(source)


def learn(callables: Callables, case: Case) -> Habits:
    """From an example, which is known to be a valid call. Raises whatever the reference raises."""
    wary = Habits(is_opaque=True)
    try:
        answer = ReferenceAnswer(callables, case, wary)
        own = answer.evaluate(None, pries=True)
    except Exception:  # Some code cannot run under a dispatch mode.
        answer = ReferenceAnswer(callables, case, replace(wary, can_be_watched=False))
        own = answer.evaluate(None, pries=True)
    for name, value in own.values.items():
        if not (isinstance(value, torch.Tensor) or is_plain(value)):
            raise TypeError(f"{name} is a {type(value).__name__}, which atenport cannot compare")
    answer.own = own
    answer.habits = Habits(
        is_opaque=own.trace.is_opaque or not answer.habits.can_be_watched,
        can_be_watched=answer.habits.can_be_watched,
        runs_on_cpu=True,
        is_pointwise=own.trace.is_pointwise and not own.trace.leaves_torch,
        is_random=own.is_random,
        gives_nan=answer.gives_nan,
        written=own.written,
        split_sizes=tuple(own.trace.split_sizes.items()),
    )
    runs_on_cpu = answer.device.type == "cpu" or answer.wide_on is not None
    return replace(answer.habits, runs_on_cpu=runs_on_cpu)


@contextmanager
def _plain_torch(is_wide: bool, differentiates: bool) -> Iterator[None]:
    """Torch with no fused attention and no compiler, so that each operation can be seen."""
    with ExitStack() as stack:
        stack.enter_context(torch.set_grad_enabled(differentiates))
        stack.enter_context(sdpa_kernel(SDPBackend.MATH))
        if "torch._dynamo" in sys.modules:
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        if is_wide:
            stack.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(torch.float64)
        yield


def _tensor_of(case: Case, name: str) -> torch.Tensor:
    dtype, view = getattr(torch, case.storage(name).dtype), case.tensors[name]
    words = np.array(values.elements_of(case, name), order="C").reshape(-1)
    if not words.size:
        return torch.empty(view.shape, dtype=dtype)
    tensor = torch.from_numpy(words.view(np.uint8)).view(dtype).view(view.shape)
    tensor = tensor.conj_physical() if view.conj else tensor
    return -tensor if view.neg else tensor


def _same(tensor: torch.Tensor, original: torch.Tensor) -> bool:
    return same_bits(tensor.detach().cpu().contiguous(), original)


def is_plain(value: Any) -> bool:
    return value is None or isinstance(
        value, int | float | complex | str | torch.dtype | torch.device
    )


def shapes_of(outputs: dict[str, Any]) -> dict[str, Any]:
    return {name: getattr(each, "shape", None) for name, each in outputs.items()}


def views_of(outputs: dict[str, Any], tensors: Tensors) -> frozenset[str]:
    owners = {each.untyped_storage()._cdata for each in tensors.values()}
    return frozenset(
        name
        for name, each in outputs.items()
        if isinstance(each, torch.Tensor) and each.layout == torch.strided and each.numel()
        if each.untyped_storage()._cdata in owners
    )
