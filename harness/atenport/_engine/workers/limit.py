"""The least time that a call's bytes can take, which a benchmark compares with."""

import ctypes
from functools import partial

import torch

from atenport._base.names import Form
from atenport._engine.workers.clock import Clock, Thunk

_COPY_BYTES = 1 << 30


def memory_limit(
    clock: Clock, read: int, written: int, form: Form, stream_library: str | None
) -> tuple[Thunk, float]:
    """A call, and the factor that makes its time that of so many bytes."""
    if clock.device.type == "cuda":
        source = torch.rand(_COPY_BYTES // 4, device=clock.device)
        copy = partial(torch.empty_like(source).copy_, source)
        return copy, (read + written) / (2 * _COPY_BYTES)
    stream = ctypes.CDLL(stream_library).atenport_stream
    size = max(written, read // 4)
    out, *sources = (torch.ones(size // 4 + 1) for _ in range(1 + min(-(-read // size), 4)))
    if form == "in-place" and sources:
        sources[0] = out
    fresh = form == "functional"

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
    fastest = min(calls, key=lambda each: min(clock.sample(each) for _ in range(2)))
    return fastest, (read + written) / (read + size)
