"""Errors that a user can mend. The command line prints them without a traceback."""

import os

IMAGE_VARIABLE = "_ATENPORT_IMAGE_BASE"  # Set in atenport's image.


class AtenportError(Exception):
    """A problem with the request or the machine, as opposed to a finding about a kernel."""

    exit_status = 3


class UsageError(AtenportError):
    """A bad argument, manifest, spec or stored file."""

    exit_status = 2


class SetupError(AtenportError):
    """The machine cannot build or run what was asked for."""


class NoEngine(SetupError):
    """No container engine can be used, which is a reason to run locally."""

    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(f"{problem[0].upper()}{problem[1:]}. {fix}")
        self.problem = problem


def described(error: BaseException) -> str:
    """For an error that came out of a user's Python."""
    text = f"{type(error).__name__}: {error}"
    if isinstance(error, ModuleNotFoundError) and IMAGE_VARIABLE in os.environ:
        text += "\nThe container has only its own packages. --runner local has yours."
    return text


def first_line(error: BaseException) -> str:
    line = str(error).strip().partition("\n")[0][:300]
    return line.encode(errors="backslashreplace").decode()  # JSON cannot hold a lone surrogate.
