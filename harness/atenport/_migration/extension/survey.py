"""Asks a tree's build scripts what they build, in another process: this one imports no torch."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec

from atenport._base.errors import SetupError
from atenport._base.files import python_path_for_children
from atenport._migration.extension.model import Kind
from atenport._migration.extension.recipe import Survey


class Request(msgspec.Struct):
    root: str
    scripts: list[tuple[str, Kind]]
    compat: bool
    cuda: bool | None


def survey(request: Request) -> Survey:
    with tempfile.NamedTemporaryFile() as answer, tempfile.TemporaryFile() as log:
        done = subprocess.run(
            [
                sys.executable,
                "-P",
                "-B",
                "-m",
                "atenport._migration.extension.surveyor",
                answer.name,
            ],
            input=msgspec.json.encode(request),
            stdout=subprocess.DEVNULL,
            stderr=log,
            env=dict(os.environ, PYTHONPATH=python_path_for_children()),
        )
        if done.returncode != 0:
            log.seek(0)
            lines = log.read().decode(errors="replace").strip().splitlines()
            cause = lines[-1] if lines else f"status {done.returncode}"
            raise SetupError(f"Cannot run the build scripts: {cause}")
        return msgspec.json.decode(Path(answer.name).read_bytes(), type=Survey)
