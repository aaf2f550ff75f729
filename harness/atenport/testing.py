"""Checks a kernel from a test suite, in one line."""

from collections.abc import Callable
from types import EllipsisType
from typing import Any

from atenport._base.errors import AtenportError
from atenport._ports.check import check

__all__ = ["assert_parity"]


def assert_parity(
    op: str | Callable[..., Any],
    candidate: Callable[..., Any] | str | EllipsisType = ...,
    **options: Any,
) -> None:
    """Takes the arguments of `atenport.check`. Raises AssertionError, with the findings."""
    __tracebackhide__ = True  # Pytest then points at the caller.
    try:
        report = check(op, candidate, **options)
    except AtenportError as error:
        raise error.with_traceback(None) from None  # Its message says all.
    if not report.passed:
        raise AssertionError(str(report))
