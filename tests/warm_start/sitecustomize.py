"""Hands a process that would begin by importing torch to a fork of one that has done so already.

The suite starts hundreds of them, and their imports would take a third of its time. This process
stays, in the fork's place: it passes signals on, and ends as the fork ends. The command line itself
always starts afresh, and so does everything under `pytest --cold-starts`.
"""

import os
import sys

VARIABLE = "WARM_START_FOLDER"
_WORKER = "atenport._engine.workers.server"
_PRELOADED = {
    "atenport._engine.workers.zygote": _WORKER,
    "atenport._migration.unrun.tracer": _WORKER,
    "atenport._migration.extension.surveyor": "torch",
}
# Variables that count while libraries load. A process shares its template only if they are equal.
_READ_EARLY = ("OMP", "MKL", "KMP", "GLIBC", "MALLOC", "LD_", "CUDA", "TORCH", "PYTORCH", "ATEN_")
_READ_EARLY += ("PYTHON", "LANG", "LC_")


def _starts_by_importing_torch(code):
    import ast

    for statement in ast.parse(code).body:
        match statement:
            case ast.Import(names) if any(each.name == "torch" for each in names):
                return True
            case ast.Import() | ast.ImportFrom() | ast.Expr(ast.Constant()):
                continue
        break
    return False


def _module_to_preload(words):
    match words:
        case ["-m", module, *_]:
            return _PRELOADED.get(module)
        case ["-c", code, *_]:
            return "torch" if _starts_by_importing_torch(code) else None
        case [script, *_] if script.endswith(".py"):
            with open(script, "rb") as file:
                return "torch" if _starts_by_importing_torch(file.read()) else None


def _connect(flags, module):
    import fcntl
    import hashlib
    import socket
    from importlib.util import find_spec

    with open("/proc/self/limits") as file:
        limits = file.read(), os.sched_getaffinity(0)
    settings = {n: v for n, v in os.environ.items() if n.startswith(_READ_EARLY)}
    del settings["PYTHONPATH"]
    packages = [getattr(find_spec(name), "origin", None) for name in ("torch", "atenport")]
    key = repr((sys.executable, flags, module, packages, sorted(settings.items()), limits))
    address = f"{os.environ[VARIABLE]}/{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    connection = socket.socket(socket.AF_UNIX)
    with open(f"{address}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if connection.connect_ex(address):
            _start_template(flags, module, address)
            connection.connect(address)
    return connection


def _start_template(flags, module, address):
    import subprocess

    script = os.path.join(os.path.dirname(__file__), "template.py")
    command = [sys.executable, *flags, script, module, address]
    subprocess.run(command, input=b"", capture_output=True, start_new_session=True)


def _hand_over(connection, words):
    import json
    import signal
    import socket

    listed = map(int, os.listdir("/proc/self/fd"))
    inherited = [
        n for n in listed if os.path.exists(f"/proc/self/fd/{n}") and os.get_inheritable(n)
    ]
    request = [words, inherited, dict(os.environ), os.getcwd(), os.umask(0), sys.path]
    socket.send_fds(connection, [b"."], inherited)
    connection.sendall(json.dumps(request).encode() + b"\n")
    replies = connection.makefile()
    fork = int(replies.readline())
    for descriptor in inherited:
        os.close(descriptor)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: os.kill(fork, number))
    code = int(replies.readline())
    if code < 0:
        if code != -signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)


def _main():
    flags, words = [], sys.orig_argv[1:]
    while words and words[0] in ("-P", "-B", "-u"):
        flags.append(words.pop(0))
    try:
        if not (module := _module_to_preload(words)):
            return
        connection = _connect(flags, module)
    except (OSError, SyntaxError):  # The process then meets the same fault, and reports it.
        return
    try:
        _hand_over(connection, words)
    finally:
        os._exit(1)  # Python would otherwise go on to run the program a second time.


def _is_recorded():
    """Its own sitecustomize then comes first, and has to run in the process that does the work."""
    folders = os.environ["PYTHONPATH"].split(os.pathsep)
    return sum(os.path.isfile(f"{folder}/sitecustomize.py") for folder in set(folders)) > 1


if os.environ.get(VARIABLE) and not _is_recorded():
    _main()
