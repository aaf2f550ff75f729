"""Reads result files, and joins them: the shards of one run, and parity with bench."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from atenport._base.errors import UsageError
from atenport._base.files import read_json
from atenport._base.names import Device
from atenport._engine.results import DIGESTS, Row, Tally, settle
from atenport._report.model import FORMAT, MIGRATION_FORMAT, Part, Result

_SHARED_BY_A_RUN = (
    "command level seed dtypes implementation sanitize shard_count opinfo strict narrowing"
)


class MigrationFile(msgspec.Struct):
    """All that a renderer needs of a migration's result."""

    run: Result | None = None


FORMATS: dict[str, type[Result | MigrationFile]] = {FORMAT: Result, MIGRATION_FORMAT: MigrationFile}


def read_result(path: Path) -> Result:
    return result_in(read_json(path, FORMATS), path)


def result_in(stored: Result | MigrationFile, path: Path) -> Result:
    result = stored.run if isinstance(stored, MigrationFile) else stored
    if result is None:
        raise UsageError(
            f"{path} is from an earlier atenport, which stored no cases. "
            "Run `atenport migrate check` again."
        )
    shards, count = result.arguments.shards, result.arguments.shard_count
    if not 1 <= count < 10**6 or not all(1 <= shard <= count for shard in shards):
        raise UsageError(f"{path} is damaged: it holds the shards {shards} of {count}.")
    for row in result.results:  # Settling such a row again would make it pass.
        if row.verdict == "not-run" and row.cases and not row.reason:
            raise UsageError(f"{path} is damaged: {row.op} has no verdict and no reason for that.")
        if row.verdict == "fail" and not row.findings:
            raise UsageError(f"{path} is damaged: {row.op} fails on {row.device} with no finding.")
    return result


def missing_shards(result: Result) -> str:
    return _absent(result.arguments.shards, result.arguments.shard_count)


def _absent(held: Iterable[int], count: int) -> str:
    return ", ".join(map(str, sorted(set(range(1, count + 1)) - set(held))))


def merge(paths: Sequence[Path]) -> Result:
    files = [(path, read_result(path)) for path in paths]
    for path, result in files:
        if result.arguments.is_migration and len(files) > 1:
            raise UsageError(f"{path} is a migration's result, which merges with no other.")
    parts = _parts(result for _, result in files) if len(files) > 1 else files[0][1].merged
    timed = [file for file in files if file[1].arguments.command == "bench"]
    checked = [file for file in files if file[1].arguments.command != "bench"]
    result = _joined(checked or timed)
    if checked and timed:
        _add_benchmarks(result, _joined(timed))
    return replace(result, merged=parts)


def _parts(results: Iterable[Result]) -> list[Part]:
    """Runs that differ only in their shards, ops or devices make one part."""
    parts: dict[tuple[str, str | None, bytes], Part] = {}
    for part in (part for result in results for part in result.parts):
        new = part.arguments
        key = new.command, new.candidate, msgspec.json.encode(part.environment)
        known = parts.setdefault(key, part).arguments
        known.ops = list(dict.fromkeys(known.ops + new.ops))
        known.devices = list(dict.fromkeys(known.devices + new.devices))
    return sorted(parts.values(), key=lambda part: part.arguments.command == "bench")


def _joined(files: Sequence[tuple[Path, Result]]) -> Result:
    results = [result for _, result in files]
    first, count = results[0], results[0].arguments.shard_count
    rows: dict[tuple[str, Device], Row] = {}
    shards: dict[tuple[str, Device], list[int]] = {}
    candidates: dict[str, str] = {}
    for path, result in files:
        for name in _SHARED_BY_A_RUN.split():
            ours, theirs = getattr(first.arguments, name), getattr(result.arguments, name)
            if ours != theirs:
                raise UsageError(
                    f"{path} is from another run: its {name} is {theirs}, not {ours}. "
                    "Report it alone, or run it again with the same options."
                )
        for row in result.results:
            key = row.op, row.device
            # The file may lie elsewhere on another machine. `sources` covers what is in it.
            kernel = (result.part_of(row).arguments.candidate or "").rpartition(":")[2]
            if candidates.setdefault(row.op, kernel) != kernel:
                raise UsageError(
                    f"{path} is from another run: it checked another candidate. Report it alone."
                )
            if row.lacks_a_shard:  # An earlier merge said so, and this one may not.
                row.reason, row.lacks_a_shard = "", False
            if row.cases or row.not_run or row.not_covered or not row.reason:
                if repeated := set(shards.setdefault(key, [])) & set(result.arguments.shards):
                    shard = f"shard {min(repeated)} of " if count > 1 else ""
                    raise UsageError(
                        f"{path} repeats {shard}{row.op} on {row.device}. Leave it out."
                    )
                rows[key] = _added(rows[key], row, path) if shards[key] else row
                shards[key] += result.arguments.shards
            else:
                rows.setdefault(key, row)

    if first.arguments.opinfo:  # Each of its shards has whole rows.
        shards = dict.fromkeys(shards, [n for each in results for n in each.arguments.shards])
    for key, held in shards.items():
        row = rows[key]
        if not row.reason and (absent := _absent(held, count)):
            row.reason, row.lacks_a_shard = f"shard {absent} of {count} is missing", True
        settle(row, whole=not row.reason)
    everywhere = set.intersection(*map(set, shards.values())) if shards else first.arguments.shards
    return replace(
        first,
        arguments=replace(first.arguments, shards=sorted(everywhere)),
        finished=min(result.finished for result in results),  # So no shard passes for newer.
        interrupted=any(result.interrupted for result in results),
        results=list(rows.values()),
        timings=[timing for result in results for timing in result.timings],
        comparisons=[comparison for result in results for comparison in result.comparisons],
    )


def _add_benchmarks(result: Result, bench: Result) -> None:
    """They replace parity's brief timings. They can fail a row, but only parity can pass one."""
    rows = {(row.op, row.device): row for row in result.results}
    timed = {(row.op, row.device): row for row in bench.results if row.cases or row.incomplete}
    for key, theirs in timed.items():
        unchecked = Row(op=theirs.op, device=theirs.device, reason="it was timed, but not checked")
        ours = rows.setdefault(key, unchecked)
        if ours.cases and ours.sources != theirs.sources:
            raise UsageError(
                f"parity and bench ran other sources of {ours.op} on {ours.device}. "
                "Repeat the older run."
            )
        if theirs.incomplete:
            ours.not_run |= theirs.not_run
            ours.incomplete = True
            settle(ours, whole=False)
        if theirs.findings:
            ours.findings += theirs.findings
            ours.verdict = "fail"
    result.results = list(rows.values())
    result.timings = [t for t in result.timings if (t.op, t.device) not in timed] + bench.timings
    result.comparisons += bench.comparisons
    result.interrupted |= bench.interrupted


def _added(total: Row, part: Row, path: Path) -> Row:
    if total.sources != part.sources:
        raise UsageError(f"{path} checked other sources of {part.op} than the files before it.")
    total.cases += part.cases
    total.seconds += part.seconds
    total.reason = total.reason or part.reason
    total.digest = (total.digest + part.digest) % DIGESTS
    total.not_run = dict(Counter(total.not_run) + Counter(part.not_run))
    total.not_covered = dict(Counter(total.not_covered) + Counter(part.not_covered))
    total.coverage.join(part.coverage)
    total.incomplete |= part.incomplete
    total.notes = dict(Counter(total.notes) + Counter(part.notes))
    for kind, tally in part.kinds.items():
        summed = total.kinds.setdefault(kind, Tally())
        summed.passed += tally.passed
        summed.failed += tally.failed
        summed.not_run += tally.not_run
        summed.not_covered += tally.not_covered
    met = {declared.name: declared.cases for declared in part.differences}
    for declared in total.differences:
        declared.cases += met.get(declared.name, 0)
    causes = {(f.party, f.symptom, *f.traits): f for f in total.findings}
    for finding in part.findings:
        if same := causes.get((finding.party, finding.symptom, *finding.traits)):
            same.cases += finding.cases
        else:
            total.findings.append(finding)
    return total
