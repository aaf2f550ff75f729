"""Runs the rules over a tree. A scan is a rewrite whose edits are thrown away, so the two agree."""

import gc
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from atenport._migration.scan.cpp.blas import rewrite_blas
from atenport._migration.scan.cpp.calls import rewrite_calls
from atenport._migration.scan.cpp.factories import rewrite_factories
from atenport._migration.scan.cpp.hazards import report_hazards
from atenport._migration.scan.cpp.includes import add_needed, rewrite_includes
from atenport._migration.scan.cpp.leftovers import report_leftovers
from atenport._migration.scan.cpp.masks import cast_masks
from atenport._migration.scan.cpp.removed import mark_foreign_macros, rewrite_removed
from atenport._migration.scan.cpp.state import remove_state
from atenport._migration.scan.cpp.toolkit import remove_own_atomic, report_old_device_code
from atenport._migration.scan.cpp.types import rewrite_types
from atenport._migration.scan.cpp.unused import excuse_unused_headers
from atenport._migration.scan.documents import report_stale_documents
from atenport._migration.scan.ffi.convert import convert_extensions, stays_c
from atenport._migration.scan.findings import ScanFinding
from atenport._migration.scan.helpers.files import write_helpers
from atenport._migration.scan.inline import rewrite_inline_sources
from atenport._migration.scan.meaning import keep_meaning
from atenport._migration.scan.project import Project
from atenport._migration.scan.python.autograd import rewrite_functions
from atenport._migration.scan.python.builds import rewrite_build_script
from atenport._migration.scan.python.masks import rewrite_masks
from atenport._migration.scan.python.removed import report_removed, rewrite_async, rewrite_six
from atenport._migration.scan.rules import GROUPS, RULES
from atenport._migration.scan.scripts.file import rewrite_script
from atenport._migration.scan.tree import FileChange, Tree


@dataclass
class Rewrite:
    changes: list[FileChange]
    tree: Tree  # The result.


def scan(tree: Tree) -> list[ScanFinding]:
    with _no_collection():
        return _examine(tree).findings()


def rewrite(tree: Tree, groups: Collection[str] = tuple(GROUPS)) -> Rewrite:
    """Touches no file."""
    enabled = {name for name, rule in RULES.items() if rule.group in groups}
    with _no_collection():
        project = _mend(tree, enabled)
        return Rewrite(project.changes(), project.result())


def old_defaults(tree: Tree) -> dict[str, FileChange]:
    """The edits that spell out what calls meant in the tree's era, by file. None moves a line."""
    with _no_collection():
        project = Project(tree, ["old-default"])
        mark_foreign_macros(project.program)
        keep_meaning(project)
        return {change.old_path: change for change in project.changes() if change.old_path}


def mend(
    tree: Tree, mends: Collection[str], untouched: Collection[str] = (), wrong: Collection[str] = ()
) -> Rewrite:
    """Changes what the code does, to end hazards. It is for a tree whose rewrites are done.

    `wrong` names the native functions that a check has found to depend on the layout.
    """
    with _no_collection():
        project = Project(tree, ())
        program = project.program
        for file in program.included_by(file for file in program if stays_c(program, file)):
            file.frozen = True
        for file in program:
            file.frozen |= file.path in untouched
            file.mending = {name for name, rule in RULES.items() if rule.mend in mends}
        report_hazards(program, wrong)
        write_helpers(project)
        for file in program:
            add_needed(program, file)
        return Rewrite(project.changes(), project.result())


def changes_and_left(tree: Tree) -> tuple[list[FileChange], list[ScanFinding]]:
    """A whole rewrite, and what a scan of its result would leave to a person, in one pass."""
    with _no_collection():
        project = _examine(tree)
        result = project.changes(), project.left()
        del project  # Or the collector would go over it first.
    return result


def _examine(tree: Tree) -> Project:
    project = _mend(tree, RULES)
    report_hazards(project.program)
    for cpp in project.program:
        report_old_device_code(cpp)
    excuse_unused_headers(project)
    report_stale_documents(project)
    report_removed(project.python)
    return project


def _mend(tree: Tree, enabled: Collection[str]) -> Project:
    """In this order, because state and headers go only if the edits before have freed them."""
    project = Project(tree, enabled)
    mark_foreign_macros(project.program)
    keep_meaning(project)
    convert_extensions(project)
    rewrite_types(project.program)
    for cpp in project.program:
        rewrite_calls(cpp)
        rewrite_blas(cpp)
        rewrite_factories(cpp)
        cast_masks(cpp)
        remove_own_atomic(cpp)
    remove_state(project.program)
    rewrite_removed(project.program)
    for cpp in project.program:
        report_leftovers(cpp)
    write_helpers(project)
    rewrite_includes(project.program)
    for python in project.python:
        rewrite_masks(python)
    rewrite_functions(project.python, project.unparsed["python"])
    for python in project.python:
        rewrite_build_script(python)
        rewrite_six(python)
        rewrite_async(python)
        rewrite_inline_sources(python, _mend)
    for script in project.scripts:
        rewrite_script(script)
    return project


@contextmanager
def _no_collection() -> Iterator[None]:
    """Millions of tokens and nodes stay alive, and the collector would go over them repeatedly."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
