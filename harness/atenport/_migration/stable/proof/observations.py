"""Starts the prober on a build, and says what it saw of each native function."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from atenport._base.errors import SetupError
from atenport._base.files import python_path_for_children
from atenport._engine.recordings.header import Header, Recording
from atenport._migration.extension.model import Build

# The prober's children need the GPU, and one of torch's modules may ask for it on import.
_LEAVES_CUDA_UNSTARTED = {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"}


class TensorForm(Struct, frozen=True):
    shape: tuple[int, ...]
    dtype: str
    device: str
    is_contiguous: bool
    is_like: tuple[str, ...] = ()  # The arguments whose `empty_like` has its shape and strides.


class Sighting(Struct):
    """One call that gave an answer. An argument is `$0` or `$name`, and a list's item `$0[1]`."""

    change: str  # How it differs from a recorded call.
    tensors: dict[str, TensorForm]
    numbers: dict[str, int]
    results: list[TensorForm | None]  # None for what is no tensor.
    written: list[str]
    aliases: bool  # A result shares memory with an argument.
    resizes: bool  # It gives an argument another shape.
    is_differentiable: bool = False
    has_fake: bool = False
    fault: str = ""  # Of the schema or the fake kernel.


class ProbeJob(Struct):
    build: Build
    recordings: dict[str, list[str]]  # By entry point.
    wrappers: list[Header]  # Their modules may register fake kernels.
    verifies: bool
    seconds: float
    answer: str


def observe(
    build: Build, calls: Sequence[Recording], seconds: float, verifies: bool = False
) -> dict[str, list[Sighting]]:
    """By entry point. With `verifies`, each op's schema and fake kernel are checked too."""
    recordings: dict[str, list[str]] = {}
    for call in sorted(calls, key=lambda call: call.path.stat().st_size):
        if call.header.kind == "native" and (build.cuda or call.header.device == "cpu"):
            recordings.setdefault(call.header.entry, []).append(str(call.path))
    if not recordings:
        return {}
    with tempfile.TemporaryDirectory() as scratch:
        answer = Path(scratch) / "seen.json"
        wrappers = [call.header for call in calls if verifies and call.header.kind == "python"]
        job = ProbeJob(build, recordings, wrappers, verifies, seconds, str(answer))
        done = subprocess.run(
            [sys.executable, "-P", "-B", "-m", "atenport._migration.stable.proof.prober"],
            input=msgspec.json.encode(job),
            capture_output=True,
            env=os.environ | _LEAVES_CUDA_UNSTARTED | {"PYTHONPATH": python_path_for_children()},
        )
        if not answer.exists():
            lines = done.stderr.decode(errors="replace").strip().splitlines()
            why = lines[-1] if lines else f"status {done.returncode}"
            raise SetupError(f"Cannot vary the recorded calls: {why}")
        return msgspec.json.decode(answer.read_bytes(), type=dict[str, list[Sighting]])
