"""Traces the working copy, and lists all that its patch must not be exported with."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from atenport._base.errors import SetupError
from atenport._engine.recordings.header import native_key
from atenport._migration import steps
from atenport._migration.extension.model import Build
from atenport._migration.extension.scripts import find_scripts
from atenport._migration.parity import Findings
from atenport._migration.results import Gap
from atenport._migration.scan.tree import language_of
from atenport._migration.unrun import trace
from atenport._migration.unrun.change import Change
from atenport._migration.unrun.gaps import Reached
from atenport._migration.workbench import Workbench

_SLOWDOWN = 10  # Of a build that is not optimized.
_RUNS_A_SCRIPT = re.compile(r'runpy\.run_path\("([^"]+)"\)\["torch_extensions"\]')


def find_gaps(checker: Workbench, outcome: Findings, build: Build) -> list[Gap]:
    """`outcome` is of a check of `build`, the working copy."""
    workspace = checker.workspace
    change = Change(workspace.after(0), workspace.working_copy())
    try:
        gaps = list(_coverage(checker, outcome, build, change).gaps())
    except SetupError as error:  # Then nothing is known to have run.
        paths = {*(piece.path for piece in change.pieces), *change.opaque}
        gaps = [Gap(path, str(error)) for path in sorted(paths)]
    lost = "The patch removes it, and no recorded call shows whether it is still needed."
    gaps += [
        Gap(key, lost)
        for key in sorted(outcome.natives)
        if not native_key(outcome.places, *key.rsplit(".", 1))
    ]
    scripts = {script for script, kind in find_scripts(workspace.original) if kind != "jit"}
    gaps += [
        Gap(f"{path}:{name}", lost)
        for path, name in change.removed_functions()
        if workspace.original / path not in scripts
    ]
    for path in dict.fromkeys(finding.file for finding in steps.left_to_a_person(workspace)):
        gaps.append(Gap(path, "It still has legacy code that needs a person; see `status`."))
    return gaps


def _coverage(checker: Workbench, outcome: Findings, build: Build, change: Change) -> Reached:
    workspace = checker.workspace
    # A refusal shows that a check works, but only an answer shows that the code before it does.
    answered = [each.call.header for each in outcome.agreed if each.answer]
    entries = {header.entry for header in answered}
    runs = [each for each in outcome.checks if each.case.op in entries]
    if any(language_of(piece.path) == "cpp" for piece in change.pieces):
        build = checker.build("the working copy", workspace.work, True, adapt=trace.counting)
    seconds = _SLOWDOWN * workspace.state.timeout * (len(runs) + 1)
    called = {native_key(outcome.places, h.module, h.name) for h in answered if h.kind == "native"}
    return Reached(
        change,
        trace.trace(build, workspace.recordings, runs, change.after.pieces, seconds)
        if change.pieces
        else {},
        sources={source for module in build.modules for source in module.sources},
        scripts=set(_scripts_that_ran(build)),
        uncalled=sorted(outcome.places.keys() - called),
        built_cuda=build.cuda,
        ran_cuda=any(header.device == "cuda" for header in answered),
    )


def _scripts_that_ran(build: Build) -> Iterator[str]:
    """A setup.py takes its extensions from a build.py that had to stay."""
    for script in {module.script for module in build.modules if module.kind != "jit"}:
        yield script
        for other in _RUNS_A_SCRIPT.findall(Path(build.root, script).read_text(errors="replace")):
            yield posixpath.normpath(posixpath.join(posixpath.dirname(script), other))
