"""Scans and rewrites for a target. The stable steps follow those that leave TH."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

import msgspec

from atenport._migration.scan import engine
from atenport._migration.scan.engine import Rewrite
from atenport._migration.scan.findings import ScanFinding
from atenport._migration.scan.project import Project
from atenport._migration.scan.rules import GROUPS, Group
from atenport._migration.scan.tree import FileChange, Tree, language_of
from atenport._migration.stable.cpp.convert import convert
from atenport._migration.stable.facts import Learnt, Target
from atenport._migration.stable.headers import OPS, is_library
from atenport._migration.stable.register import register
from atenport._migration.stable.rules import STABLE_GROUPS, Remarks
from atenport._migration.stable.wheel import build_one_wheel

_STEPS: dict[str, Callable[[Project, Remarks, Sequence[Learnt]], None]] = {
    "register": register,
    "stable": lambda project, remarks, _: convert(project, remarks),
    "wheel": lambda project, remarks, _: build_one_wheel(project, remarks),
}


@dataclass
class _Pass:
    before: Tree
    done: Rewrite
    findings: list[ScanFinding]  # At their places in `before`.


def groups_of(target: Target) -> dict[str, Group]:
    return GROUPS | STABLE_GROUPS if target == "stable" else GROUPS


def scan(tree: Tree, target: Target) -> list[ScanFinding]:
    findings = engine.scan(tree)
    if target == "stable":
        first = engine.rewrite(tree)
        changes = first.changes
        for each in _passes(first.tree, STABLE_GROUPS, ()):
            findings += _moved(each.findings, changes, backwards=True)
            changes = _joined(changes, each.done.changes)
    return findings


def rewrite(tree: Tree, groups: Collection[str], learnt: Sequence[Learnt] = ()) -> Rewrite:
    done = engine.rewrite(tree, groups)
    for each in _passes(done.tree, groups, learnt):
        done = Rewrite(_joined(done.changes, each.done.changes), each.done.tree)
    return done


def mend(tree: Tree, mends: Collection[str], wrong: Collection[str] = ()) -> Rewrite:
    """A mend is written with ATen, so in a tree that has left ATen it takes the stable step too."""
    libraries = list(filter(is_library, tree.files))
    if not any(path.endswith(OPS) for path in libraries):
        return engine.mend(tree, mends, wrong=wrong)
    done = engine.mend(tree, mends, libraries, wrong)
    for each in _passes(done.tree, ["stable"] if done.changes else [], ()):
        done = Rewrite(_joined(done.changes, each.done.changes), each.done.tree)
    return done


def changes_and_left(tree: Tree, target: Target) -> tuple[list[FileChange], list[ScanFinding]]:
    changes, left = engine.changes_and_left(tree)
    if target == "stable":
        for each in _passes(engine.rewrite(tree).tree, STABLE_GROUPS, ()):
            own = [finding for finding in each.findings if not finding.automatic]
            left = _moved(left + own, each.done.changes, backwards=False)
            changes = _joined(changes, each.done.changes)
    return changes, left


def _passes(tree: Tree, groups: Collection[str], learnt: Sequence[Learnt]) -> Iterator[_Pass]:
    """While C++ still uses TH they only look, since TH's headers need ATen's."""
    if not (wanted := [step for name, step in _STEPS.items() if name in groups]):
        return
    waits = any(f.breaks and language_of(f.file) == "cpp" for f in engine.scan(tree))
    for step in wanted:
        project, remarks = Project(tree, ()), Remarks()
        step(project, remarks, learnt)
        done = Rewrite([], tree) if waits else Rewrite(project.changes(), project.result())
        findings = sorted(
            set(remarks.findings), key=lambda f: (f.file, f.line, f.column, f.message)
        )
        yield _Pass(tree, done, findings)
        tree = done.tree


def _joined(first: list[FileChange], second: list[FileChange]) -> list[FileChange]:
    """One change for each file. No stable step renames or deletes one."""
    later = {change.new_path: change for change in second}
    joined = [
        replace(change, after=later.pop(change.new_path).after)
        if change.new_path in later
        else change
        for change in first
    ]
    # A new file is as private as its sources, which are known by their names on the disk.
    origins = {c.new_path: (c.old_path,) if c.old_path else c.made_from for c in first}
    for change in later.values():
        sources = (old for path in change.made_from for old in origins.get(path, (path,)))
        joined.append(replace(change, made_from=tuple(dict.fromkeys(sources))))
    return sorted(joined, key=lambda c: c.new_path or c.old_path or "")


def _moved(
    findings: list[ScanFinding], changes: list[FileChange], backwards: bool
) -> list[ScanFinding]:
    """To their lines after the changes, or before them."""
    places: dict[str | None, tuple[str, dict[int, int]]] = {}
    files = {finding.file for finding in findings}
    for change in changes:
        sides = [(change.old_path, change.before), (change.new_path, change.after)]
        (source, old), (path, new) = reversed(sides) if backwards else sides
        if path and source in files:
            blocks = SequenceMatcher(None, old.splitlines(), new.splitlines()).get_opcodes()
            lines = {
                line + 1: max(c, min(c + line - a, d - 1)) + 1
                for _, a, b, c, d in blocks
                for line in range(a, b)
            }
            places[source] = path, lines
    moved = []
    for finding in findings:
        path, lines = places.get(finding.file, (finding.file, {}))
        line = lines.get(finding.line, finding.line)
        moved.append(msgspec.structs.replace(finding, file=path, line=line))
    return moved
