"""In a worker: times a benchmark row's parties, and checks what they gave."""

from typing import TYPE_CHECKING

import torch
from torch.utils._pytree import tree_leaves

from atenport._base.errors import first_line
from atenport._base.names import BUILTIN, COMPILED, LIMIT
from atenport._engine.cases.model import POISONS
from atenport._engine.problems import Problem
from atenport._engine.symptoms import DESCRIPTIONS, Symptom
from atenport._engine.workers.clock import Clock, Thunk
from atenport._engine.workers.large import filled_tensors
from atenport._engine.workers.limit import memory_limit
from atenport._engine.workers.parties import Outcome, state_of
from atenport._engine.workers.protocol import Time, Timed
from atenport._engine.workers.repeats import same_results
from atenport._engine.workers.tensors import synchronize
from atenport._ports.generators.benchmarks import bytes_moved, size_of
from atenport._ports.truth import SpecTruth

if TYPE_CHECKING:
    from atenport._ports.parties import PortParties


def time_parties(parties: "PortParties", request: Time) -> Timed:
    row = _Row(parties, request)
    calls: dict[str, Thunk] = {}
    problems: dict[str, str] = {}
    faults: dict[str, Symptom] = {}
    for party in request.parties:
        try:
            call = row.bind(party)
            if call is None:
                problems[party] = "has no such overload"
            else:
                row.clock.reset()
                call()
                synchronize(parties.device)
                calls[party] = call
        except Exception as error:
            problems[party] = f"raises {type(error).__name__}: {first_line(error)}"
            faults[party] = "refuses"
    if BUILTIN in faults:  # The machine may be too small for the row, or torch refuse it here.
        faults.clear()

    kernels = {party: call for party, call in calls.items() if party != LIMIT}
    # Launching is the work of a list of small tensors, so there the host's time must count.
    counts_host = bool(row.schema.lists) and size_of(parties.op, request.case) != "large"
    host = row.clock.host_seconds(kernels, counts_host)
    samples = row.clock.rounds(calls, request)
    if LIMIT in samples:
        samples[LIMIT] = [seconds * row.limit_scale for seconds in samples[LIMIT]]

    for party, call in kernels.items():
        if problem := row.problem_of(call):
            problems[party] = f"{DESCRIPTIONS[problem.symptom]}: {problem.detail}"
            faults[party] = problem.symptom
            if party == request.parties[0]:  # A wrong rival can still be outrun.
                del samples[party]
    return Timed(samples, host, problems, faults.get(request.parties[0]))


class _Row:
    def __init__(self, parties: "PortParties", request: Time) -> None:
        self.parties, self.request = parties, request
        self.op, self.case, self.device = parties.op, request.case, parties.device
        self.schema = self.op.schemas[self.case.overload]
        self.truth = SpecTruth(parties, self.case)
        self.tensors = filled_tensors(self.case, self.truth.rules, self.device)
        self.written = [name for name in self.tensors if name in self.truth.rules.written]
        in_place = self.schema.form == "in-place"
        self.changed = [self.tensors[name] for name in self.written if in_place]
        self.clock = Clock(self.device, self.changed, size_of(self.op, self.case) == "tiny")
        self.right_outputs: list[torch.Tensor] = []
        self.limit_scale = 1.0

    def bind(self, party: str) -> Thunk | None:
        arguments = self.case.arguments | self.tensors
        if party == LIMIT:
            return self._limit()
        if party != COMPILED:
            return self.parties.call_of(party, self.schema, arguments)
        functional = self.schema if self.schema.lists else self.op.functional(self.schema)
        inputs = {name: value for name, value in arguments.items() if name != "out"}
        eager = functional and self.parties.call_of(BUILTIN, functional, inputs)
        if not eager:
            return None
        target = self.tensors.get(self.schema.written or "")
        torch.compiler.reset()
        # Not every out= overload can be traced. The compiler fuses this copy away.
        whole = (lambda: eager()) if target is None else (lambda: target.copy_(eager()))
        return torch.compile(whole, dynamic=False)

    def problem_of(self, call: Thunk) -> Problem | None:
        """Checks the output once more, now that the timing is over."""
        self.clock.reset()
        if self.schema.form == "out":
            self.tensors["out"].untyped_storage().fill_(POISONS[0])
        before = {name: state_of(self.tensors[name]) for name in self.written}
        returned = call()
        outputs = [self.tensors[name] for name in self.written] or returned
        if self.right_outputs and same_results(outputs, self.right_outputs):
            return None  # To judge them again could take seconds.
        problems = self.truth.judge(BUILTIN, Outcome(returned, self.tensors, before)).problems
        for problem in problems:
            if problem.symptom.startswith("wrong-"):
                return problem
        self.right_outputs = [tensor.clone() for tensor in tree_leaves(outputs)]
        return None

    def _limit(self) -> Thunk:
        """A call that takes, times `limit_scale`, as long as the row's fewest bytes must."""
        read, written = bytes_moved(self.op, self.case)
        limit, self.limit_scale = memory_limit(
            self.clock, read, written, self.schema.form, self.request.stream_library
        )
        return limit
