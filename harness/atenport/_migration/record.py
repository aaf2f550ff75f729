"""Runs a user's command or generator against the original, with the recorder inside it."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from atenport._base.errors import UsageError
from atenport._base.files import python_path_for_children, write_json
from atenport._migration.extension.model import Build

FORMAT = "atenport-record-job/1"
JOB_VARIABLE = "_ATENPORT_RECORD_JOB"
CALLED, LEFT_OUT = "called", "left-out"  # The marks.


class RecordingJob(Struct, frozen=True):
    format: str
    build: Build
    roots: list[str]  # Copies of the tree that its Python may be imported from.
    folder: str
    shapes: int
    max_bytes: int
    marks: str = ""  # A folder in which any of the command's processes may leave a mark.


class Ended(NamedTuple):
    status: int
    marks: list[str]


def generator_command(generator: str) -> list[str]:
    name = f"{generator}:generate" if generator.endswith(".py") else generator
    return [sys.executable, "-P", "-m", "atenport._migration.generate", name]


def run(command: Sequence[str], job: RecordingJob) -> Ended:
    """The command keeps the terminal, and the current folder."""
    paths = [str(Path(__file__).with_name("startup")), python_path_for_children()]
    with tempfile.TemporaryDirectory() as scratch:
        write_json(job_file := Path(scratch) / "job.json", replace(job, marks=scratch))
        settings = {
            "PYTHONPATH": os.pathsep.join(paths),
            "PYTHONDONTWRITEBYTECODE": "1",
            JOB_VARIABLE: str(job_file),
        }
        try:
            status = subprocess.run(command, env=os.environ | settings, check=False).returncode
        except OSError as error:
            raise UsageError(f"Cannot run {command[0]}: {error.strerror}") from None
        return Ended(status, [mark for mark in (CALLED, LEFT_OUT) if Path(scratch, mark).exists()])
