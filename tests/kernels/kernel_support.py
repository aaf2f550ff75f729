"""Checks a kernel in this process's one zygote, since importing torch anew would take longest."""

from contextlib import nullcontext
from functools import cache
from pathlib import Path
from unittest.mock import patch

import atenport
from atenport._engine.workers.process import Zygote
from atenport._report.merge import read_result
from support import GALLERY

LAYERS = GALLERY / "layers.py"


@cache
def _zygote(**options):
    return Zygote(**options)  # It ends with this process.


def layer(name):
    return name if name is ... or ":" in name else f"{LAYERS}:{name}"


def check(*callables, findings=3, **options):
    """The report, and the one row of its result file. It stops after so many `findings`."""
    with (
        patch("atenport._kernels.run.Zygote", lambda **given: nullcontext(_zygote(**given))),
        patch("atenport._kernels.row._ENOUGH_FINDINGS", findings),
    ):
        report = atenport.check(*callables, **{"device": "cpu"} | options)
    [row] = read_result(Path(report.result_file)).results
    return report, row
