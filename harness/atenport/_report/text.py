"""Plain wording that every renderer shares."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import asdict, replace

from atenport._base.names import DEVICES, Device, party_name
from atenport._base.text import counted
from atenport._engine.cases.model import Case, parameter_of
from atenport._engine.results import Finding, Row, Verdict
from atenport._engine.statistics import Ratio
from atenport._report.model import Arguments, Environment, Part, Result

VERDICTS: dict[Verdict, str] = {"pass": "pass", "fail": "FAIL", "not-run": "NOT RUN"}
DECLARE_IT = "If that is as it should be, add this to the differences in op.yaml:"
NOT_ASKED_FOR = "this run did not ask for it"

_ENDS_OF_A_LIST = 3  # How many members are shown at each end of a long one.


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    value, unit = (seconds * 1e6, "µs") if seconds < 1e-3 else (seconds * 1e3, "ms")
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}"


def speed_up(ratio: Ratio | None) -> str:
    if ratio is None:
        return "-"
    return f"{ratio.value:.2f}x [{ratio.low:.2f}, {ratio.high:.2f}] {ratio.verdict}"


def case_lines(case: Case) -> Iterator[str]:
    numbers = {name: f"{name}={text}" for name, text in case.numbers.items()}
    call = [case.overload, *(numbers.get(name, name) for name in _abridged(list(numbers)))]
    context = "" if case.context == "plain" else f", in the context {case.context}"
    yield f"case {case.id}: {', '.join(call)}{context}"
    if case.recording and case.overload == case.op:  # An example's file means nothing to its user.
        yield f"  with the values of the recording {case.recording}"
    if backward := case.backward:
        wanted = ", ".join(backward.inputs) or "the parameters"
        yield f"  gradients of {wanted}, from an incoming one that is {backward.layout}"
    for name in _abridged(list(case.tensors)):
        yield f"  {name}: {_tensor(case, name)}" if name in case.tensors else f"  {name}"


def _abridged(names: list[str]) -> Iterator[str]:
    """A remark stands in for the middle of a long list, which can have thousands of members."""
    members: dict[str, list[str]] = defaultdict(list)
    for name in names:
        members[parameter_of(name)].append(name)
    for listed in members.values():
        if (middle := len(listed) - 2 * _ENDS_OF_A_LIST) > _ENDS_OF_A_LIST:
            listed[_ENDS_OF_A_LIST:-_ENDS_OF_A_LIST] = [f"({middle} more)"]
        yield from listed


def _tensor(case: Case, name: str) -> str:
    view, storage = case.tensors[name], case.storage(name)
    first = case.users[view.storage][0]
    extras = {
        f"offset {view.offset}": view.offset,
        f"in the storage of {first}": first != name,
        f"first full of {case.filled.get(name, 0):#04x}": name in case.filled,
        "conjugate bit": view.conj,
        "negative bit": view.neg,
        "on the CPU": storage.on_cpu,
        f"huge values at the offsets {list(storage.spikes)}": storage.spikes,
        f"{storage.fill} values": storage.fill != "ordinary" and name != "out",
    }
    parts = [storage.dtype, f"shape {view.shape}", f"strides {view.strides}"]
    return ", ".join(parts + [text for text, holds in extras.items() if holds])


def headline(row: Row, finding: Finding) -> str:
    count = f" ({counted(finding.cases, 'case')})" if finding.cases else ""
    return f"{row.op} on {row.device}: {finding.title}{count}"


def explanation(finding: Finding) -> Iterator[str]:
    yield from finding.detail.split("\n")
    if finding.others:
        yield "; ".join(f"{party_name(party)} {what}" for party, what in finding.others.items())
    if finding.likely:
        yield f"likely fault: {finding.likely}"
    if not finding.confirmed:
        yield "A fresh worker did not repeat it: suspect a race, or damage done by an earlier call."


def figures(finding: Finding) -> str:
    """Empty unless an element is wrong. An earlier release did not store them."""
    element = finding.element
    return element.figures if element and element.error else ""


def replay_command(finding: Finding, result_file: Path) -> str:
    return shlex.join(["atenport", "replay", str(result_file), "--finding", finding.id])


def finding_lines(finding: Finding, result_file: Path | None) -> Iterator[str]:
    if finding.case:
        yield from case_lines(finding.case)
    yield from explanation(finding)
    if finding.declaration:
        yield DECLARE_IT
        yield from finding.declaration.splitlines()
    if finding.case and result_file:
        yield replay_command(finding, result_file)


def verdict_word(result: Result) -> str:
    if result.interrupted:
        return "INTERRUPTED"
    return {"pass": "PASS", "fail": "FAIL", "not-run": "NO VERDICT"}[result.verdict]


def verdict_reason(result: Result) -> str:
    findings = len(result.findings)
    unit = "benchmark row" if result.arguments.command == "bench" else "case"
    cases = counted(sum(row.cases for row in result.results), unit)
    sentences = [f"{counted(findings, 'finding')} in {cases}." if findings else f"{cases}."]
    if absent := sum(row.verdict == "not-run" for row in result.results):
        verb = "was" if absent == 1 else "were"
        sentences.append(f"{absent} of {counted(len(result.results), 'row')} {verb} NOT RUN.")
    arguments = result.arguments
    if len(arguments.shards) < arguments.shard_count:
        held = ", ".join(map(str, arguments.shards)) or "none"
        sentences.append(f"This holds shard {held} of {arguments.shard_count}.")
    if arguments.narrowing:
        sentences.append(narrowed(arguments))
    sentences += [each.conclusion for each in result.comparisons if each.verdict != "pass"]
    return " ".join(sentences)


def narrowed(arguments: Arguments) -> str:
    return f"Narrowed to {' and to '.join(arguments.narrowing)}."


def devices_left_out(result: Result) -> list[Device]:
    return [device for device in DEVICES if all(row.device != device for row in result.results)]


def remarks(result: Result) -> Iterator[tuple[str, str]]:
    """A label and a line for each remark, naming all the ops that it is about."""
    found: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for row in result.results:
        if row.reason:
            found["not run", row.device, row.reason].append(row.op)
        counts_of = {"not run": row.not_run, "not covered": row.not_covered, "note": row.notes}
        for label, counts in counts_of.items():
            for text, count in counts.items():
                found[label, row.device, text].append(f"{row.op} ({counted(count, 'case')})")
    for timing in result.timings:
        for party, problem in timing.problems.items():
            label = "timed, but wrong" if party in timing.medians else "not timed"
            found[label, timing.device, f"{party_name(party)} {problem}"].append(
                f"{timing.op} ({timing.name})"
            )
    for (label, device, text), ops in found.items():
        yield label, f"{', '.join(dict.fromkeys(ops))} on {device}: {text}"


def machine(environment: Environment) -> str:
    cpu = f"{environment.cpu} ({environment.cpu_capability}, {environment.threads} threads)"
    return "; ".join([f"torch {environment.torch}", cpu, *environment.gpus])


def scope(part: Part) -> str:
    """What was run, with whatever narrowed it."""
    arguments = part.arguments
    subject = Path(arguments.candidate).name if arguments.candidate else arguments.subject
    if arguments.is_of_any_kernel:
        is_alone = arguments.reference == arguments.candidate
        subject = "torch" if arguments.opinfo else " and ".join(arguments.ops)
        subject += " against itself" if is_alone else " against its reference"
    devices = f" on {' and '.join(arguments.devices)}" if arguments.devices else ""
    command = "migrate check" if arguments.is_migration else arguments.command
    scope_of_dtypes = "also" if arguments.is_of_any_kernel else "only"
    facts = {
        f"{command} of {subject}{devices}": True,
        f"level {arguments.level}, seed {arguments.seed}": arguments.command == "parity",
        f"{scope_of_dtypes} {' and '.join(arguments.dtypes)}": arguments.dtypes,
        f"only the rows {' and '.join(arguments.rows)}": arguments.rows,
        "strict": arguments.strict,
        "under compute-sanitizer": arguments.sanitize,
    }
    return ", ".join(text for text, holds in facts.items() if holds)


def environment_facts(environment: Environment, separator: str = " | ") -> dict[str, str]:
    fields = asdict(replace(environment, container=None))
    fields |= asdict(environment.container) if environment.container else {}
    return {
        name: separator.join(value) if isinstance(value, list) else str(value)
        for name, value in fields.items()
        if value
    }
