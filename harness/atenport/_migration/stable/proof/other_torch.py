"""Runs a built working copy under another Python's torch, against the original's answers."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from filelock import FileLock

from atenport._base.errors import SetupError, UsageError
from atenport._base.files import PACKAGE, cache_folder
from atenport._engine.recordings.header import native_key
from atenport._migration import snapshots
from atenport._migration.extension.model import Build
from atenport._migration.parity import Findings
from atenport._migration.stable.facts import OtherTorch

_VERSION = re.compile(r"\d+\.\d+(\.\d+)?(\+\w+)?")
_OLDEST = (2, 10)
_START_SECONDS = 300


def find_python(given: str) -> str:
    """`given` is a Python, its environment's folder, or a version of torch to install."""
    if _VERSION.fullmatch(given):
        _require_stable(given)
        return _installed(given)
    path = Path(given, "bin/python") if Path(given).is_dir() else shutil.which(given)
    if not (path and os.access(path, os.X_OK)):
        raise UsageError(f"{given} is neither a Python nor a version of torch, such as 2.11.")
    python = os.path.abspath(path)  # Not resolved: an environment's Python is a link.
    asked = _run([python, "-I", "-c", "import torch; print(torch.__version__)"], _START_SECONDS)
    if asked.returncode or not (version := _VERSION.search(asked.stdout)):
        raise UsageError(f"{python} cannot import torch: {_last_line(asked)}")
    _require_stable(version[0])
    return python


def _require_stable(version: str) -> None:
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST:
        raise UsageError(f"A stable build needs torch 2.10 or later, and not {version}.")


def _installed(version: str) -> str:
    folder = cache_folder("torch") / version
    python, wanted = folder / "bin/python", f"torch=={version}{'.*' * (version.count('.') == 1)}"
    with FileLock(f"{folder}.lock"):
        if not (folder / "complete").exists():
            print(f"Installing {wanted} into {folder}", file=sys.stderr)
            for command in (
                [sys.executable, "-m", "venv", "--clear", str(folder)],
                [str(python), "-I", "-m", "pip", "install", wanted, "numpy"],
            ):
                if (done := _run(command, None)).returncode:
                    shutil.rmtree(folder, ignore_errors=True)
                    raise SetupError(f"Cannot install {wanted}: {_last_line(done)}")
            (folder / "complete").touch()
    return str(python)


def run_under(python: str, build: Build, outcome: Findings, seconds: float) -> OtherTorch:
    cases = []
    for agreed in outcome.agreed:
        header = agreed.call.header
        module, name, folder = header.module, header.name, header.folder
        if header.kind == "native" and (key := native_key(outcome.places, module, name)):
            (module, name), folder = outcome.places[key], "."
        call = {"module": module, "name": name, "folder": folder, "call": str(agreed.call.path)}
        call |= {"answer": str(agreed.answer or ""), "device": header.device}
        cases += [call | {"variant": each, "poison": agreed.poison} for each in agreed.variants]
    with tempfile.TemporaryDirectory(prefix="atenport-") as scratch:
        root = Path(scratch) / "tree"
        job = {"root": str(root), "cases": cases, "modules": _laid_out(build, root)}
        job |= {"folders": list(build.import_folders), "log": f"{scratch}/log"}
        Path(scratch, "job.json").write_text(json.dumps(job))
        portable = PACKAGE / "_engine/recordings/portable.py"
        command = [python, "-I", "-B", str(Path(__file__).with_name("other_side.py"))]
        limit = _START_SECONDS + seconds * len(outcome.agreed)
        done = _run([*command, str(portable), f"{scratch}/job.json"], limit)
        log = Path(scratch, "log")
        lines = list(map(json.loads, log.read_text().splitlines())) if log.exists() else []
    if not lines:
        return OtherTorch(python, not_run=[f"it does not start: {_last_line(done)}"])
    other = OtherTorch(python, lines[0])
    labels = ["loading", *(f"{Path(str(c['call'])).name}, {_name(c)}" for c in cases)]
    for label, (verdict, text) in zip(labels, lines[1:], strict=False):
        other.cases += verdict == "agrees"
        other.faults += [f"{label}: {text}"] * (verdict == "differs")
        other.not_run += [text] * (verdict == "not-run" and text not in other.not_run)
    if len(lines) <= len(labels) and not other.faults:
        other.faults.append(f"{labels[len(lines) - 1]}: the process ended: {_last_line(done)}")
    return other


def _name(case: dict[str, object]) -> str:
    variant = case["variant"]
    assert isinstance(variant, dict)
    return str(variant["name"])


def _laid_out(build: Build, root: Path) -> list[tuple[str, str, bool]]:
    """As a build in place leaves the tree. Gives each name and file, and if `load` builds it."""
    snapshots.restore(root, snapshots.take(Path(build.root))[0])
    for name, text in build.generated.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    modules = []
    for module in build.modules:
        is_jit = module.kind == "jit"
        file = root / ("../jit" if is_jit else "") / f"{module.location}.abi3.so"
        file.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(module.library, file)
        modules.append((module.name, os.path.normpath(file), is_jit))
    return modules


def _run(command: list[str], seconds: float | None) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command, input="", capture_output=True, text=True, errors="replace", timeout=seconds
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, "", str(error))


def _last_line(done: subprocess.CompletedProcess[str]) -> str:
    lines = done.stderr.strip().splitlines()
    return lines[-1] if lines and done.returncode >= 0 else f"status {done.returncode}"
