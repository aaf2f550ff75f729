"""The process that makes the calls for trace.py. Native counts are written when it exits."""

import json
import os
import sys
from pathlib import Path
from types import FrameType
from typing import Any

import msgspec
import torch

from atenport._migration.protocol import Load
from atenport._migration.server import Side
from atenport._migration.unrun.trace import Job


def main(job: Job) -> None:
    root, lines = job.build.root + os.sep, set()

    def note(frame: FrameType, event: str, _: object) -> Any:
        file = frame.f_code.co_filename
        if event == "line":
            lines.add((file.removeprefix(root), frame.f_lineno))
        return note if file.startswith(root) else None

    side = Side(Load(job.build))
    # A backward on CUDA would otherwise run in a thread that is not traced.
    with torch.autograd.set_multithreading_enabled(False):
        sys.settrace(note)
        for run in job.runs:
            side.answer(run)
        sys.settrace(None)
    Path(job.answer).write_text(json.dumps(sorted(lines)))


if __name__ == "__main__":
    main(msgspec.json.decode(sys.stdin.buffer.read(), type=Job))
