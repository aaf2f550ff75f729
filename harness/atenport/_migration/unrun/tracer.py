"""The process that makes the calls for trace.py. Native counts are written when it exits."""

import json
import os
import sys
from pathlib import Path
from types import FrameType
from typing import Any

import msgspec
import torch

from atenport._engine.recordings.header import read_header
from atenport._engine.workers.observe import check
from atenport._engine.workers.protocol import Setup
from atenport._migration.parity import WORKER, SideSources
from atenport._migration.parties import Side
from atenport._migration.unrun.trace import TraceJob


def main(job: TraceJob) -> None:
    root, lines = job.build.root + os.sep, set()

    def note(frame: FrameType, event: str, _: object) -> Any:
        file = frame.f_code.co_filename
        if event == "line":
            lines.add((file.removeprefix(root), frame.f_lineno))
        return note if file.startswith(root) else None

    sources = msgspec.to_builtins(SideSources(job.recordings, job.build))
    side = Side(Setup(WORKER, "the working copy", "cpu", sources))
    # A backward on CUDA would otherwise run in a thread that is not traced.
    with torch.autograd.set_multithreading_enabled(False):
        sys.settrace(note)
        for run in job.runs:
            device = read_header(side.folder / run.case.recording).device
            side.device = torch.device("cpu" if device == "cpu" else "cuda:0")
            list(check(side, run))
        sys.settrace(None)
    Path(job.answer).write_text(json.dumps(sorted(lines)))


if __name__ == "__main__":
    main(msgspec.json.decode(sys.stdin.buffer.read(), type=TraceJob))
