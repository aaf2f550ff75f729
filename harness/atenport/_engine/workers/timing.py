"""Times several parties on one case, interleaved in random order."""

import ctypes
import gc
import random
import statistics
import time
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch

from atenport._engine.cases.model import POISONS, parameter_of
from atenport._engine.symptoms import DESCRIPTIONS, Symptom
from atenport._engine.workers.large import filled_tensors
from atenport._engine.workers.observe import first_line
from atenport._engine.workers.protocol import Problem, Time, Timed
from atenport._engine.workers.tensors import synchronize
from atenport._ports.generators.benchmarks import bytes_moved, size_of
from atenport._ports.manifest.model import BUILTIN, COMPILED, LIMIT
from atenport._ports.oracle.contract import contract_of
from atenport._ports.parties import Parties
from atenport._ports.results import Results, same_results, state_of

Thunk = Callable[[], Any]

_MAX_ROUNDS = 101
_HOST_CALLS = 100
_MIN_DELAY = 2e-4  # In seconds. It keeps the GPU waiting until the host has queued the call.
_CYCLES_PER_SECOND = 2e9
_COPY_BYTES = 1 << 30


def time_parties(parties: Parties, request: Time) -> Timed:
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
                row.reset()
                call()
                synchronize(parties.device)
                calls[party] = call
        except Exception as error:
            problems[party] = f"raises {type(error).__name__}: {first_line(error)}"
            faults[party] = "refuses"
    if BUILTIN in faults:  # The machine may be too small for the row, or torch refuse it here.
        faults.clear()

    kernels = {party: call for party, call in calls.items() if party != LIMIT}
    on_gpu = parties.device.type == "cuda"
    host = {party: row.host_seconds(call, 5) for party, call in kernels.items() if on_gpu}
    # Launching is the work of a list of small tensors, so there the host's time must count.
    if row.schema.lists and size_of(parties.op, request.case) != "large":
        row.delay = 0
    else:
        row.delay = max(_MIN_DELAY, 2 * max(host.values(), default=0))

    samples: dict[str, list[float]] = {party: [] for party in calls}
    order = list(calls)
    deadline = time.perf_counter() + request.seconds
    gc.disable()
    for done in range(_MAX_ROUNDS):
        if done >= request.min_rounds and time.perf_counter() > deadline:
            break
        random.shuffle(order)
        for party in order:
            samples[party].append(
                row.sample(calls[party]) * (row.limit_scale if party == LIMIT else 1)
            )
    gc.enable()

    for party, call in kernels.items():
        if problem := row.problem_of(call):
            problems[party] = f"{DESCRIPTIONS[problem.symptom]}: {problem.detail}"
            faults[party] = problem.symptom
            if party == request.parties[0]:  # A wrong rival can still be outrun.
                del samples[party]
    return Timed(samples, host, problems, faults.get(request.parties[0]))


class _Row:
    def __init__(self, parties: Parties, request: Time) -> None:
        self.parties, self.request = parties, request
        self.op, self.case, self.device = parties.op, request.case, parties.device
        self.schema = self.op.schemas[self.case.overload]
        self.tensors = filled_tensors(self.op, self.case, self.device)
        self.written = [name for name in self.tensors if parameter_of(name) == self.schema.written]
        in_place = self.schema.form == "in-place"
        self.changed = [self.tensors[name] for name in self.written if in_place]
        self.originals = [tensor.clone() for tensor in self.changed]
        self.right_list: list[torch.Tensor] = []
        self.is_tiny = size_of(self.op, self.case) == "tiny"
        self.delay = _MIN_DELAY
        self.flush = torch.ones(
            0 if self.is_tiny else _flush_bytes(self.device) // 4, device=self.device
        )
        self.limit_scale = 1.0

    def bind(self, party: str) -> Thunk | None:
        arguments = self.case.arguments | self.tensors
        if party == LIMIT:
            return self._limit()
        if party != COMPILED:
            return self.parties.bind(party, self.schema, arguments)
        functional = self.schema if self.schema.lists else self.op.functional(self.schema)
        inputs = {name: value for name, value in arguments.items() if name != "out"}
        eager = functional and self.parties.bind(BUILTIN, functional, inputs)
        if not eager:
            return None
        target = self.tensors.get(self.schema.written or "")
        torch.compiler.reset()
        # Not every out= overload can be traced. The compiler fuses this copy away.
        whole = (lambda: eager()) if target is None else (lambda: target.copy_(eager()))
        return torch.compile(whole, dynamic=False)

    def reset(self) -> None:
        for tensor, original in zip(self.changed, self.originals, strict=True):
            tensor.copy_(original)

    def sample(self, call: Thunk) -> float:
        if self.is_tiny:
            return self.host_seconds(call, _HOST_CALLS)
        self.reset()
        # The cache is left full of dirty lines, so a kernel pays for as many as it leaves behind.
        self.flush.neg_() if self.device.type == "cpu" else self.flush.zero_()
        if self.device.type == "cpu":
            start = time.perf_counter()
            result = call()
            seconds = time.perf_counter() - start
            del result  # Freeing it is not the kernel's work.
            return seconds
        begin, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        if self.delay:
            torch.cuda._sleep(int(self.delay * _CYCLES_PER_SECOND))
        else:
            torch.cuda.synchronize()
        begin.record()
        result = call()
        end.record()
        end.synchronize()
        del result
        return float(begin.elapsed_time(end)) / 1e3

    def host_seconds(self, call: Thunk, count: int) -> float:
        self.reset()
        synchronize(self.device)
        stamps = [time.perf_counter()]
        for _ in range(count):
            call()
            stamps.append(time.perf_counter())
        return statistics.median(b - a for a, b in zip(stamps, stamps[1:], strict=False))

    @cached_property
    def results(self) -> Results:
        return Results(self.parties, self.case, contract_of(self.op, self.case))

    def problem_of(self, call: Thunk) -> Problem | None:
        """Checks the output once more, now that the timing is over."""
        self.reset()
        if self.schema.form == "out":
            self.tensors["out"].untyped_storage().fill_(POISONS[0])
        before = {name: state_of(self.tensors[name]) for name in self.written}
        returned = call()
        outputs = [self.tensors[name] for name in self.written] or returned
        if self.schema.lists and self.right_list and same_results(outputs, self.right_list):
            return None  # Judging thousands of members again would take seconds.
        problems = self.results.judge(BUILTIN, returned, self.tensors, before, None)[0]
        for problem in problems:
            if problem.symptom.startswith("wrong-"):
                return problem
        if self.schema.lists:
            self.right_list = [tensor.clone() for tensor in outputs]
        return None

    def _limit(self) -> Thunk:
        """A call that takes, times `limit_scale`, as long as the row's fewest bytes must."""
        read, written = bytes_moved(self.op, self.case)
        if self.device.type == "cuda":
            source = torch.rand(_COPY_BYTES // 4, device=self.device)
            self.limit_scale = (read + written) / (2 * _COPY_BYTES)
            return partial(torch.empty_like(source).copy_, source)
        stream = ctypes.CDLL(self.request.stream_library).atenport_stream
        size = max(written, read // 4)
        out, *sources = (torch.ones(size // 4 + 1) for _ in range(1 + min(-(-read // size), 4)))
        if self.changed and sources:
            sources[0] = out
        fresh = self.schema.form == "functional"
        self.limit_scale = (read + written) / (read + size)

        def call(past_cache: bool) -> torch.Tensor:
            target = torch.empty_like(out) if fresh else out
            pointers = (ctypes.c_void_p * 4)(*(source.data_ptr() for source in sources))
            stream(
                ctypes.c_void_p(target.data_ptr()),
                pointers,
                ctypes.c_int64(read),
                ctypes.c_int64(size),
                fresh,
                past_cache,
            )
            return target

        # Which kind of store is faster depends on the machine, and on whether the row is in place.
        calls = [partial(call, past_cache) for past_cache in (False, True)]
        return min(calls, key=lambda each: min(self.sample(each) for _ in range(2)))


def _flush_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return 4 * int(torch.cuda.get_device_properties(device).L2_cache_size)
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    largest = max(
        (int(path.read_text().strip().rstrip("K")) << 10 for path in sizes), default=32 << 20
    )
    return min(3 * largest, 512 << 20)
