"""Imports a module, then forks and runs a program for each request of sitecustomize.py."""

import fcntl
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import sys
import types
from contextlib import suppress

_IDLE_SECONDS = 600  # In case pytest is killed, and so never removes the folder.
_MOST_DESCRIPTORS = 64


def serve(address):
    """Returns only in a fork, with its connection."""
    listener = socket.socket(socket.AF_UNIX)
    with suppress(FileNotFoundError):
        os.unlink(address)
    listener.bind(address)
    listener.listen()
    if os.fork():
        os._exit(0)
    for stream in (1, 2):  # Whoever started this waits for the end of both.
        os.dup2(0, stream)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    idle = 0
    while os.path.exists(address) and idle < _IDLE_SECONDS:
        idle += 1
        if select.select([listener], [], [], 1)[0]:
            connection, idle = listener.accept()[0], 0
            if os.fork() == 0:
                listener.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                return connection
            connection.close()
    os._exit(0)


def watch(fork, connection):
    """Reports how the fork ends, and kills it if the process that it stands for ends first."""
    with suppress(OSError):
        connection.sendall(b"%d\n" % fork)
        select.select([connection, os.pidfd_open(fork)], [], [])
    os.kill(fork, signal.SIGKILL)
    with suppress(OSError):
        connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1]))
    os._exit(0)


def take_the_place_of(connection):
    """Returns the words of the command line, in a process that has its descriptors and settings."""
    received = socket.recv_fds(connection, 1, _MOST_DESCRIPTORS)[1]
    with connection.makefile() as requests:
        words, numbers, environment, folder, umask, path = json.loads(requests.readline())
    if fork := os.fork():
        for descriptor in received:
            os.close(descriptor)
        watch(fork, connection)
    connection.close()
    aside = [fcntl.fcntl(each, fcntl.F_DUPFD_CLOEXEC, max(numbers) + 1) for each in received]
    for descriptor in received:
        os.close(descriptor)
    for descriptor, number in zip(aside, numbers, strict=True):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    os.umask(umask)
    sys.path[:] = path
    importlib.invalidate_caches()
    sys.modules["torch"].default_generator.seed()
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    return words


def run(first, *rest):
    own_folder = {"-m": os.getcwd(), "-c": ""}.get(first, os.path.dirname(os.path.realpath(first)))
    sys.path[:0] = [] if sys.flags.safe_path else [own_folder]
    if first == "-m":
        sys.argv = list(rest)
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    elif first == "-c":
        sys.argv = [first, *rest[1:]]
        main = sys.modules["__main__"] = types.ModuleType("__main__")
        exec(compile(rest[0], "<string>", "exec"), vars(main))
    else:
        sys.argv = [first, *rest]
        runpy.run_path(os.path.abspath(first), run_name="__main__")


if __name__ == "__main__":
    gc.disable()
    importlib.import_module(sys.argv[1])
    gc.freeze()
    gc.enable()
    run(*take_the_place_of(serve(sys.argv[2])))
