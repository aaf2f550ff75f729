"""What the tests share: running the command line, reading results and making small workspaces."""

import os
import shutil
import subprocess
import sys
import textwrap
import time
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from unittest.mock import patch

import atenport
from atenport._engine.workers.process import Zygote
from atenport._ports.door import WORKER
from atenport._report.merge import read_result

ROOT = Path(__file__).resolve().parents[1]
GALLERY = ROOT / "tests" / "gallery"
TIMEOUT = 900  # A cold build on a slow machine has to fit.
COLD_START = {"WARM_START_FOLDER": ""}  # See warm_start/sitecustomize.py.


def environment(**settings):
    """The package need not be installed, so children find it through PYTHONPATH."""
    paths = filter(None, (str(ROOT / "harness"), os.environ.get("PYTHONPATH")))
    given = {name: str(value) for name, value in settings.items()}
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths), "NO_COLOR": "1"} | given


def start_python(*arguments, env=None, **options):
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=environment(**env or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    )


def start_cli(*arguments, **options):
    return start_python("-m", "atenport", *arguments, **options)


def finish(process, status=None):
    """The finished process. Its `stdout` holds both streams."""
    with process:
        try:
            output, _ = process.communicate(timeout=TIMEOUT)
        finally:
            process.kill()
    assert status in (None, process.returncode), f"status {process.returncode}:\n{output}"
    return subprocess.CompletedProcess(process.args, process.returncode, output)


def python(*arguments, status=None, **options):
    return finish(start_python(*arguments, **options), status)


def cli(*arguments, status, **options):
    """Runs `atenport`, which must exit with `status` and no traceback, and returns its output."""
    output = finish(start_cli(*arguments, **options), status).stdout
    assert "Traceback (most recent call last)" not in output, output
    return output


@cache
def _zygote(**options):
    return Zygote(**options)  # It ends with this process.


def check(op, candidate=..., dtypes=(), device="cpu", workspace=None):
    """Runs the default level, and returns the report and the one row of its result file."""
    _zygote(shares_cores=True, door=WORKER).interrupted.clear()  # An error sets it.
    # Importing torch for each run would double the gallery's time. Workers are still fresh.
    with patch("atenport._ports.parity.Zygote", lambda **options: nullcontext(_zygote(**options))):
        report = atenport.check(op, candidate, dtypes=dtypes, device=device, workspace=workspace)
    [row] = read_result(Path(report.result_file)).results
    return report, row


def copy_with_triu_on_legacy(folder):
    for side in ("legacy", "ported"):
        shutil.copytree(ROOT / side / "triangular", folder / side / "triangular")
    manifest = folder / "ported/triangular/op.yaml"
    manifest.write_text(manifest.read_text().replace("{cpu: ported", "{cpu: legacy", 1))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"))
    return path


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)


def with_any_tie(result, sample):
    """topk's indices become the elements that they name in an OpInfo sample: ties are free."""
    if type(result).__name__ != "topk":
        return result
    dim = sample.args[1] if len(sample.args) > 1 else -1
    return result.values, sample.input.gather(dim, result.indices)
