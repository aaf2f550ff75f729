"""The container's side of a run: a job comes in on stdin, and a line goes out for each event.

The caller shows the result and writes its files, so the container needs no writable mount.
"""

import os
import signal
import sys
import threading
from contextlib import suppress
from typing import Any

import msgspec

from atenport._base.errors import AtenportError, SetupError
from atenport._base.text import printable
from atenport._container.job import Job, MigrationJob


class Progressed(msgspec.Struct, tag=True):
    stage: str
    done: int
    total: int
    item: str


class Finished(msgspec.Struct, tag=True):
    outcome: Any


class JobFailed(msgspec.Struct, tag=True):
    message: str
    exit_status: int


Event = Progressed | Finished | JobFailed


def main() -> None:
    events = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # A spec may print.

    def send(event: Event) -> None:
        events.write(msgspec.json.encode(event) + b"\n")
        events.flush()

    job: Job | MigrationJob = msgspec.json.decode(
        sys.stdin.buffer.readline(), type=Job | MigrationJob
    )
    threading.Thread(target=_end_with_the_caller, daemon=True).start()
    try:
        send(Finished(job.perform(lambda *state: send(Progressed(*state)))))
    except (AtenportError, OSError) as error:
        send(
            JobFailed(printable(str(error)), getattr(error, "exit_status", SetupError.exit_status))
        )


def _end_with_the_caller() -> None:
    """The engine closes stdin if the caller goes, even by SIGKILL."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGINT)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()
