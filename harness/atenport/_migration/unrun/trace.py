"""Makes the agreed calls once more, on a build that counts its lines, and reads the counts."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from enum import IntEnum
from pathlib import Path

import msgspec

from atenport._base.errors import SetupError
from atenport._base.files import cache_folder, python_path_for_children
from atenport._engine.workers.protocol import Check
from atenport._migration.extension.model import Build
from atenport._migration.extension.toolchain import ExtensionToolchain
from atenport._toolchain.units import Library, Unit

# Only the build's scratch copy is counted, and not torch's headers.
_COUNTING = ("--coverage", "-fprofile-filter-files=atenport-")
_OF_NVCC = re.compile(r"__nv_|__sti__|__cuda|__device_stub")  # It adds these, on the user's lines.


class Ran(IntEnum):
    NO = 0
    PARTLY = 1  # The line may hold a branch that was not taken.
    WHOLLY = 2


Counts = dict[str, dict[int, Ran]]  # By file and line. A line that holds no code is left out.


class TraceJob(msgspec.Struct):
    build: Build
    recordings: str
    runs: list[Check]
    answer: str  # The file for the lines of Python that ran.


def counting(library: Library, toolchain: ExtensionToolchain) -> Library:
    """The same library, with GCC's counters."""
    if not toolchain.is_gcc:
        return library

    def counted(unit: Unit) -> Unit:
        flags = ["-O0", *_COUNTING]  # The optimizer would move code between lines.
        if unit.source.suffix == ".cu":
            flags = [f"-Xcompiler={flag}" for flag in flags]
        # The counts name their source, so a twin in another folder must not share its object.
        place = hashlib.sha256(os.fsencode(os.path.relpath(unit.source, toolchain.copy)))
        return replace(unit, defines=(*unit.defines, *flags, f"-DATENPORT_{place.hexdigest()}"))

    units = tuple(map(counted, library.units))
    return replace(library, units=units, link_flags=(*library.link_flags, "--coverage"))


def trace(
    build: Build, recordings: Path, runs: Sequence[Check], paths: Collection[str], seconds: float
) -> Counts:
    """Of the tree's `paths`. Python's lines are listed only if they ran."""
    with tempfile.TemporaryDirectory() as scratch:
        answer = Path(scratch) / "python.json"
        settings = {"GCOV_PREFIX": scratch, "GCOV_PREFIX_STRIP": "999"}
        _run(
            [sys.executable, "-P", "-B", "-m", "atenport._migration.unrun.tracer"],
            msgspec.json.encode(TraceJob(build, str(recordings), list(runs), str(answer))),
            os.environ | settings | {"PYTHONPATH": python_path_for_children()},
            seconds,
        )
        if not answer.exists():
            raise SetupError("The working copy ended the process that was counting its lines.")
        counts: Counts = defaultdict(dict)
        for path, line in json.loads(answer.read_text()):
            counts[path][line] = Ran.PARTLY
        for data in Path(scratch).glob("*.gcda"):
            for file, line, ran in _native_lines(data, seconds):
                # It lay in a scratch copy of the tree.
                tails = (file[at.end() :] for at in re.finditer(f"/{Path(build.root).name}/", file))
                if path := next((tail for tail in tails if tail in paths), None):
                    counts[path][line] = max(ran, counts[path].get(line, ran))
        return dict(counts)


def _native_lines(data: Path, seconds: float) -> Iterator[tuple[str, int, Ran]]:
    notes = data.with_suffix(".gcno")  # The compiler left it beside the object.
    notes.symlink_to(cache_folder("build") / notes.name)
    report = _run([_gcov(), "--json-format", "--stdout", str(data)], b"", None, seconds)
    for file in json.loads(report.decode(errors="surrogateescape"))["files"]:
        for line in file["lines"]:
            if not _OF_NVCC.search(line.get("function_name", "")):
                ran = Ran.PARTLY if line["unexecuted_block"] else Ran.WHOLLY
                name = os.path.normpath(file["file"])
                yield name, line["line_number"], ran if line["count"] else Ran.NO


def _gcov() -> str:
    """It reads only its own compiler's counts, and is named as that is: gcov-13 for g++-13."""
    twin, found = re.subn(r"[gc]\+\+(?=[-.\d]*$)", "gcov", os.environ.get("CXX", "").strip())
    return twin if found and shutil.which(twin) else "gcov"


def _run(command: list[str], given: bytes, env: dict[str, str] | None, seconds: float) -> bytes:
    failure = "Cannot count the lines that the recorded calls run"
    try:
        done = subprocess.run(command, input=given, capture_output=True, env=env, timeout=seconds)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SetupError(f"{failure}: {error}") from None
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines()
        raise SetupError(f"{failure}: {lines[-1] if lines else f'status {done.returncode}'}")
    return done.stdout
