"""Imports torch once and forks workers, so that replacing a crashed one takes milliseconds.

Each worker has a keeper process. It reports how the worker ended, and kills the worker's process
group when the run closes its socket, as even a run that is killed does.
"""

import gc
import importlib
import os
import select
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn


def main() -> None:
    gc.disable()  # torch's million objects stay for good, so no collection needs to visit them.
    serve = importlib.import_module("atenport._engine.workers.server").serve
    if door := sys.argv[2]:
        importlib.import_module(door)
    gc.freeze()
    gc.enable()
    control = socket.socket(fileno=int(sys.argv[1]))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        request, descriptors, _, _ = socket.recv_fds(control, 1 << 16, 3)
        if not request:
            os._exit(0)
        if os.fork() == 0:
            control.close()
            wrapper = [os.fsdecode(word) for word in request.split(b"\0")[1:]]
            _keep(serve, wrapper, *descriptors)
        for descriptor in descriptors:
            os.close(descriptor)


def _keep(
    serve: Callable[[int], None], wrapper: list[str], channel: int, output: int, status: int
) -> NoReturn:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    worker = os.fork()
    if worker == 0:
        os.close(status)
        _work(serve, wrapper, channel, output)
    os.close(channel)
    os.close(output)
    with suppress(OSError):
        os.setpgid(worker, worker)
    while not os.waitid(os.P_PID, worker, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        if select.select([status], [], [], 0.01)[0]:
            break
    for kill in (os.killpg, os.kill):
        with suppress(OSError):
            kill(worker, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
    with suppress(OSError):
        os.write(status, str(code).encode())
    os._exit(0)


def _work(serve: Callable[[int], None], wrapper: list[str], channel: int, output: int) -> NoReturn:
    code = 1
    try:
        os.setpgid(0, 0)
        for stream in (1, 2):
            os.dup2(output, stream)
        os.set_inheritable(channel, bool(wrapper))
        if wrapper:
            module = [sys.executable, "-P", "-m", "atenport._engine.workers.server", str(channel)]
            os.execvp(wrapper[0], [*wrapper, *module])
        serve(channel)
    except SystemExit as request:
        code = request.code if isinstance(request.code, int) else int(request.code is not None)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


if __name__ == "__main__":
    main()
