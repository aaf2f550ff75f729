"""Loads an op's Spec from its family's spec.py."""

import runpy
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from atenport._base.errors import UsageError, described
from atenport._ports.manifest.model import Family, Op
from atenport.spec import Spec


@cache
def _specs_of(family: Family) -> Any:
    path = family.folder / "spec.py"
    try:
        return runpy.run_path(str(path)).get("SPECS")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}") from None
    except Exception as error:
        raise blame_spec(error) or UsageError(f"{path}: {error}") from None


@cache
def spec_of(op: Op) -> Spec:
    path, specs = op.family.folder / "spec.py", _specs_of(op.family)
    spec = specs.get(op.name) if isinstance(specs, dict) else None
    if not isinstance(spec, Spec):
        raise UsageError(f"{path} must set SPECS = {{{op.name!r}: <an atenport.spec.Spec>}}.")
    if type(spec).reference is Spec.reference:
        raise UsageError(f"{path}: {type(spec).__name__} has no reference().")
    return spec


def spec_error(op: Op, problem: str) -> UsageError:
    return UsageError(f"{op.family.folder / 'spec.py'}: for {op.name}, {problem}.")


@contextmanager
def blaming_spec() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise blame_spec(error) or error from None


def blame_spec(error: BaseException) -> UsageError | None:
    """The error as the user's own, with file and line, if it came out of a spec.py."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        if path.name == "spec.py" and path.with_name("op.yaml").exists():
            return UsageError(f"{path}:{frame.lineno}: {described(error)}")
    return None
