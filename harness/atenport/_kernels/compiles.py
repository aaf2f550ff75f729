"""In a worker: tells the run when Triton compiles, which can take minutes for a large block."""

import os
import sys
from functools import cache, wraps
from typing import Any

from atenport._engine.workers.protocol import COMPILE_ENDS, COMPILE_STARTS


def announce_compiles() -> None:
    if jitted := getattr(sys.modules.get("triton.runtime.jit"), "JITFunction", None):
        _announce_those_of(jitted)


@cache
def _announce_those_of(jitted: Any) -> None:
    # Triton's public hooks would make it serialise each constant, which not all of them allow.
    if not (compile_kernel := getattr(jitted, "_do_compile", None)):
        return

    @wraps(compile_kernel)
    def announced(*args: Any, **kwargs: Any) -> Any:
        os.write(1, COMPILE_STARTS)
        try:
            return compile_kernel(*args, **kwargs)
        finally:
            os.write(1, COMPILE_ENDS)

    jitted._do_compile = announced
