"""Times calls fairly: interleaved in random order, each from a cold cache."""

import gc
import random
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch

from atenport._engine.workers.protocol import Time
from atenport._engine.workers.tensors import synchronize

Thunk = Callable[[], Any]

_MAX_ROUNDS = 101
_HOST_CALLS = 100
_MIN_DELAY = 2e-4  # In seconds. It keeps the GPU waiting until the host has queued the call.
_CYCLES_PER_SECOND = 2e9


class Clock:
    def __init__(self, device: torch.device, changed: list[torch.Tensor], is_tiny: bool) -> None:
        """The `changed` tensors are put back before each call."""
        self.device, self._is_tiny, self._delay = device, is_tiny, _MIN_DELAY
        self._originals = [(tensor, tensor.clone()) for tensor in changed]
        self._flush = torch.ones(0 if is_tiny else _flush_bytes(device) // 4, device=device)

    def reset(self) -> None:
        for tensor, original in self._originals:
            tensor.copy_(original)

    def host_seconds(self, calls: Mapping[str, Thunk], counts_host: bool) -> dict[str, float]:
        """What each call costs the host on a GPU. Unless `counts_host`, later samples hide it."""
        if self.device.type == "cpu":
            return {}
        host = {party: self._on_host(call, 5) for party, call in calls.items()}
        self._delay = 0 if counts_host else max(_MIN_DELAY, 2 * max(host.values(), default=0))
        return host

    def rounds(self, calls: Mapping[str, Thunk], request: Time) -> dict[str, list[float]]:
        samples: dict[str, list[float]] = {party: [] for party in calls}
        order, deadline = list(calls), time.perf_counter() + request.seconds
        gc.disable()
        for done in range(_MAX_ROUNDS):
            if done >= request.min_rounds and time.perf_counter() > deadline:
                break
            random.shuffle(order)
            for party in order:
                samples[party].append(self.sample(calls[party]))
        gc.enable()
        return samples

    def sample(self, call: Thunk) -> float:
        if self._is_tiny:
            return self._on_host(call, _HOST_CALLS)
        self.reset()
        # The cache is left full of dirty lines, so a kernel pays for as many as it leaves behind.
        self._flush.neg_() if self.device.type == "cpu" else self._flush.zero_()
        if self.device.type == "cpu":
            start = time.perf_counter()
            result = call()
            seconds = time.perf_counter() - start
            del result  # Freeing it is not the kernel's work.
            return seconds
        begin, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        if self._delay:
            torch.cuda._sleep(int(self._delay * _CYCLES_PER_SECOND))
        else:
            torch.cuda.synchronize()
        begin.record()
        result = call()
        end.record()
        end.synchronize()
        del result
        return float(begin.elapsed_time(end)) / 1e3

    def _on_host(self, call: Thunk, count: int) -> float:
        self.reset()
        synchronize(self.device)
        stamps = [time.perf_counter()]
        for _ in range(count):
            call()
            stamps.append(time.perf_counter())
        return statistics.median(b - a for a, b in zip(stamps, stamps[1:], strict=False))


def _flush_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return 4 * int(torch.cuda.get_device_properties(device).L2_cache_size)
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    largest = max(
        (int(path.read_text().strip().rstrip("K")) << 10 for path in sizes), default=32 << 20
    )
    return min(3 * largest, 512 << 20)
