"""Runs the rules over a tree. A scan is a rewrite whose edits are thrown away, so the two agree."""

import gc
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

from atenport._errors import UsageError
from atenport._scan.cpp.calls import rewrite_calls
from atenport._scan.cpp.hazards import report_hazards
from atenport._scan.cpp.includes import rewrite_includes
from atenport._scan.cpp.leftovers import report_leftovers
from atenport._scan.cpp.state import remove_state
from atenport._scan.cpp.toolkit import report_old_device_code
from atenport._scan.cpp.types import rewrite_types
from atenport._scan.ffi.convert import convert_extensions
from atenport._scan.findings import Finding
from atenport._scan.project import Project
from atenport._scan.python.autograd import rewrite_functions
from atenport._scan.python.builds import rewrite_build_script
from atenport._scan.python.runtime import report_masks, report_removed_modules
from atenport._scan.rules import GROUPS, RULES
from atenport._scan.scripts.file import rewrite_script
from atenport._scan.tree import Change, Tree


@dataclass
class Rewrite:
    changes: list[Change]
    tree: Tree  # The result.

    @cached_property
    def left(self) -> list[Finding]:
        """The result's findings that no group mends."""
        return [finding for finding in scan(self.tree) if not finding.automatic]


def scan(tree: Tree) -> list[Finding]:
    with _no_collection():
        project = _mend(tree, RULES)
        report_hazards(project.program)
        for cpp in project.program:
            report_old_device_code(cpp)
        for file in project.python:
            report_masks(file)
            report_removed_modules(file)
        return [finding for source in project.sources for finding in source.findings()]


def rewrite(
    tree: Tree, groups: Iterable[str] | None = None, *, rules: Collection[str] | None = None
) -> Rewrite:
    """Touches no file. `groups` and `rules` narrow it; by default it does everything."""
    chosen = set(GROUPS if groups is None else groups)
    if unknown := (chosen - GROUPS.keys()) | (set(rules or ()) - RULES.keys()):
        raise UsageError(f"No group or rule is named {min(unknown)}. Groups: {', '.join(GROUPS)}.")
    enabled = {name for name in (RULES if rules is None else rules) if RULES[name].group in chosen}
    with _no_collection():
        changes = list(_mend(tree, enabled).changes())
    changes.sort(key=lambda change: change.new_path or change.old_path or "")
    old_paths = {change.old_path for change in changes}
    files = {path: data for path, data in tree.files.items() if path not in old_paths}
    files |= {change.new_path: change.after for change in changes if change.new_path}
    return Rewrite(changes, replace(tree, files=dict(sorted(files.items()))))


def _mend(tree: Tree, enabled: Collection[str]) -> Project:
    """In this order, because state and headers go only if the edits before have freed them."""
    project = Project(tree, enabled)
    convert_extensions(project)
    rewrite_types(project.program)
    for cpp in project.program:
        rewrite_calls(cpp)
    remove_state(project.program)
    for cpp in project.program:
        report_leftovers(cpp)
    rewrite_includes(project.program)
    rewrite_functions(project.python, project.unparsed["python"])
    for python in project.python:
        rewrite_build_script(python)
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
