"""The last parity and timing of each op on each device, with the hash of the sources that they saw.

They lie in the cache, since a workspace may be installed or read-only. Losing one costs a run.
"""

import hashlib
import os
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from msgspec import Struct

from atenport._base.errors import UsageError
from atenport._base.files import BUNDLED, cache_folder, read_json, write_json
from atenport._base.names import Device
from atenport._engine.results import Row
from atenport._ports.manifest.model import Op
from atenport._report.model import Level, Result


class LastRun(Struct, kw_only=True):
    format: str
    sources: str
    finished: datetime
    torch: str


class LastParity(LastRun, kw_only=True):
    passed: bool
    cases: int
    level: Level
    seed: int
    budget: float
    sanitize: bool


class LastTiming(LastRun, kw_only=True):
    row: str
    medians: dict[str, float]


R = TypeVar("R", bound=LastRun)
_FORMATS: dict[type[LastRun], str] = {
    LastParity: "atenport-last-parity/1",
    LastTiming: "atenport-last-timing/1",
}


def last(kind: type[R], op: Op, device: Device, implementation: str) -> R | None:
    return _read(kind, _path(kind, op.family.workspace, op.name, device, implementation))


def record(result: Result) -> None:
    """Keeps what a run of parity or bench shows of the workspace's own implementation."""
    arguments = result.arguments
    if arguments.candidate or arguments.opinfo or arguments.command == "replay":
        return
    workspace = Path(arguments.workspace).resolve() if arguments.workspace else BUNDLED
    for row in result.results:
        key = workspace, row.op, row.device, arguments.implementation
        if arguments.command == "parity" and row.verdict != "not-run":
            _record_parity(_path(LastParity, *key), result, row)
        if timing := _timing_of(result, row):
            path = _path(LastTiming, *key)
            if not _is_outdated(timing, _read(LastTiming, path)):
                write_json(path, timing)


def _is_outdated(new: LastRun, old: LastRun | None) -> bool:
    """`report` may join shards long after they ran."""
    return old is not None and old.finished > new.finished


def _record_parity(path: Path, result: Result, row: Row) -> None:
    arguments = result.arguments
    new = LastParity(
        format=_FORMATS[LastParity],
        sources=row.sources,
        finished=result.finished,
        torch=result.environment.torch,
        passed=row.verdict == "pass",
        cases=row.cases,
        level=arguments.level,
        seed=arguments.seed,
        budget=arguments.budget,
        sanitize=arguments.sanitize,
    )
    is_shard = len(arguments.shards) < arguments.shard_count
    if new.passed and (arguments.dtypes or arguments.narrowing or is_shard):
        return  # Part of the cases can show a failure, but never a pass.
    with FileLock(f"{path}.lock"):
        old = _read(LastParity, path)
        failed_before = old and not old.passed and old.sources == new.sources
        if _is_outdated(new, old) or (old and failed_before and not _repeats(new, old)):
            return
        if not (new.passed and new.sanitize):
            write_json(path, new)
        elif failed_before:  # That run compared nothing with legacy, so it only lifts a failure.
            path.unlink()


def _repeats(new: LastParity, old: LastParity) -> bool:
    same_cases = new.seed == old.seed and old.level in ("default", new.level)
    return same_cases and new.cases >= old.cases and new.sanitize == old.sanitize


def _timing_of(result: Result, row: Row) -> LastTiming | None:
    for timing in result.timings:
        if (timing.op, timing.device) == (row.op, row.device) and timing.subject in timing.medians:
            return LastTiming(
                format=_FORMATS[LastTiming],
                sources=row.sources,
                finished=result.finished,
                torch=result.environment.torch,
                row=f"{timing.name}, {timing.form}, {timing.dtype}",
                medians=timing.medians,
            )
    return None


def _path(kind: type[LastRun], workspace: Path, *names: str) -> Path:
    key = b"\0".join(map(os.fsencode, (_FORMATS[kind], str(workspace), *names)))
    return cache_folder("status") / f"{hashlib.sha256(key).hexdigest()[:24]}.json"


def _read(kind: type[R], path: Path) -> R | None:
    try:
        return read_json(path, {_FORMATS[kind]: kind})
    except UsageError:  # Absent or damaged: either way nothing is known.
        return None
