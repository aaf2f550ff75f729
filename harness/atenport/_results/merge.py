"""Reads result files, and joins the shards of one run."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import asdict, replace

from atenport._errors import UsageError
from atenport._files import read_json
from atenport._manifest.model import Device
from atenport._results.model import FORMAT, Result, Row, Tally
from atenport._results.verdicts import settle

_MISSING = "is missing"


def read_result(path: Path) -> Result:
    result = read_json(path, {FORMAT: Result})
    shards, count = result.arguments.shards, result.arguments.shard_count
    if not 1 <= count < 10**6 or not all(1 <= shard <= count for shard in shards):
        raise UsageError(f"{path} is damaged: it holds the shards {shards} of {count}.")
    for row in result.results:
        if row.verdict == "fail" and not row.findings:  # Settling it again would make it pass.
            raise UsageError(f"{path} is damaged: {row.op} fails on {row.device} with no finding.")
    return result


def missing_shards(result: Result) -> list[int]:
    arguments = result.arguments
    return [n for n in range(1, arguments.shard_count + 1) if n not in arguments.shards]


def merge(paths: Sequence[Path]) -> Result:
    results = [read_result(path) for path in paths]
    first = results[0]
    rows: dict[tuple[str, Device], Row] = {}
    shards: dict[tuple[str, Device], list[int]] = {}
    candidates: dict[str, str] = {}
    for path, result in zip(paths, results, strict=True):
        ours, theirs = asdict(first.arguments), asdict(result.arguments)
        for name in (
            "command",
            "level",
            "seed",
            "dtypes",
            "implementation",
            "sanitize",
            "shard_count",
        ):
            if ours[name] != theirs[name]:
                raise UsageError(
                    f"{path} is from another run: its {name} is {theirs[name]}, not {ours[name]}."
                )
        for row in result.results:
            key = row.op, row.device
            # The file may lie elsewhere on another machine. `sources` covers what is in it.
            kernel = (result.arguments.candidate or "").rpartition(":")[2]
            if candidates.setdefault(row.op, kernel) != kernel:
                raise UsageError(f"{path} is from another run: it checked another candidate.")
            if row.reason.endswith(_MISSING):  # An earlier merge said so, and this one may not.
                row.reason = ""
            if row.cases or row.not_run or not row.reason:
                if repeated := set(shards.setdefault(key, [])) & set(result.arguments.shards):
                    raise UsageError(
                        f"{path} repeats shard {min(repeated)} of {row.op} on {row.device}."
                    )
                rows[key] = _added(rows[key], row, path) if shards[key] else row
                shards[key] += result.arguments.shards
            else:
                rows.setdefault(key, row)

    count = first.arguments.shard_count
    for key, held in shards.items():
        if absent := [str(n) for n in range(1, count + 1) if n not in held]:
            missing = f"shard {', '.join(absent)} of {count} {_MISSING}"
            rows[key].reason = rows[key].reason or missing
        settle(rows[key], whole=not rows[key].reason)
    everywhere = set.intersection(*map(set, shards.values())) if shards else first.arguments.shards
    return replace(
        first,
        arguments=replace(first.arguments, shards=sorted(everywhere)),
        interrupted=any(result.interrupted for result in results),
        results=list(rows.values()),
        timings=[timing for result in results for timing in result.timings],
    )


def _added(total: Row, part: Row, path: Path) -> Row:
    if total.sources != part.sources:
        raise UsageError(f"{path} checked other sources of {part.op} than the files before it.")
    total.cases += part.cases
    total.seconds += part.seconds
    total.reason = total.reason or part.reason
    total.digest = (total.digest + part.digest) % 2**48
    total.not_run = dict(Counter(total.not_run) + Counter(part.not_run))
    total.notes = dict(Counter(total.notes) + Counter(part.notes))
    for kind, tally in part.kinds.items():
        summed = total.kinds.setdefault(kind, Tally())
        summed.passed += tally.passed
        summed.failed += tally.failed
        summed.not_run += tally.not_run
    met = {declared.name: declared.cases for declared in part.differences}
    for declared in total.differences:
        declared.cases += met.get(declared.name, 0)
    for finding in part.findings:
        cause = finding.party, finding.symptom, finding.traits
        same = next((f for f in total.findings if (f.party, f.symptom, f.traits) == cause), None)
        if same:
            same.cases += finding.cases
        else:
            total.findings.append(finding)
    return total
