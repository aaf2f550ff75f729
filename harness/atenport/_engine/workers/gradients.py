"""Differentiates a call. The incoming gradients are laid out and guarded as arguments are."""

from collections.abc import Iterator
from typing import Any

import torch
from torch._library.custom_ops import OPDEFS

from atenport._engine.cases import layouts
from atenport._engine.cases.contents import Contents, holding
from atenport._engine.cases.model import Case, Gradients, Storage, View
from atenport._engine.coverage import GRADIENTS
from atenport._engine.problems import NotRun, Problem
from atenport._engine.recordings import portable
from atenport._engine.rules import Rules
from atenport._engine.workers.memory import Image, Memory
from atenport._engine.workers.parties import Outcome, Tensors
from atenport._engine.workers.tensors import dtype_name, to_words

_NO_DERIVATIVE = "the kernel has no derivative"
# The nodes that torch's own fallbacks put in place of a derivative.
_STAND_INS = ("NotImplemented", "WarnNotImplemented")


def require(wanted: Gradients, tensors: dict[str, Any]) -> dict[str, torch.Tensor]:
    """Makes the wanted arguments require a gradient. Returns a leaf for each."""
    firsts = {id(tensors[name]): name for name in reversed(tensors) if wanted.is_of(name)}
    return {name: portable.tie(tensors[name]) for name in reversed(firsts.values())}


class Backward:
    def __init__(
        self, case: Case, outcome: Outcome, rules: Rules, device: torch.device, guard_bytes: int
    ) -> None:
        assert case.backward
        self._outcome, self._is_expected = outcome, rules.has_derivative
        written = [outcome.tensors[name] for name in outcome.tensors if name in rules.written]
        returned = outcome.returned
        self._ends = portable.ends_of(written if returned is None else returned)
        layout = layouts.BY_NAME[case.backward.layout]
        views, tables = {}, []
        storages: list[Storage] = []
        for name, drawn in portable.incoming_gradients(self._ends).items():
            shape = tuple(drawn.shape)
            view = View(len(storages), shape, *layout(shape))
            elements = Contents(holding(view, to_words(drawn))).of(view)
            if case.backward.packed:
                view = View(len(storages), shape, *layouts.contiguous(shape))
            views[f"the incoming gradient of {name}"] = view
            storages.append(Storage(dtype_name(drawn), view.end, 0, on_cpu=self._ends[name].is_cpu))
            tables.append(Contents(holding(view, elements)))
        own = Case(case.op, case.overload, case.kind, tuple(storages), views, poison=case.poison)
        own_rules = Rules(tables.__getitem__)
        images = [Image(own, index, own_rules, guard_bytes) for index in range(len(storages))]
        self._memory = Memory(own, images, own_rules, device)
        self._incoming = dict(zip(self._ends, self._memory.tensors.values(), strict=True))
        outcome.incoming = {name: each.clone() for name, each in self._incoming.items()}

    def run(self, leaves: Tensors) -> Exception | None:
        """Puts the gradients in the outcome, or returns what backward raised."""
        if not (self._is_expected or _has_derivative(self._ends)):
            return NotRun(_NO_DERIVATIVE, lacks=GRADIENTS)
        try:
            self._outcome.gradients = portable.gradients(self._ends, self._incoming, leaves)
        except NotImplementedError as error:
            return error if self._is_expected else NotRun(_NO_DERIVATIVE, lacks=GRADIENTS)
        except Exception as error:
            return error.with_traceback(None)
        return None

    def damage(self) -> Iterator[Problem]:
        return self._memory.damage(refused=False, reframed=set())


def nodes_behind(ends: Tensors) -> list[Any]:
    """The autograd graph that made these results."""
    nodes = list({end.grad_fn for end in ends.values() if end.grad_fn})
    seen = set(nodes)
    for node in nodes:
        following = {each for each, _ in node.next_functions if each} - seen
        seen |= following
        nodes += following
    return nodes


def _has_derivative(ends: Tensors) -> bool:
    lacking = {
        f"GeneratedBackwardFor_{op._namespace}_{op._name}_defaultBackward"
        for op in OPDEFS.values()
        if op._backward_fn is None
    }
    names = {node.name().rpartition("::")[2] for node in nodes_behind(ends)}
    return bool(names) and names.isdisjoint({*_STAND_INS, *lacking})
