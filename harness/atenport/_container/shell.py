"""Joins this process's terminal, or its pipes, to a shell in the container."""

import os
import signal
import socket
import sys
import termios
import threading
import tty
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from docker.errors import APIError
from docker.utils.socket import STDERR, frames_iter

from atenport._container.engine import Engine
from atenport._container.gpus import Gpus
from atenport._container.image import Tell
from atenport._container.launch import Launch, Running, launched
from atenport._container.mounts import Mounts
from atenport._container.run import OUT_OF_MEMORY
from atenport._report.model import Container

_STDIN, _STDOUT = 0, 1


def open_shell(
    engine: Engine, image: Container, sources: Mounts, gpus: Gpus, command: str | None, tell: Tell
) -> int:
    """Returns the shell's exit status."""
    assert image.image_digest
    terminal = os.isatty(_STDIN) and os.isatty(_STDOUT)
    words = ["bash"] if command is None else ["bash", "-c", command]
    launch = Launch(image.image_digest, words, sources, gpus, terminal)
    with launched(engine, launch, tell) as container:
        with _raw_terminal(container) if terminal else nullcontext():
            threading.Thread(target=_send_input, args=(container.stream,), daemon=True).start()
            for channel, data in frames_iter(container.stream, terminal):
                output = (sys.stderr if channel == STDERR else sys.stdout).buffer
                output.write(data)
                output.flush()
        status, out_of_memory = container.wait()
    if out_of_memory:
        tell(OUT_OF_MEMORY)
    return status


def _send_input(stream: socket.socket) -> None:
    with suppress(OSError):
        while data := os.read(_STDIN, 1 << 16):
            stream.sendall(data)
    with suppress(OSError):
        stream.shutdown(socket.SHUT_WR)


@contextmanager
def _raw_terminal(container: Running) -> Iterator[None]:
    def resize(*_: object) -> None:
        size = os.get_terminal_size(_STDOUT)
        with suppress(APIError):  # A short command has ended already.
            container.engine.api.resize(container.name, size.lines, size.columns)

    settings = termios.tcgetattr(_STDIN)
    handler = signal.signal(signal.SIGWINCH, resize)
    try:
        tty.setraw(_STDIN, termios.TCSADRAIN)
        resize()
        yield
    finally:
        signal.signal(signal.SIGWINCH, handler)
        with suppress(termios.error):  # The terminal was closed.
            termios.tcsetattr(_STDIN, termios.TCSADRAIN, settings)
