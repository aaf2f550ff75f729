"""The run's side of a scout: which kernels are to be checked, on which devices and examples."""

import difflib
from collections.abc import Iterator
from typing import Any

import msgspec

from atenport._base.errors import UsageError
from atenport._base.names import DEVICES, Device, Progress
from atenport._engine.workers.process import START_SECONDS, Died, Worker
from atenport._engine.workers.protocol import Ready, Setup
from atenport._kernels.examples import stored_example
from atenport._kernels.messages import SCOUT, Errand, Pair
from atenport._report.model import Arguments

Pairs = Iterator[tuple[str, Device, Pair]]


def pairs_of(scout: Worker, arguments: Arguments, has_gpu: bool, progress: Progress) -> Pairs:
    asked: list[Device] = arguments.devices or (["cuda"] if arguments.sanitize else [])
    devices = asked or [device for device in DEVICES if device == "cpu" or has_gpu]
    if arguments.opinfo:
        return _of_opinfo(scout, arguments, devices, progress)
    if arguments.examples or arguments.stored_examples:
        return _with_examples(scout, arguments, asked)
    return _with_samples(scout, arguments, devices)


def _of_opinfo(
    scout: Worker, arguments: Arguments, devices: list[Device], progress: Progress
) -> Pairs:
    names = _chosen(_ask(scout, Errand(), list[str]), arguments.ops)
    names = names[arguments.shards[0] - 1 :: arguments.shard_count]
    for done, name in enumerate(names, 1):
        for device in devices:
            errand = Errand(op=name, device=device, dtypes=tuple(arguments.dtypes))
            yield name, device, _ask(scout, errand, Pair)
        progress("Sampling", done, len(names), "")


def _with_samples(scout: Worker, arguments: Arguments, devices: list[Device]) -> Pairs:
    callables, dtypes = (arguments.reference, arguments.candidate), tuple(arguments.dtypes)
    for device in devices:
        errand = Errand(*callables, device=device, dtypes=dtypes)
        yield arguments.ops[0], device, _ask(scout, errand, Pair)


def _with_examples(scout: Worker, arguments: Arguments, asked: list[Device]) -> Pairs:
    assert arguments.reference and arguments.candidate
    callables = arguments.reference, arguments.candidate
    examples = tuple(arguments.stored_examples)
    examples = examples or _ask(scout, Errand(*callables, arguments.examples), Pair).examples
    for device in asked or DEVICES:
        if own := tuple(e for e in examples if asked or stored_example(e).header.device == device):
            yield arguments.ops[0], device, Pair(*callables, own)


def ask_scout(
    scout: Worker, door: str, errand: Any, kind: Any, doing: str, seconds: float = START_SECONDS
) -> Any:
    """`doing` starts the message if it dies."""
    try:
        ready = scout.ask(Setup(door, "the examples", "cpu", errand), Ready, seconds)
    except Died as death:
        raise UsageError(f"{doing} {death}") from None
    return msgspec.convert(ready.facts, kind)


def _ask(scout: Worker, errand: Errand, kind: Any) -> Any:
    doing = f"Loading {errand.examples or errand.op or 'OpInfo'}"
    return ask_scout(scout, SCOUT, errand, kind, doing)


def _chosen(names: list[str], asked: list[str]) -> list[str]:
    """A name also stands for its variants."""
    for name in asked:
        if not any(name in (each, each.rpartition(".")[0]) for each in names):
            guesses = (f" Did you mean {x}?" for x in difflib.get_close_matches(name, names, 1))
            raise UsageError(f"OpInfo has no op {name!r}.{''.join(guesses)}")
    return [name for name in names if not asked or {name, name.rpartition(".")[0]} & set(asked)]
