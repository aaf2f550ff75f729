"""An example as its user gives it."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ExampleCall:
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def example(*args: Any, **kwargs: Any) -> ExampleCall:
    """One call for `atenport.check`, written as you would make it: `example(x, dim=1)`."""
    return ExampleCall(args, kwargs)
