"""A worker's main loop."""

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
from atenport._engine.workers.observe import Observer
from atenport._engine.workers.protocol import (
    Check,
    Failed,
    Probe,
    Probed,
    Ready,
    Reply,
    Request,
    Setup,
    Stray,
)
from atenport._engine.workers.tensors import read_out_of_bounds
from atenport._engine.workers.timing import time_parties
from atenport._ports.manifest.specs import blame_spec
from atenport._ports.parties import Parties
from atenport._toolchain.machine import probe


class _Server:
    parties: Parties
    observer: Observer | None = None

    def answer(self, request: Request) -> Iterator[Reply]:
        if isinstance(request, Probe):
            yield Probed(probe())
        elif isinstance(request, Setup):
            if request.device == "cuda":
                torch.cuda.set_device(request.gpu)
            self.parties = Parties(request)
            yield Ready(self.parties.forms)
        elif isinstance(request, Stray):
            read_out_of_bounds(self.parties.device)
            yield Ready(self.parties.forms)
        elif isinstance(request, Check):
            self.observer = self.observer or Observer(self.parties)
            yield from self.observer.check(request)
        else:
            yield time_parties(self.parties, request)


def serve(descriptor: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.simplefilter("ignore")
    channel, server, worker = Connection(descriptor), _Server(), os.getpid()
    decoder = msgspec.json.Decoder(Request)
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
            known = error if isinstance(error, AtenportError) else blame_spec(error)
            known = known or SetupError(f"A worker failed:\n{traceback.format_exc()}")
            channel.send_bytes(msgspec.json.encode(Failed(str(known), known.exit_status)))


if __name__ == "__main__":
    serve(int(sys.argv[1]))
