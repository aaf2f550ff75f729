"""The caller's side of a run in a container."""

import queue
import socket
import threading
import time
from contextlib import suppress

import msgspec
from docker.utils.socket import STDOUT, frames_iter

from atenport._base.errors import SetupError, UsageError
from atenport._base.names import Progress
from atenport._container.engine import Engine
from atenport._container.gpus import Gpus
from atenport._container.image import Tell
from atenport._container.inside import Event, Finished, JobFailed, Progressed
from atenport._container.job import AnyJob, T
from atenport._container.launch import Launch, Running, launched
from atenport._report.model import Container

OUT_OF_MEMORY = (
    "The container ran out of memory, and the kernel killed a process in it. "
    "Lower MAX_JOBS, or give the engine more memory."
)
_COMMAND = ("python", "-P", "-m", "atenport._container.inside")
_GRACE_SECONDS = 15
_MAX_LAST_WORDS = 1000

_Inbox = queue.SimpleQueue[Event | str | None]  # Events, stray lines, and the end.


def run_in_container(
    engine: Engine, image: Container, job: AnyJob[T], gpus: Gpus, progress: Progress, tell: Tell
) -> T:
    assert image.image_digest
    sources = job.sources()
    with launched(engine, Launch(image.image_digest, _COMMAND, sources, gpus), tell) as container:
        with suppress(ConnectionError):  # It ended at once, and its status says why.
            container.stream.sendall(msgspec.json.encode(job) + b"\n")
        outcome = _follow(container, progress, tell)
        status, out_of_memory = container.wait()

    if isinstance(outcome, Finished):
        if out_of_memory:
            tell(f"{OUT_OF_MEMORY} It is the cause of a crash by signal 9 below.")
        return job.received(outcome.outcome, image)
    if out_of_memory:
        raise SetupError(OUT_OF_MEMORY)
    if outcome is None:
        raise SetupError(f"The container ended with status {status} before it had a result.")
    is_usage = outcome.exit_status == UsageError.exit_status
    raise (UsageError if is_usage else SetupError)(outcome.message)


def _follow(container: Running, progress: Progress, tell: Tell) -> Finished | JobFailed | None:
    """A first Ctrl-C is passed on, so that the results so far come back. A second one raises."""
    inbox = _Inbox()
    threading.Thread(target=_read, args=(container.stream, inbox), daemon=True).start()
    outcome, deadline = None, None
    while True:
        try:
            match item := inbox.get(timeout=deadline and max(deadline - time.monotonic(), 0)):
                case None:
                    break
                case str():
                    if not deadline:  # Ctrl-C during its imports gets only a traceback.
                        tell(item)
                case Progressed():
                    progress(item.stage, item.done, item.total, item.item)
                case _:
                    outcome = item
        except (KeyboardInterrupt, queue.Empty):
            if deadline:
                raise KeyboardInterrupt from None
            deadline = time.monotonic() + _GRACE_SECONDS
            container.interrupt()
    if deadline and not isinstance(outcome, Finished):
        raise KeyboardInterrupt
    return outcome


def _read(stream: socket.socket, inbox: _Inbox) -> None:
    """In a thread, since Ctrl-C in the middle of a frame would lose the place in the stream."""
    pending: dict[int, bytes] = {}
    try:
        for channel, data in frames_iter(stream, tty=False):
            *lines, pending[channel] = (pending.get(channel, b"") + data).split(b"\n")
            for line in lines:
                inbox.put(_decode(line) if channel == STDOUT else line.decode(errors="replace"))
    except (OSError, ValueError):
        pass  # The connection is closed. The container's state says what became of it.
    finally:
        for last_words in filter(None, pending.values()):  # A crash leaves its line unfinished.
            inbox.put(last_words.decode(errors="replace")[:_MAX_LAST_WORDS])
        inbox.put(None)


def _decode(line: bytes) -> Event | str:
    try:
        event: Event = msgspec.json.decode(line, type=Event)
    except msgspec.DecodeError:
        return line.decode(errors="replace")
    return event
