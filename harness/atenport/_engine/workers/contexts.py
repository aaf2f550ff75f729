"""Calls a CUDA kernel so that ignoring the current stream, or its tensors' device, goes wrong."""

import ctypes
from collections.abc import Callable
from typing import Any

import torch

from atenport._engine.cases.model import Context
from atenport._engine.workers.tensors import bytes_of

_DELAY_MICROSECONDS = 30_000


def why_not(context: Context, sanitized: bool) -> str | None:
    if context == "other-gpu" and torch.cuda.device_count() < 2:
        return "the device guard needs a second GPU"
    if context == "graph" and sanitized:
        return "graph capture needs the caching allocator, which the sanitizer runs without"
    return None


def _delay(stream: int) -> None:
    """Holds up a stream from the host. `torch.cuda._sleep` waits on the GPU's cycle counter, and
    a fault in another worker can restart that: it then waits for as long as the counter had run."""
    status = ctypes.CDLL("libcuda.so.1").cuLaunchHostFunc(
        ctypes.c_void_p(stream), ctypes.CDLL(None).usleep, ctypes.c_void_p(_DELAY_MICROSECONDS)
    )
    if status:
        raise RuntimeError(f"The CUDA driver could not delay the side stream: error {status}")


def call_in(
    context: Context, call: Callable[[], Any], buffers: list[torch.Tensor], poison: int
) -> Any:
    if context == "plain":
        return call()
    if context == "other-gpu":
        with torch.cuda.device((torch.cuda.current_device() + 1) % torch.cuda.device_count()):
            return call()

    buffers = [buffer for buffer in buffers if buffer.is_cuda]  # The host's are read at once.
    contents = [buffer.clone() for buffer in buffers]

    def write_inputs() -> None:
        for buffer, content in zip(buffers, contents, strict=True):
            buffer.copy_(content)

    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        # Compiling, loading or allocating for a first call could wait out the delay.
        first = call()
        for buffer in (*(first if isinstance(first, list | tuple) else [first]), *buffers):
            if isinstance(buffer, torch.Tensor):
                bytes_of(buffer).fill_(poison)
        del first
        torch.cuda.synchronize()
        if context == "side-stream":
            _delay(torch.cuda.current_stream().cuda_stream)
            write_inputs()
            result = call()
        else:
            graph = torch.cuda.CUDAGraph()
            graph.capture_begin()
            try:
                result = call()
            finally:
                graph.capture_end()
            torch.cuda.synchronize()
            write_inputs()
            graph.replay()
        torch.cuda.synchronize()
    return result
