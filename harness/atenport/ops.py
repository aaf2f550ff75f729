"""The bundled ops as functions with torch's own signatures: `atenport.ops.NAME(input, ...)`.

Each builds on its first call, and picks its overload itself. Left to `torch.ops`, every overload
that does not match would format the arguments into an error first.
"""

from collections.abc import Callable
from typing import Any


def __getattr__(name: str) -> Callable[..., Any]:
    if not name.startswith("_"):
        from atenport._ports.functions import bundled_functions

        functions = bundled_functions()
        if name in functions:
            globals()[name] = functions[name]
            return functions[name]
    raise AttributeError(f"atenport.ops has no op {name!r}")


def __dir__() -> list[str]:
    from atenport._ports.functions import bundled_functions

    return sorted(bundled_functions())
