"""The run's side of a worker: starting it, and telling a reply from a crash, a hang or a flood."""

import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection
from typing import Any, Self, TypeVar, cast

import msgspec

from atenport._base.errors import SetupError, UsageError
from atenport._base.files import python_path_for_children
from atenport._engine.problems import Problem, Sign
from atenport._engine.symptoms import Symptom
from atenport._engine.workers.protocol import (
    COMPILE_ENDS,
    COMPILE_STARTS,
    Failed,
    Message,
    Probe,
    Probed,
    Reply,
)
from atenport._toolchain.machine import Machine

R = TypeVar("R", bound=Reply)

START_SECONDS = 900  # Importing a candidate may compile it.
_FLOOD_BYTES = 4 << 20
_KEPT_BYTES = 1 << 16
_SIGN_OF_CODE: dict[int, Sign] = {0: "clean-exit", -signal.SIGKILL: "killed"}


@cache
def _decoder(reply_type: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(reply_type | Failed)


class Interrupted(Exception):
    pass


class Died(Exception):
    def __init__(self, symptom: Symptom, cause: str, output: str, sign: Sign = "") -> None:
        starts, ends = COMPILE_STARTS.decode(), COMPILE_ENDS.decode()
        is_compiling = symptom == "hang" and output.rfind(starts) > output.rfind(ends)
        output = output.replace(starts, "").replace(ends, "")
        last_lines = [line[:200] for line in output.strip().splitlines()[-3:]]
        super().__init__("\n".join([cause, *last_lines]))
        self.problem = Problem(symptom, str(self), sign="compiling" if is_compiling else sign)


class Zygote:
    def __init__(self, shares_cores: bool = False, door: str = "", **environment: str) -> None:
        """`shares_cores` stops idle OpenMP threads from spinning on other workers' cores.
        The module `door` is imported ahead of the workers that need it."""
        policy = {"OMP_WAIT_POLICY": "passive"} if shares_cores else {}
        self.interrupted = threading.Event()
        self._control, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        search = {"PYTHONPATH": python_path_for_children()}
        module = ["-m", "atenport._engine.workers.zygote", str(theirs.fileno()), door]
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", *module],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                env=policy | dict(os.environ) | search | environment,
                start_new_session=True,  # Ctrl-C is for the run, which then ends its workers.
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._control.close()
        self._process.kill()
        self._process.wait()
        self._log.close()

    def fork(self, wrapper: Sequence[str], descriptors: list[int]) -> None:
        with suppress(OSError):  # If the zygote is gone, the worker's first reply says so.
            socket.send_fds(
                self._control, [b"\0".join(map(os.fsencode, ["fork", *wrapper]))], descriptors
            )

    def probe(self) -> Machine:
        with Worker(self) as worker:
            try:
                return worker.ask(Probe(), Probed, START_SECONDS).machine
            except Died as death:
                self._log.seek(0)
                lines = self._log.read().decode(errors="replace").strip().splitlines()
                cause = lines[-1] if lines else death
                raise SetupError(
                    f"Cannot start torch: {cause}\nRun: pip install 'torch>=2.11'"
                ) from None


class Worker:
    def __init__(self, zygote: Zygote, wrapper: Sequence[str] = ()) -> None:
        self._interrupted = zygote.interrupted
        pairs = [socket.socketpair() for _ in range(2)]
        (channel, _), (self._status, _) = pairs
        self._output, their_output = os.pipe()
        zygote.fork(wrapper, [pairs[0][1].fileno(), their_output, pairs[1][1].fileno()])
        for _, theirs in pairs:
            theirs.close()
        os.close(their_output)
        self._channel = Connection(channel.detach())
        self.output = b""  # The end of what the last request printed.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def ask(self, request: Message, reply_type: type[R], seconds: float) -> R:
        self.send(request)
        return self.receive(reply_type, seconds)

    def send(self, request: Message) -> None:
        with suppress(OSError):  # receive() finds out why.
            self._channel.send_bytes(msgspec.json.encode(request))

    def receive(self, reply_type: type[R], seconds: float) -> R:
        deadline = time.monotonic() + seconds
        self.output, printed = b"", 0
        watched = [self._output, self._channel.fileno(), self._status.fileno()]
        while True:
            if self._interrupted.is_set():
                raise Interrupted
            ready = select.select(watched, [], [], 0.1)[0]
            if self._output in ready:
                printed += (count := self._read_output())
                if not count:
                    watched.remove(self._output)
                if printed > _FLOOD_BYTES:
                    raise self._died(
                        "flood", f"printed more than {_FLOOD_BYTES >> 20} MiB in one call"
                    )
            elif self._channel.fileno() in ready:
                try:
                    data = self._channel.recv_bytes()
                    reply = _decoder(cast(Hashable, reply_type)).decode(data)
                except (EOFError, OSError, msgspec.DecodeError):
                    raise self._crashed() from None
                if isinstance(reply, Failed):
                    raise (UsageError if reply.exit_status == 2 else SetupError)(reply.message)
                assert isinstance(reply, reply_type)
                return reply
            elif ready:
                raise self._crashed()
            if time.monotonic() > deadline:
                raise self._died("hang", f"gave no answer in {seconds:g} s")

    def close(self) -> int | None:
        """Ends the worker and all that it started, and returns its exit code."""
        if self._channel.closed:
            return None
        code = b""
        with self._status, suppress(OSError):
            self._status.shutdown(socket.SHUT_WR)
            self._status.settimeout(10)
            code = self._status.recv(16)
        self._channel.close()
        os.close(self._output)
        return int(code) if code else None

    def _read_output(self) -> int:
        data = os.read(self._output, _KEPT_BYTES)
        self.output = (self.output + data)[-_KEPT_BYTES:]
        return len(data)

    def _died(self, symptom: Symptom, cause: str, sign: Sign = "") -> Died:
        self.close()
        return Died(symptom, cause, self.output.decode(errors="replace"), sign)

    def _crashed(self) -> Died:
        select.select([self._status], [], [], 5)  # Let it end by itself, to learn how.
        if select.select([self._output], [], [], 0)[0]:
            self._read_output()
        code = self.close() or 0
        cause = (
            f"killed by signal {-code} ({signal.strsignal(-code)})"
            if code < 0
            else f"exited with status {code}"
        )
        return self._died("crash", cause, _SIGN_OF_CODE.get(code, ""))
