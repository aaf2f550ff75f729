"""In a worker: tells the run when Triton compiles, which can take minutes for a large block, and
starts no compile once the run's time is up."""

import os
import sys
import time
from functools import cache, wraps
from typing import Any

from atenport._engine.problems import NotRun
from atenport._engine.workers.protocol import COMPILE_ENDS, COMPILE_STARTS

_NO_TIME = "calls that Triton had yet to compile, for lack of time; level full tries them"
_deadline: float | None = None
_is_jitting = False  # Inductor compiles with Triton too, and would not pass a NotRun on.


def watch_compiles(until: float | None) -> None:
    """`until` is a time of the monotonic clock, which the run and its workers share."""
    global _deadline
    _deadline = until
    if jitted := getattr(sys.modules.get("triton.runtime.jit"), "JITFunction", None):
        _announce_those_of(jitted)
    if source := getattr(sys.modules.get("triton.compiler.compiler"), "ASTSource", None):
        _stop_late_ones_of(source)


@cache
def _announce_those_of(jitted: Any) -> None:
    # Triton's public hooks would make it serialise each constant, which not all of them allow.
    if not (compile_kernel := getattr(jitted, "_do_compile", None)):
        return

    @wraps(compile_kernel)
    def announced(*args: Any, **kwargs: Any) -> Any:
        global _is_jitting
        os.write(1, COMPILE_STARTS)
        _is_jitting = True
        try:
            return compile_kernel(*args, **kwargs)
        finally:
            _is_jitting = False
            os.write(1, COMPILE_ENDS)

    jitted._do_compile = announced


@cache
def _stop_late_ones_of(source: Any) -> None:
    # Only a kernel that is not in Triton's cache gets this far.
    if not (lower := getattr(source, "make_ir", None)):
        return

    @wraps(lower)
    def in_time(*args: Any, **kwargs: Any) -> Any:
        if _is_jitting and _deadline is not None and time.monotonic() > _deadline:
            raise NotRun(_NO_TIME)
        return lower(*args, **kwargs)

    source.make_ir = in_time
