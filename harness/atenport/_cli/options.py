"""Options that several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from atenport._base.errors import AtenportError
from atenport._base.files import BUNDLED
from atenport._base.names import Device
from atenport._ports.manifest.workspace import Workspace, is_workspace
from atenport._report.model import Arguments


class DeviceChoice(StrEnum):
    cpu = "cpu"
    cuda = "cuda"


class RunnerChoice(StrEnum):
    auto = "auto"
    local = "local"
    container = "container"


def _op_names(context: Context) -> list[str]:
    try:
        return list(Workspace(chosen_workspace(context.params.get("workspace"))).ops)
    except AtenportError:  # The command itself will say what is wrong.
        return []


Runner = Annotated[
    RunnerChoice,
    Option(help="Where to build and run. auto takes the container if Docker can attach a GPU."),
]
LocalRunner = Annotated[
    RunnerChoice | None,
    Option(help="Where to build and run. Default: local, which has your own packages."),
]
Sanitize = Annotated[bool, Option("--sanitize", help="Run the CUDA cases under compute-sanitizer.")]
MigrationFolder = Annotated[
    Path | None,
    Option("--workspace", help="The migration's folder. Default: found from the current one."),
]
GpuNames = Annotated[
    str | None,
    Option(
        "--gpus",
        metavar="LIST",
        help="all, none, or indices, UUIDs or CDI names, such as 0,1. Default: all, if any.",
    ),
]
Ops = Annotated[
    list[str] | None,
    Option("--op", help="An op; repeat for more. Default: all.", autocompletion=_op_names),
]
Dtypes = Annotated[
    list[str] | None,
    Option("--dtype", help="Keep to this dtype, or add it to the examples'; repeat for more."),
]
Devices = Annotated[
    list[DeviceChoice] | None,
    Option(
        "--device", help="Require this device, and use no other. Default: all that are present."
    ),
]
WorkspaceFolder = Annotated[
    Path | None,
    Option(
        "--workspace",
        help="A folder with legacy/ and ported/. Default: this one if it is, or the bundled ops.",
    ),
]
Candidate = Annotated[
    str | None,
    Option(
        metavar="FILE.py:NAME", help="A callable to use in place of the port. Also MODULE:NAME."
    ),
]
ReferenceName = Annotated[
    str | None,
    Option(
        metavar="FILE.py:NAME",
        help="What the candidate should do, in place of a workspace's op. Also torch:NAME.",
    ),
]
ExamplesName = Annotated[
    str | None,
    Option(
        metavar="FILE.py:NAME",
        help="A list of valid calls, or a function that returns one. torch's own need none.",
    ),
]
ImplementationName = Annotated[
    str, Option(help="The manifest's implementation to use as the port.")
]
JsonFile = Annotated[
    Path | None, Option("--json", dir_okay=False, help="Write the result file here.")
]
JunitFile = Annotated[
    Path | None, Option("--junit", dir_okay=False, help="Also write JUnit XML here.")
]
ReportFolder = Annotated[
    Path | None,
    Option("--out", file_okay=False, help="Write result.json, report.html and report.md here."),
]


def chosen_workspace(given: Path | None) -> str | None:
    """None is the bundled one. A user's own op must never be taken for its bundled namesake."""
    if given is None and is_workspace(Path.cwd()) and Path.cwd().resolve() != BUNDLED:
        given = Path.cwd()
    return None if given is None else str(given)


def chosen_runner(given: RunnerChoice, arguments: Arguments) -> RunnerChoice | None:
    """A user's own kernel needs their own packages, so only a request takes it to the container."""
    return None if arguments.is_of_any_kernel and given == RunnerChoice.auto else given


def device_names(choices: list[DeviceChoice] | None) -> list[Device]:
    return [choice.value for choice in choices or ()]
