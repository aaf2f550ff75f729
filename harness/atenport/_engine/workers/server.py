"""A worker's main loop."""

import importlib
import os
import resource
import sys
import traceback
import warnings
from collections.abc import Iterator
from multiprocessing.connection import Connection

import msgspec
import torch

from atenport._base.errors import AtenportError, SetupError
from atenport._engine.workers import protocol
from atenport._engine.workers.observe import check
from atenport._engine.workers.parties import Parties
from atenport._engine.workers.tensors import read_out_of_bounds
from atenport._toolchain.machine import probe


class _Server:
    parties: Parties | None = None

    def answer(self, request: protocol.Request) -> Iterator[protocol.Reply]:
        match request, self.parties:
            case protocol.Probe(), _:
                yield protocol.Probed(probe())
            case protocol.Setup() as setup, _:
                if setup.device == "cuda":
                    torch.cuda.set_device(setup.gpu)
                self.parties = loaded = importlib.import_module(setup.door).load(setup)
                yield loaded.ready
            case protocol.Stray(), Parties() as parties:
                read_out_of_bounds(parties.device)
                yield parties.ready
            case protocol.Check() as asked, Parties() as parties:
                yield from check(parties, asked)
            case protocol.Measure() as wanted, Parties() as parties:
                yield parties.measure(wanted)
            case protocol.Time() as timed, Parties() as parties:
                yield parties.time(timed)

    def failure(self, error: Exception) -> protocol.Failed:
        known = (self.parties and self.parties.blame(error)) or error
        if not isinstance(known, AtenportError):
            known = SetupError(f"A worker failed:\n{traceback.format_exc()}")
        return protocol.Failed(str(known), known.exit_status)


def serve(descriptor: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.simplefilter("ignore")
    channel, server, worker = Connection(descriptor), _Server(), os.getpid()
    decoder = msgspec.json.Decoder(protocol.Request)
    while True:
        try:
            request = decoder.decode(channel.recv_bytes())
        except EOFError:
            return
        try:
            for reply in server.answer(request):
                if os.getpid() != worker:  # A kernel forked, and its child returned.
                    os._exit(0)
                channel.send_bytes(msgspec.json.encode(reply))
        except Exception as error:
            channel.send_bytes(msgspec.json.encode(server.failure(error)))


if __name__ == "__main__":
    serve(int(sys.argv[1]))
