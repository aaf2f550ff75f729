"""Errors that a user can mend. The command line prints them without a traceback."""


class AtenportError(Exception):
    """A problem with the request or the machine, as opposed to a finding about a kernel."""

    exit_status = 3


class UsageError(AtenportError):
    """A bad argument, manifest, spec or stored file."""

    exit_status = 2


class SetupError(AtenportError):
    """The machine cannot build or run what was asked for."""
