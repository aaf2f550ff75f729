"""In a worker: times a kernel against its reference, eager and compiled."""

import copy

import torch

from atenport._base.errors import first_line
from atenport._base.names import COMPILED, REFERENCE
from atenport._engine.recordings import portable
from atenport._engine.results import size_of
from atenport._engine.workers.clock import Clock, Thunk
from atenport._engine.workers.large import filled_tensors
from atenport._engine.workers.parties import Tensors
from atenport._engine.workers.protocol import Time, Timed
from atenport._engine.workers.tensors import synchronize
from atenport._kernels.calling import Callables, with_arguments
from atenport._kernels.examples import stored_example
from atenport._kernels.guarding import rules_of


def time_parties(callables: Callables, request: Time) -> Timed:
    case, device = request.case, callables.device
    tensors = filled_tensors(case, rules_of(case, frozenset()), device)
    changed = [tensors[name] for name in request.written]
    clock = Clock(device, changed, size_of(case.numel) == "tiny")
    calls, problems = {}, {}
    with torch.set_grad_enabled(case.backward is not None):
        for party in request.parties:
            try:
                call = _thunk(callables, party, request, tensors)
                clock.reset()
                call()
                synchronize(device)
                calls[party] = call
            except Exception as error:
                problems[party] = f"raises {type(error).__name__}: {first_line(error)}"
        host = clock.host_seconds(calls, counts_host=False)
        return Timed(clock.rounds(calls, request), host, problems)


def _thunk(callables: Callables, party: str, request: Time, tensors: Tensors) -> Thunk:
    case, owner = request.case, REFERENCE if party == COMPILED else party
    function, example = callables.function(owner, case), stored_example(case.recording)
    wanted = [name for name in tensors if case.backward and case.backward.is_of(name)]
    tensors = {name: each.detach().requires_grad_(name in wanted) for name, each in tensors.items()}
    leaves = [tensors[name] for name in wanted if name not in example.state]
    if isinstance(function, torch.nn.Module):  # To swap its state in for each call would take time.
        function = copy.deepcopy(function)
        state = {key: tensors[name] for key, name in example.outline.state.get(owner, {}).items()}
        function.load_state_dict(state, strict=False)
        leaves += (each for each in function.parameters() if each.requires_grad)
    if party == COMPILED:
        torch.compiler.reset()
        eager = function
        function = torch.compile(lambda *args, **kwargs: eager(*args, **kwargs), dynamic=False)
    forward = with_arguments(function, case, tensors)
    if not case.backward:
        return forward
    written = {name: tensors[name] for name in request.written if name not in wanted}

    def ends() -> dict[str, torch.Tensor]:
        for tensor in written.values():
            tensor.detach_()  # Or each call's graph would hang on the one before.
        found = portable.ends_of(forward()) or written
        return {name: end for name, end in found.items() if end.requires_grad}

    first = ends()
    incoming = [each.to(first[name]) for name, each in portable.incoming_gradients(first).items()]
    return lambda: torch.autograd.grad([*ends().values()], leaves, incoming, allow_unused=True)
