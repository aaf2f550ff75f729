"""What a result depends on in the workspace, and what a skeleton there still lacks."""

import hashlib
import re
from pathlib import Path

import msgspec
from msgspec.structs import asdict

from atenport._base.names import LEGACY, Device
from atenport._ports.generators.saved import saved_cases
from atenport._ports.libraries import library_of
from atenport._ports.manifest.model import Op
from atenport._ports.manifest.workspace import Workspace
from atenport._report.model import Result
from atenport._toolchain.units import Unit

_LEFT_TO_WRITE = re.compile(r'left to write: [^"]*')
# A benchmark's other keys count only if they are set, so that a new one makes no record stale.
_ALWAYS_HASHED = [
    "shape",
    "ops",
    "forms",
    "dtypes",
    "layouts",
    "args",
    "shapes",
    "overload",
    "list_dtypes",
]


def truth_text(op: Op) -> bytes:
    path = op.family.truth_file
    return path.read_bytes() if path.exists() else b""


def sources_hash(op: Op, device: Device, implementation: str) -> str:
    """Leaves out what cannot change a result: the dispatch, comments and other implementations."""
    family = op.family
    names = [name for name in (implementation, LEGACY) if name in family.implementations]
    benchmarks = [
        {key: value for key, value in asdict(row).items() if value or key in _ALWAYS_HASHED}
        for row in op.benchmarks
    ]
    facts = (
        [schema.text for schema in op.schemas.values()],
        (op.dtypes, op.differences, benchmarks, family.surveyed_torch),
        truth_text(op),
        *op.huge,
        saved_cases(op),
        [family.implementations[name].dtypes for name in names],
        [
            unit.content_hash()
            for name in names
            for unit in library_of(family, name, with_cuda=device == "cuda").units
        ],
    )
    return hashlib.sha256(msgspec.json.encode(facts, order="sorted")).hexdigest()[:16]


def left_to_write(op: Op, device: Device, implementation: str) -> list[str]:
    """The stubs of `atenport new` that still stand, each with its file and line."""
    family = op.family
    files: dict[Path, bytes] = {}
    for name in (LEGACY, implementation):
        for source in family.sources(name) if name in family.implementations else ():
            unit = Unit(source)  # With no include folders, it keeps to the family's own files.
            if device == "cuda" or not unit.needs_cuda:
                files |= unit.files()
    files[family.truth_file] = truth_text(op)
    return [
        f"{path}:{number}: {found[0]}"
        for path, text in files.items()
        for number, line in enumerate(text.decode(errors="replace").splitlines(), 1)
        if (found := _LEFT_TO_WRITE.search(line))
    ]


def stubs_behind(result: Result) -> list[str]:
    """What is left to write in the ops that failed."""
    arguments = result.arguments
    failed = [row for row in result.results if row.verdict == "fail"]
    if arguments.candidate or arguments.opinfo or not failed:
        return []
    workspace = Workspace(arguments.workspace)
    stubs = (left_to_write(workspace.op(r.op), r.device, arguments.implementation) for r in failed)
    return list(dict.fromkeys(line for lines in stubs for line in lines))
