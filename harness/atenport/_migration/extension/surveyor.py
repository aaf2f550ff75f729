"""The process that learns what a tree builds. It imports torch once, and forks for each script."""

import multiprocessing
import sys
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import msgspec

from atenport._base.errors import AtenportError, SetupError
from atenport._migration.extension import cmake
from atenport._migration.extension.model import Kind, Unbuilt
from atenport._migration.extension.recipe import Recipe, Survey
from atenport._migration.extension.stand_ins import Notes, ScriptRun
from atenport._migration.extension.survey import Request
from atenport._toolchain.machine import Machine, probe
from atenport._toolchain.toolchain import Toolchain

_SCRIPT_SECONDS = 300
_MOST_MOCKS = 20


def survey(request: Request) -> Survey:
    machine = probe()
    cuda = can_run_cuda(machine) if request.cuda is None else request.cuda
    cuda_home = str(Toolchain(machine, cuda).cuda_home)
    result = Survey(machine, cuda, [], [], [])
    for script, kind in (each for each in request.scripts if each[1] != "cmake"):
        notes = _notes_of(request, script, kind, cuda_home if cuda else None)
        # With no GPU, many scripts refuse to go on, or ask for an extension with no sources.
        if not cuda and not any(recipe.sources for recipe in notes.recipes):
            with_gpu = _notes_of(request, script, kind, cuda_home)
            notes = with_gpu if with_gpu.recipes else notes
        result.recipes += notes.recipes
        result.commands += notes.commands
        if notes.error and not notes.recipes:
            name = str(Path(script).relative_to(request.root))
            result.failures.append(Unbuilt(name, f"it stops with {notes.error}"))
    # Where both build the sources, Python's script is the one that users run.
    if not any(recipe.sources for recipe in result.recipes):
        for lists in (Path(script) for script, kind in request.scripts if kind == "cmake"):
            try:
                _add_targets(result, cmake.recipes_of(lists, machine.torch_folder, Path(cuda_home)))
            except SetupError as error:
                result.failures.append(Unbuilt(str(lists.relative_to(request.root)), str(error)))
    return result


def can_run_cuda(machine: Machine) -> bool:
    """A GPU with no toolkit that fits must not stop the work on the CPU."""
    try:
        return bool(machine.gpus and Toolchain(machine, with_cuda=True).nvcc)
    except SetupError:
        return False


def _add_targets(result: Survey, targets: list[Recipe]) -> None:
    """A setup.py that runs CMake declares an extension with no sources, and gives it its place."""
    shells = {each.name.rpartition(".")[2]: each for each in result.recipes if not each.sources}
    for target in targets:
        if shell := shells.get(target.name):
            result.recipes.remove(shell)
            kept = {key: getattr(shell, key) for key in ("name", "kind", "script", "location")}
            target = msgspec.structs.replace(target, **kept)
        result.recipes.append(target)


def _notes_of(request: Request, script: str, kind: Kind, cuda_home: str | None) -> Notes:
    """A package that the script imports and this machine lacks seldom matters to the build."""
    run = ScriptRun(Path(request.root), Path(script), kind)
    absent: list[str] = []
    while True:
        notes = _in_fork(run, compat=request.compat, cuda_home=cuda_home, absent=absent)
        if notes.missing_module in ("", *absent) or len(absent) == _MOST_MOCKS:
            return notes
        absent.append(notes.missing_module)


def _in_fork(run: ScriptRun, **options: Any) -> Notes:
    def work(pipe: Connection) -> None:
        pipe.send(run.run(**options))

    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=work, args=(theirs,))
    process.start()
    theirs.close()
    try:
        if not ours.poll(_SCRIPT_SECONDS):
            return Notes(error=f"no result after {_SCRIPT_SECONDS} seconds")
        notes: Notes = ours.recv()
        return notes
    except EOFError:
        return Notes(error="a crash")
    finally:
        process.kill()
        process.join()


if __name__ == "__main__":
    try:
        answer = survey(msgspec.json.decode(sys.stdin.buffer.read(), type=Request))
    except AtenportError as error:
        sys.exit(str(error))
    Path(sys.argv[1]).write_bytes(msgspec.json.encode(answer))
