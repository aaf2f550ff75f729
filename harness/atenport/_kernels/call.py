"""An example as its user gives it."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Example:
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def example(*args: Any, **kwargs: Any) -> Example:
    """One call for `atenport.check`, written as you would make it: `example(x, dim=1)`."""
    return Example(args, kwargs)
