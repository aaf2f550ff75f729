from typing import Annotated

from rich import box
from rich.table import Table
from rich.text import Text
from typer import Option

from atenport._base.names import DEVICES, LEGACY, PORTED
from atenport._base.text import printable
from atenport._cli import options
from atenport._ports.manifest.workspace import Workspace
from atenport._ports.status.records import LastRun
from atenport._ports.status.sources import left_to_write
from atenport._ports.status.standing import Standing
from atenport._report.terminal import new_console, say
from atenport._report.text import duration

_NONE = Text("none", "dim")


def status(
    op: options.Ops = None,
    device: Annotated[
        list[options.DeviceChoice] | None, Option(help="Keep to this device. Default: both.")
    ] = None,
    workspace: options.WorkspaceFolder = None,
) -> None:
    """Show where ops dispatch, and if their results still hold."""
    table = Table("op", "device", "dispatch", "parity", "timing", box=box.SIMPLE_HEAD)
    table.pad_edge = False
    notes: list[str] = []
    for each in Workspace(options.chosen_workspace(workspace)).select(op or None):
        for name in dict.fromkeys(options.device_names(device) or DEVICES):
            target = each.dispatch[name]
            # While legacy still serves, the question is whether the port is ready.
            standing = Standing(each, name, PORTED if target == LEGACY else target)
            table.add_row(each.name, name, target, _parity(standing), _timing(standing))
            if standing.verdict != "pass":
                notes += left_to_write(each, name, standing.implementation)
    console = new_console()
    console.print(table)
    for note in dict.fromkeys(notes):
        say(console, note, "yellow")


def _when(record: LastRun) -> str:
    return f"{record.finished.astimezone():%Y-%m-%d %H:%M}"


def _stale(record: LastRun) -> Text:
    return Text(f"stale: edited since {_when(record)}", "yellow")


def _parity(standing: Standing) -> Text:
    parity = standing.parity
    if parity is None:
        return _NONE
    if standing.verdict == "stale":
        return _stale(parity)
    facts = printable(f"{parity.cases} cases, torch {parity.torch}, {_when(parity)}")
    return Text(f"pass: {facts}", "green") if parity.passed else Text(f"FAIL: {facts}", "red")


def _timing(standing: Standing) -> Text:
    timing = standing.timing
    if timing is None:
        return _NONE
    if timing.sources != standing.sources:
        return _stale(timing)
    own, legacy = (timing.medians.get(party) for party in (standing.implementation, LEGACY))
    against = f", legacy {duration(legacy)}" if legacy else ""
    return Text(printable(f"{duration(own)}{against} ({timing.row})"))
