"""Makes what a migration leaves behind: a patch, and a test that needs only torch and pytest."""

import json
import re
import shlex
from pathlib import Path, PurePosixPath

from atenport._base.errors import UsageError
from atenport._base.files import PACKAGE
from atenport._engine.recordings.header import native_key
from atenport._migration import snapshots
from atenport._migration.extension.cmake import BUILD_FOLDER
from atenport._migration.extension.model import Build
from atenport._migration.parity import Findings
from atenport._migration.workspace import Migration

FORMAT = "atenport-exported-calls/1"
_PORTABLE = PACKAGE / "_engine/recordings/portable.py"
_CMAKE = (
    f"cmake -B {BUILD_FOLDER} -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH="
    "\"$(python -c 'import torch; print(torch.utils.cmake_prefix_path)')\""
    f" && cmake --build {BUILD_FOLDER}"
)


def patch(workspace: Migration) -> bytes:
    original, work = workspace.after(0), workspace.working_copy()
    if names := snapshots.unpatchable(original, work):
        raise UsageError(f"A patch cannot change a library: {', '.join(names)}")
    return snapshots.diff(original, work)


def drifted(workspace: Migration) -> list[str]:
    """The files that the patch changes, and that the repository has changed since init."""
    original, source = workspace.after(0), Path(workspace.state.source)
    if not source.is_dir():
        return []
    touched = snapshots.changed(original, workspace.working_copy())
    return sorted(set(touched) & set(snapshots.changed(original, snapshots.take(source)[0])))


def files_of_test(
    outcome: Findings, build: Build, test: str, data: str
) -> tuple[dict[str, bytes | Path], int]:
    """The file `test` and those in the folder `data`, and how many tests they hold."""
    # An extension that is built in place is found by its name, from the folder above its package.
    folders = {
        module.label: str(PurePosixPath(module.location).parents[module.name.count(".")])
        for module in build.modules
        if module.kind != "jit"
        and module.name.count(".") < len(PurePosixPath(module.location).parents)
    }
    entries, files, tests = [], {}, 0
    for agreed in outcome.agreed:
        call, header = agreed.call.path, agreed.call.header
        native = header.kind == "native"
        key = native_key(outcome.places, header.module, header.name) if native else None
        module, name = outcome.places[key] if key else (header.module, header.name)
        labels = (label for label in folders if f"{key}".startswith(f"{label}."))
        label = max(labels, key=len, default="")
        if native and not label:
            continue  # What cpp_extension.load() builds has no name to import. Its wrappers do.
        answer = (
            f"{call.stem}-answer{'-gradients' * (call.name in files)}.zip"
            if agreed.answer
            else None
        )
        files[call.name] = call
        tests += len(agreed.variants)
        if answer and agreed.answer:
            files[answer] = agreed.answer
        entries.append(
            {
                "module": module,
                "name": name,
                "folder": folders[label] if native else header.folder,
                "device": header.device,
                "call": call.name,
                "answer": answer,
                "poison": agreed.poison,
                "variants": agreed.variants,
            }
        )
    index = {
        "format": FORMAT,
        "folders": sorted(set(folders.values())),
        "libraries": [
            f"{m.location}.so"
            for m in build.modules
            if m.kind == "cmake" and not m.is_python_module
        ],
        "calls": entries,
    }
    listing = json.dumps(index, indent=1).encode() + b"\n"
    exported: dict[str, bytes | Path] = {f"{data}/{name}": path for name, path in files.items()}
    exported[f"{data}/index.json"] = listing
    exported[test] = _test_source().replace("parity_calls", data).encode()
    return exported, tests


def build_commands(build: Build) -> list[str]:
    """To be run in the repository, one for each script that builds in place."""
    commands = []
    for script in dict.fromkeys(PurePosixPath(m.script) for m in build.modules if m.kind != "jit"):
        options = ["build_ext", "--inplace"] if script.name.startswith("setup") else []
        command = (
            shlex.join(["python", script.name, *options]) if script.suffix == ".py" else _CMAKE
        )
        folder = shlex.quote(str(script.parent))
        commands.append(command if folder == "." else f"(cd {folder} && {command})")
    return commands


def _test_source() -> str:
    """The template, with the code of portable.py, and the imports of both at the top."""
    sources = [
        path.read_text() for path in (_PORTABLE, Path(__file__).with_name("test_parity.py.in"))
    ]
    imports = re.compile(r"^(?:import|from) \S+(?: import .*)?\n", re.MULTILINE)
    lines = {line for source in sources for line in imports.findall(source)}
    others = {"import pytest\n", "import torch\n"}
    standard = sorted(lines - others, key=lambda line: (line.startswith("from"), line))
    (_, *_, code), (docstring, *_, tests) = map(imports.split, sources)
    return "".join([docstring, *standard, "\n", *sorted(others), code, "\n", tests])
