"""In a worker: calls a kernel or its reference with a case's tensors."""

import copy
import dataclasses
import pickle
from collections.abc import Callable, Mapping
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from atenport._base.names import CANDIDATE, REFERENCE
from atenport._engine.cases.model import Case
from atenport._engine.script import variable
from atenport._engine.workers import callables
from atenport._engine.workers.callables import Function
from atenport._engine.workers.parties import Tensors
from atenport._kernels.examples import stored_example
from atenport._kernels.messages import Pair

_compiled = lru_cache(maxsize=256)(lambda text: compile(text, "<the call>", "eval"))


class Callables:
    def __init__(self, pair: Pair, device: torch.device) -> None:
        self.device = device
        reference = callables.find(pair.reference)
        candidate, beside = reference if pair.is_self_check else callables.find(pair.candidate)
        self.functions = {REFERENCE: reference[0], CANDIDATE: candidate}
        self.in_place = callables.find(pair.in_place)[0] if pair.in_place else beside
        self._modules: dict[tuple[str, str], Function] = {}

    def function(self, party: str, case: Case) -> Function:
        if party == CANDIDATE and case.overload == "in-place" and self.in_place:
            return self.in_place
        statement = stored_example(case.recording).preparation(case, party, self.device.type)
        if statement is None:
            return self.functions[party]
        if (party, statement) not in self._modules:
            scope: dict[str, Any] = {"torch": torch, "kernel": copy.deepcopy(self.functions[party])}
            exec(statement, scope)
            self._modules[party, statement] = scope["kernel"]
        return self._modules[party, statement]

    def bound(self, party: str, case: Case, tensors: Tensors) -> Callable[[], Any]:
        text = stored_example(case.recording).call(case, party)
        call = _evaluation(text, self.function(party, case), tensors)
        return lambda: _as_a_tree(call())


def _as_a_tree(result: Any) -> Any:
    """Of dense tensors and plain values, where it holds arrays, sparse tensors or records."""
    if isinstance(result, torch.Tensor):
        return result if result.layout == torch.strided else result.to_dense()
    if isinstance(result, np.ndarray | np.generic):
        return torch.from_numpy(np.array(result)) if result.ndim else result.item()
    if isinstance(result, list | tuple):
        return [_as_a_tree(item) for item in result]
    if dataclasses.is_dataclass(result) or isinstance(result, SimpleNamespace):
        result = vars(result) if not isinstance(result, Mapping) else result
    if isinstance(result, Mapping):
        return {key: _as_a_tree(item) for key, item in result.items()}
    return result


def with_arguments(function: Function, case: Case, tensors: Tensors) -> Callable[[], Any]:
    """A call with the case's arguments, but with none of its modules' state."""
    return _evaluation(f"kernel({stored_example(case.recording).listed(case)})", function, tensors)


def _evaluation(text: str, kernel: Function, tensors: Tensors) -> Callable[[], Any]:
    """The text is atenport's own spelling of an example that the user gave it."""
    scope = {variable(name): tensor for name, tensor in tensors.items()}
    scope |= {"torch": torch, "pickle": pickle, "kernel": kernel}
    function: Callable[[], Any] = eval(_compiled(f"lambda: {text}"), scope)
    return function


def generators_of(device: torch.device) -> list[torch.Generator]:
    on_gpu = [torch.cuda.default_generators[device.index or 0]] if device.type == "cuda" else []
    return [torch.default_generator, *on_gpu]


def seed(device: torch.device, number: int = 0) -> None:
    """Many times as quick as torch.manual_seed."""
    if device.type == "cuda":
        torch.cuda.init()
    for generator in generators_of(device):
        generator.manual_seed(number)
