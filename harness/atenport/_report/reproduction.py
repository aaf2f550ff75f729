"""Repeats a recorded parity run, and compares the two."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from atenport._base.errors import UsageError
from atenport._engine.results import Row, Tally, Verdict
from atenport._report.model import Arguments, Comparison, Environment, Result
from atenport._report.text import environment_facts


def arguments_to_repeat(recorded: Result, file: Path) -> Arguments:
    old, rows = recorded.arguments, recorded.results
    if old.command != "parity":
        raise UsageError(f"{file} is from `atenport {old.command}`, not from `atenport parity`.")
    if recorded.interrupted or not any(row.cases for row in rows):
        raise UsageError(f"{file} is from a run that was interrupted or checked nothing.")
    # The rows say more than the arguments do: the file may be merged, or the workspace have grown.
    new = replace(old, ops=list(dict.fromkeys(row.op for row in rows)))
    if old.devices or old.sanitize:
        new.devices = list(dict.fromkeys(row.device for row in rows))
    if len(old.shards) != 1:
        if old.level == "full" or len(set(old.shards)) != old.shard_count:
            raise UsageError(f"{file} joins several shards. Reproduce each shard's own file.")
        new.shards, new.shard_count = [1], 1
    if old.level == "full":
        new.random_cases = {f"{r.op} {r.device}": _random_cases(r) for r in rows if r.cases}
        for row in rows:
            for number, count in enumerate(row.draws):
                new.random_cases[f"{row.op} {row.device} {number}"] = count
    return new


def _random_cases(row: Row) -> int:
    tally = row.kinds.get("random", Tally())
    return tally.passed + tally.failed + tally.not_run + tally.not_covered


def compare(recorded: Result, repeated: Result) -> Comparison:
    changes = list(_environment_changes(recorded.environment, repeated.environment))
    lines = ["The environment differs:", *changes] if changes else ["The environment is the same."]
    now = {(row.op, row.device): row for row in repeated.results}
    rows = [row for row in recorded.results if row.verdict != "not-run"]
    differing = absent = 0
    for old in rows:
        new = now[old.op, old.device]
        if new.verdict == "not-run":
            absent += 1
            outcome = f"NOT RUN this time: {new.reason}"
        elif differences := list(_row_changes(old, new)):
            differing += 1
            outcome = "; ".join(differences)
        else:
            outcome = f"same verdict ({new.verdict}), same digest ({new.digest:012x})"
        edited = "; its sources have changed" * (old.sources != new.sources)
        lines.append(f"{old.op} on {old.device}: {outcome}{edited}")
    verdict: Verdict = "fail" if differing else "not-run" if absent else "pass"
    conclusion = (
        "REPRODUCED: every row has the same verdict and digest."
        if verdict == "pass"
        else f"NOT REPRODUCED: of {len(rows)} rows, {differing} differ, {absent} not run."
    )
    return Comparison(details=lines, conclusion=conclusion, verdict=verdict)


def _row_changes(old: Row, new: Row) -> Iterator[str]:
    if old.verdict != new.verdict:
        yield f"the verdict was {old.verdict} and is {new.verdict}"
    if old.cases != new.cases:
        yield f"{old.cases} cases ran then, and {new.cases} now"
    if old.digest != new.digest:
        yield f"the outputs' digest was {old.digest:012x} and is {new.digest:012x}"


def _environment_changes(old: Environment, new: Environment) -> Iterator[str]:
    before, after = environment_facts(old), environment_facts(new)
    for name in before | after:
        if (was := before.get(name, "none")) != (now := after.get(name, "none")):
            yield f"  {name}: was {was}; is {now}"
