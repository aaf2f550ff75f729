"""Shows what is outside the stable ABI, and the proof that nothing is."""

import shlex
from collections.abc import Collection, Sequence

from rich.console import Console

from atenport._base.text import counted, printable
from atenport._migration import advice
from atenport._migration.scan import terminal
from atenport._migration.scan.findings import ScanFinding
from atenport._migration.scan.rules import Severity
from atenport._migration.stable.facts import Proof
from atenport._migration.stable.rules import STABLE_RULES
from atenport._migration.workspace import Migration
from atenport._report.terminal import say

_SHOWN = 5  # Of the places that a rewrite mends, for each rule.


def show_findings(
    console: Console,
    findings: Sequence[ScanFinding],
    examples: bool = True,
    abridged: Collection[Severity] = (),
    whole: str = "",
) -> None:
    """As the scan's own, with those of the stable ABI last."""
    own = [finding for finding in findings if finding.rule in STABLE_RULES]
    others = [finding for finding in findings if finding.rule not in STABLE_RULES]
    terminal.show_findings(console, others, examples, abridged, whole)
    if own:
        say(console, f"\nOn the way to the stable ABI ({len(own)})", "bold red")
    for rule in STABLE_RULES.values():
        if not (found := [finding for finding in own if finding.rule == rule.name]):
            continue
        say(console, f"\n  {rule.name}: {rule.problem}", "bold")
        by_hand = [finding for finding in found if not finding.automatic]
        mended = [finding for finding in found if finding.automatic][: _SHOWN if abridged else None]
        lines = [f"  Fix: {rule.fix}", *map(terminal._line, mended + by_hand)]
        if rest := len(found) - len(mended) - len(by_hand):
            lines.append(f"    and {rest} more, which {whole} lists")
        lines += terminal._example(rule.example) if examples and by_hand else ()
        console.file.write(printable("\n".join(lines)) + "\n")


def show_way_ahead(console: Console, migration: Migration) -> None:
    from atenport._migration import steps

    left = steps.left_to_a_person(migration) if migration.state.target == "stable" else []
    if not any(finding.rule in STABLE_RULES for finding in left):
        advice.show_way_ahead(console, migration)
        return
    if pending := steps.pending_groups(migration):
        say(console, f"Rewrites to come: {', '.join(pending)}.")
    say(console, f"These need a person. In {migration.work}:", "bold")
    rest = shlex.join(["atenport", "scan", "--target", "stable", str(migration.work)])
    show_findings(console, left, abridged=("build", "run"), whole=f"`{rest}`")
    if migration.calls():
        say(console, "Next: edit them, and run `atenport migrate next`.", "bold")
    else:
        say(console, "Next: atenport migrate record -- python YOUR_SCRIPT.py", "bold")


def show_proof(console: Console, proof: Proof, own_torch: str) -> None:
    if not proof.symbols:
        say(console, "STABLE: the binary needs no C++ symbol of torch.", "bold green")
    elif not proof.is_due:
        say(console, f"Not stable yet: the binary needs {len(proof.symbols)} C++ symbols.", "dim")
    for op in proof.ops:
        if op.no_fake:
            say(console, f"{op.entry} has no fake kernel for torch.compile: {op.no_fake}", "yellow")
        elif not (op.fault or op.not_run):
            cases = counted(op.cases, "case")
            say(console, f"{op.entry} compiles with fullgraph=True; its fake agrees in {cases}")
    for other in proof.torches:
        if not (other.faults or other.not_run):
            same = ", which is this one's version," * other.torch.startswith(own_torch)
            answers = f"the same binary gives the original's answers in {other.cases} cases"
            say(console, f"PASS: under torch {other.torch}{same} {answers}.", "bold green")
    if proof.ops and not proof.torches:
        say(console, "No second torch was tried. Name one with --also-python.", "yellow")
    for fault in proof.faults[: 2 * _SHOWN]:
        say(console, f"FAIL: {fault}", "bold red")
    for why in proof.missed:
        say(console, f"NOT RUN: {why}", "yellow")
