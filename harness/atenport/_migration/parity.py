"""A migration's check from end to end: each recorded call and its variations, on both sides."""

import itertools
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from atenport._base.errors import SetupError
from atenport._base.names import ORIGINAL, Device
from atenport._engine import coverage
from atenport._engine.cases.model import Case
from atenport._engine.checker import Checker
from atenport._engine.recordings.cases import case_of
from atenport._engine.recordings.header import Recording
from atenport._engine.results import Declared, Row, Timing, settle, size_of
from atenport._engine.workers.process import Zygote
from atenport._engine.workers.protocol import Check, Setup, Time
from atenport._engine.workers.session import Session, sanitizer_command
from atenport._migration import cases
from atenport._migration.attribution import Attribution
from atenport._migration.door import MigrationDoor, Sides
from atenport._migration.extension.model import Build
from atenport._migration.results import EntryFault, EntryRow, Summary
from atenport._report.environment import environment_of
from atenport._report.model import MIGRATION_FORMAT, Arguments, Result
from atenport._toolchain.toolchain import Toolchain

WORKER = "atenport._migration.parties"
_SLOWER_ON_CUDA = 3  # A worker that died takes longer to replace.
_MAX_TRACED = 1 << 16  # Elements of an unrecorded call that an export runs again, unoptimized.
_TIMED_TURNS, _ROUNDS_IN_A_TURN = 2, 3


class SideSources(Struct, frozen=True):
    recordings: str
    build: Build | None  # None for a callable.
    only: tuple[str, ...] = ()


@dataclass(frozen=True)
class Settings:
    arguments: Arguments  # Its `implementation` names the other side.
    recordings: Path
    ulps: float
    unrecorded_seconds: float  # For each entry point. The original may die on many such calls.
    kept: Mapping[str, str]
    only: tuple[str, ...]  # The other side's extensions that are built.
    timed: bool = False
    replayed: Case | None = None  # Then it is the only case.


@dataclass
class Agreed:
    """A call on which both sides agree, and all that a test of it needs."""

    call: Recording
    answer: Path | None  # None if both refuse it.
    variants: list[dict[str, Any]]
    poison: bool = True


@dataclass
class Findings:
    summary: Summary
    agreed: list[Agreed] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)  # All that the other side got right.
    natives: set[str] = field(default_factory=set)  # The original's.
    places: dict[str, tuple[str, str]] = field(default_factory=dict)  # As Ready.entries.


def _zygote() -> Zygote:
    """glibc poisons no small block that it takes from a thread's cache, so workers have none."""
    tunables = filter(None, [os.environ.get("GLIBC_TUNABLES"), "glibc.malloc.tcache_count=0"])
    return Zygote(shares_cores=True, door=WORKER, GLIBC_TUNABLES=":".join(tunables))


def check(
    original: Build,
    other: Build | str,
    calls: Sequence[Recording],
    settings: Settings,
    scratch: Path,
    progress: Callable[[int, int, str], None],
) -> Findings:
    """`other` is a built tree, or names a callable. The answers are files in `scratch`."""
    arguments, by_row = settings.arguments, defaultdict(list)
    for call in calls:
        by_row[call.header.entry, call.header.device].append(call)
    files = (scratch / f"{number}.zip" for number in itertools.count())
    with _zygote() as zygote, ExitStack() as stack:
        machine = zygote.probe()
        if (arguments.sanitize or "cuda" in arguments.devices) and not (
            machine.gpus and original.cuda
        ):
            raise SetupError(f"CUDA was asked for, but {machine.why_no_gpu or 'it was not built'}.")
        wrapper = (
            sanitizer_command(Toolchain(machine, True).cuda_home) if arguments.sanitize else []
        )

        def session(name: str, side: Build | str, device: Device) -> Session:
            build, candidate = (None, side) if isinstance(side, str) else (side, None)
            sources = SideSources(str(settings.recordings), build, settings.only)
            sanitized = arguments.sanitize and device == "cuda"
            setup = Setup(WORKER, name, device, sources, sanitized=sanitized, candidate=candidate)
            return stack.enter_context(Session(zygote, setup, wrapper if sanitized else ()))

        def sides_on(device: Device) -> Sides:
            both = (
                session("the original", original, device),
                session(arguments.subject, other, device),
            )
            complete, fills = not arguments.against, original.fills_storages
            return Sides(*both, settings.ulps, settings.kept, complete, files.__next__, fills)

        run = Result(environment=environment_of(machine), arguments=arguments)
        found = Findings(
            Summary(MIGRATION_FORMAT, arguments.subject, original.torch, [], [], [], run)
        )
        sides = {device: sides_on(device) for device in ("cpu", "cuda")}
        for each in (sides["cpu"].original, sides["cpu"].other):
            each.start()
        found.natives = set(sides["cpu"].original.ready.entries)
        found.places = sides["cpu"].other.ready.entries
        if arguments.sanitize:
            sides["cuda"].other.prove_sanitizer()
        for done, ((entry, device), recordings) in enumerate(sorted(by_row.items())):
            progress(done, len(by_row), entry)
            row = _Entry(
                MigrationDoor(sides[device], arguments.subject, recordings), settings, found
            )
            if device == "cuda" and not (original.cuda and machine.gpus):
                row.leave_out("there is no GPU" if original.cuda else "CUDA was not built")
            else:
                row.check()
        progress(len(by_row), len(by_row), "")
    run.finished = datetime.now(UTC)
    return found


class _Entry:
    """One entry point on one device: its row of the result, and its row of the summary."""

    def __init__(self, door: MigrationDoor, settings: Settings, found: Findings) -> None:
        self.door, self.settings, self.found = door, settings, found
        self.timeout = settings.arguments.timeout
        self.row = Row(op=door.entry, device=door.device, coverage=_wanted(door))
        self.row.differences = [
            Declared(name=name, kind="legacy-bug", party=ORIGINAL, reason=reason, required=False)
            for name, reason in settings.kept.items()
            if name.rpartition(":")[0] == door.entry
        ]
        self.totals = EntryRow(door.entry, door.device, len(door.recordings))
        self.checker = Checker(door, self.row, self.timeout, shrinks=not settings.replayed)
        assert found.summary.run
        self.run = found.summary.run
        self.run.results.append(self.row)
        found.summary.results.append(self.totals)

    def leave_out(self, reason: str) -> None:
        self.row.reason = reason
        self.totals.notes.append(reason)

    def check(self) -> None:
        row, totals = self.row, self.totals
        if case := self.settings.replayed:
            verdict = self._check(case)  # A clean refusal is one way to mend a fault.
            ended = verdict.seen[self.door.subject].outcome in ("returns", "raises")
            totals.compared += ended and not verdict.missed
        else:
            later = [self._check_recording(name) for name in self.door.recordings]
            if unrecorded := next(filter(None, later), None):
                self._check_unrecorded(unrecorded)
        if why := self.door.no_backward:
            row.notes[f"{coverage.GRADIENTS} not covered: the original gives {why}"] = 1
        totals.cases, totals.notes = row.cases, list(row.notes)
        if not totals.compared:
            totals.notes += row.not_covered
        if totals.compared and totals.verdict != "fail":
            totals.verdict = "pass"
            if self.settings.timed:
                self.run.timings += self._timings()
        elif not (totals.compared or row.findings or row.incomplete):
            row.reason = next(iter(totals.notes), "no values were compared")
        settle(row, whole=False)

    def _check_recording(self, name: str) -> list[Case]:
        """Returns the call's unrecorded cases, if both sides agree on the call itself."""
        door, recording = self.door, self.door.recordings[name]
        base, recorded = door.base(name, self.timeout), case_of(recording)
        verdict, measured = self._check(base), door.answer(base, self.timeout).measured
        if not verdict.agreed:
            return []
        answer = verdict.agreed.answer
        agreed = Agreed(
            recording, Path(answer) if answer else None, [cases.as_variant(base, recorded, base)]
        )
        self.found.agreed.append(agreed)
        if not answer:
            return []
        self.totals.compared += not verdict.missed
        self.totals.noise = max(self.totals.noise, measured.noise)
        every = list(
            cases.cases_of(
                replace(recorded, backward=base.backward), base, recording.header, measured.written
            )
        )
        has_wrong_gradient = False
        for case in (case for case in every if case.kind not in cases.UNRECORDED):
            if case.backward and has_wrong_gradient:
                continue  # It would fail too, and be put down to its layout or its poison.
            verdict = self._check(case)
            has_wrong_gradient |= case.kind == "gradients" and verdict.shows("values", "differs")
            self._export(case, verdict, agreed, base)
            if self.totals.verdict == "fail" and any(
                seen.shows("hang") for seen in verdict.seen.values()
            ):
                self.row.notes["after a hang, the call's other cases were not run"] = 1
                return []
        unrecorded = [case for case in every if case.kind in cases.UNRECORDED]
        # Another library may well serve a lower rank, where the original only fails to index it.
        is_foreign = self.settings.arguments.against
        return [case for case in unrecorded if not (is_foreign and cases.drops_a_dim(case, base))]

    def _check_unrecorded(self, unrecorded: list[Case]) -> None:
        """The cheap kinds come first. An invalid call may harm a worker, so these come last."""
        slowdown = _SLOWER_ON_CUDA if self.door.device == "cuda" else 1
        deadline = time.monotonic() + self.settings.unrecorded_seconds * slowdown
        for case in sorted(unrecorded, key=lambda case: (case.kind == "sizes", case.numel)):
            if time.monotonic() < deadline:
                self._check(case)
            else:
                why = "calls that were not recorded, once they had taken their time"
                self.row.not_covered[why] = self.row.not_covered.get(why, 0) + 1
        if self.settings.unrecorded_seconds:
            self.door.retire()

    def _check(self, case: Case) -> Attribution:
        counts = {finding.id: finding.cases for finding in self.row.findings}
        judgement, totals = self.checker.check(case), self.totals
        joined = [
            finding for finding in self.row.findings if finding.cases != counts.get(finding.id)
        ]
        verdict = judgement if isinstance(judgement, Attribution) else Attribution(judgement.seen)
        if verdict.missed:
            totals.missed.append(f"{case.recording}: {verdict.missed}")
            if verdict.seen[self.door.subject].ran:
                self.row.miss(verdict.missed)
        if verdict.agreed:
            totals.error = max(totals.error, verdict.seen[self.door.subject].error)
            if case.kind not in cases.UNRECORDED or (
                case.numel <= _MAX_TRACED and not verdict.standings
            ):
                self.found.checks.append(verdict.agreed)
        faults = self.found.summary.findings
        for fault, standing, problem in verdict.standings:
            totals.verdict = "fail" if standing == "differs" else totals.verdict
            key = totals.entry, totals.device, fault, standing
            known = next(
                (f for f in faults if (f.entry, f.device, f.fault, f.standing) == key), None
            )
            if known:
                known.cases += 1
            else:
                base = self.door.base(case.recording, self.timeout)
                label = cases.label(case, case_of(self.door.recordings[case.recording]), base)
                faults.append(known := EntryFault(*key, case.recording, label, problem.detail))
            party = {"differs": self.door.subject, "shared": ORIGINAL}.get(standing)
            own = (f.id for f in joined if (f.party, f.symptom) == (party, problem.symptom))
            known.findings = list(dict.fromkeys([*known.findings, *own]))
        return verdict

    def _export(self, case: Case, verdict: Attribution, agreed: Agreed, base: Case) -> None:
        """The exported test gets the layouts that came out right, and one set of gradients."""
        if case.kind == "unwritten" and verdict.shows("unwritten", "shared"):
            # It then leaves out whatever any poison reaches.
            agreed.poison, excused = False, self.door.sides.new_file()
            self.door.ask(
                Check(case, (ORIGINAL,), str(agreed.answer), 1, str(excused)), self.timeout
            )
            agreed.answer = excused if excused.exists() else agreed.answer
        if not (verdict.agreed and verdict.agreed.answer):
            return
        variant = cases.as_variant(case, case_of(agreed.call), base)
        if case.kind in ("recorded", "outputs", "input-layout", "output-layout", "alignment"):
            agreed.variants.append(variant)
        elif case.backward and not base.backward and self.found.agreed[-1] is agreed:
            answer = Path(verdict.agreed.answer)
            self.found.agreed.append(Agreed(agreed.call, answer, [variant], agreed.poison))

    def _timings(self) -> Iterator[Timing]:
        """Of the largest recorded call. The sides cannot share a process, so they take turns."""
        door, answered = self.door, (each.call for each in self.found.agreed if each.answer)
        names = (call.path.name for call in answered if call.path.name in door.recordings)
        bases = (door.base(name, self.timeout) for name in names)
        case = replace(max(bases, key=lambda base: base.stored_bytes), backward=None)
        sessions = {door.subject: door.sides.other, ORIGINAL: door.sides.original}
        samples: dict[str, list[float]] = defaultdict(list)
        host: dict[str, float] = {}
        problems: dict[str, str] = {}
        for turn in range(_TIMED_TURNS):
            for party in sorted(sessions, reverse=bool(turn % 2)):
                timed = sessions[party].time(Time(case, (party,), 0, _ROUNDS_IN_A_TURN))
                samples[party] += timed.samples.get(party, ())
                host |= timed.host_seconds
                problems |= timed.problems
        largest = max(case.tensors.values(), key=lambda view: view.numel, default=None)
        timing = Timing(
            op=door.entry,
            device=door.device,
            name=case.recording,
            form="functional",
            dtype=door.dtype,
            size=size_of(case.numel),
            shape=list(largest.shape if largest else ()),
            bytes=case.stored_bytes,
            subject=door.subject,
        )
        timing.fill({p: each for p, each in samples.items() if p not in problems}, host, problems)
        for ratio in timing.ratios.values():  # The sides' rounds are not pairs.
            ratio.value = timing.medians[ORIGINAL] / timing.medians[door.subject]
        yield timing


def _wanted(door: MigrationDoor) -> coverage.Coverage:
    recorded = {each.dtype for call in door.recordings.values() for each in call.header.tensors}
    floats = ("float16", "bfloat16", "float32", "float64")
    dtypes = [*floats * bool(recorded & set(floats)), *sorted(recorded)]
    is_wrapper = next(iter(door.recordings.values())).header.kind == "python"
    return coverage.Coverage(
        dtypes=dict.fromkeys(dtypes, False),
        layouts=dict.fromkeys(coverage.LAYOUTS, False),
        checks={coverage.GRADIENTS: False} if is_wrapper else {},
    )
