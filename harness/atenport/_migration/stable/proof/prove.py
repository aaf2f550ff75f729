"""What the original shows for the `register` step, and the proof that a working copy is stable."""

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from atenport._base.errors import SetupError
from atenport._engine.recordings.header import Recording
from atenport._migration.extension.model import Build
from atenport._migration.parity import Findings
from atenport._migration.stable.facts import CheckedOp, Learnt, Proof
from atenport._migration.stable.proof.observations import Sighting, observe
from atenport._migration.stable.proof.other_torch import run_under
from atenport._migration.stable.proof.shapes import Undetermined, fake_of

# The second part is what pybind11 takes from outside Python's limited API.
_UNSTABLE = re.compile(
    r"\b(at|c10|c10d|torch|caffe2|pybind11)::|^THP|^_Py(?!_(NoneS|TrueS|FalseS|Dealloc|...Ref))"
    r"(?!\w+_SizeT$)|^PyInstanceMethod_|^PyFrame_GetBack"
)


def learn(original: Build, calls: Sequence[Recording], seconds: float) -> list[Learnt]:
    learnt = []
    for entry, seen in observe(original, calls, seconds).items():
        label, _, name = entry.rpartition(".")
        module = next((m for m in original.modules if f"{label}.".startswith(f"{m.label}.")), None)
        if seen and module:
            try:
                fake = fake_of(seen)
            except Undetermined:
                fake = None
            written = frozenset(name for each in seen for name in each.written)
            sources = () if module.kind == "ffi" else module.sources
            learnt.append(Learnt(name, sources, written, any(s.resizes for s in seen), fake))
    return learnt


def prove(
    build: Build, outcome: Findings, pythons: Sequence[str], is_due: bool, seconds: float
) -> Proof:
    """`outcome` is of a check of `build`, whose answers are still there."""
    libraries = (Path(module.library) for module in build.modules)
    proof = Proof(sorted({name for each in libraries for name in unstable_symbols(each)}), is_due)
    if proof.symbols or not outcome.summary.agrees:
        return proof
    answered = {each.call.path: each.call for each in outcome.agreed if each.answer}
    seen = observe(build, list(answered.values()), seconds, verifies=True)
    proof.ops = [_checked(entry, sightings) for entry, sightings in sorted(seen.items())]
    proof.torches = [run_under(python, build, outcome, seconds) for python in pythons]
    return proof


def unstable_symbols(library: Path) -> list[str]:
    """Those that it takes from other libraries."""
    try:
        command = ["nm", "--dynamic", "--undefined-only", "--demangle", str(library)]
        listed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise SetupError(f"Cannot list the symbols of {library}: {error}") from None
    names = (line.split(maxsplit=1)[-1] for line in listed.splitlines() if line.strip())
    return list(filter(_UNSTABLE.search, names))


def _checked(entry: str, seen: list[Sighting]) -> CheckedOp:
    op = CheckedOp(entry, sum(each.has_fake for each in seen))
    op.fault = next((each.fault for each in seen if each.fault), "")
    if not seen:
        op.not_run = "its schema and fake kernel could not be checked"
    elif not op.fault and (not op.cases or any(each.resizes for each in seen)):
        try:
            fake = fake_of(seen)
        except Undetermined as reason:
            op.no_fake = str(reason)
        else:
            op.no_fake = "none was written" if fake.results else "its result is no tensor"
    return op
