"""The process that varies recorded calls for observations.py. A child makes them, and may die."""

import multiprocessing
import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import msgspec
import torch
from torch.utils._pytree import tree_map_only

from atenport._engine.recordings.header import native_key
from atenport._engine.recordings.portable import Archive, Function, flatten
from atenport._migration.extension.activate import activate, entry_points
from atenport._migration.parties import _find
from atenport._migration.stable.proof.observations import ProbeJob, Sighting, TensorForm
from atenport._migration.stable.proof.trials import SAFE, Variant, variants

_VARIATION_SECONDS = 5
_ENTRY_SECONDS = {"cpu": 30, "cuda": 90}


def main(job: ProbeJob) -> None:
    torch.set_num_threads(1)  # OpenMP's threads do not survive a fork.
    if job.verifies:
        import atenport._migration.stable.proof.compiling  # noqa: F401  Once, and not in each child.
    seen: dict[str, list[Sighting]] = {}
    for entry, paths in job.recordings.items():
        devices, seen[entry] = set[str](), []
        for call in (Archive(Path(path)) for path in paths):
            found = list(_sightings(job, entry, call, call.header["device"] not in devices))
            seen[entry] += found
            devices |= {call.header["device"]} if found else set()
    Path(job.answer).write_bytes(msgspec.json.encode(seen))


def _loaded(job: ProbeJob, entry: str) -> Function | None:
    """Only in a child: the tree's code may start CUDA, which does not survive a fork."""
    activate(job.build)
    natives = {entry.key: function for entry, function in entry_points().items()}
    for function in (each for each in natives.values() if isinstance(each, FunctionType)):
        # torch.compile looks its module up, which Python lists on loading and `activate` does not.
        vars(module := ModuleType(function.__module__)).update(function.__globals__)
        sys.modules.setdefault(module.__name__, module)
    for header in job.wrappers:
        _find(job.build, natives, msgspec.to_builtins(header))
    key = native_key(natives, *entry.rsplit(".", 1))
    return natives[key] if key else None


def _sightings(job: ProbeJob, entry: str, call: Archive, varies: bool) -> Iterator[Sighting]:
    done, deadline = 0, time.monotonic() + job.seconds + _ENTRY_SECONDS[call.header["device"]]
    while time.monotonic() < deadline:
        ours, theirs = multiprocessing.Pipe()
        arguments = theirs, job, entry, call, varies, done
        child = multiprocessing.get_context("fork").Process(target=_serve, args=arguments)
        child.start()
        theirs.close()
        try:
            patience = job.seconds + 60  # It may have to start CUDA.
            while time.monotonic() < deadline and ours.poll(patience):
                if (message := ours.recv()) == "end" or not (message or done):
                    return
                if message != "ready":
                    done += 1
                    yield from filter(None, [message])
                patience = _VARIATION_SECONDS if done else job.seconds + 60
        except EOFError:
            pass
        finally:
            child.kill()
            child.join()
        if not done:
            return
        done += 1


def _serve(
    pipe: Connection, job: ProbeJob, entry: str, call: Archive, varies: bool, done: int
) -> None:
    function = _loaded(job, entry)
    if not function or (call.header["device"] == "cuda" and not torch.cuda.is_available()):
        pipe.send("end")
        return
    leaves = dict(leaves_of(arguments_of(call)))
    pipe.send("ready")
    for variant in [Variant("recorded"), *(variants(leaves) if varies else ())][done:]:
        torch.manual_seed(0)
        try:
            sighting = sighting_of(function, call, variant, job.verifies)
        except Exception:
            sighting = None
        if call.header["device"] == "cuda":
            torch.cuda.synchronize()  # After a fault on the GPU this raises, and ends the child.
        pipe.send(sighting)
    pipe.send("end")


def arguments_of(call: Archive) -> dict[str, Any]:
    values, names = call.values(call.tensors()), call.header["arguments"]
    named = [*enumerate(names["positional"]), *names["keywords"].items()]
    return {f"${key}": values[name] for key, name in named}


def leaves_of(arguments: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    return (leaf for name, value in arguments.items() for leaf in flatten(value, name))


def _edited(value: Any, name: str, variant: Variant) -> Any:
    if isinstance(value, list | tuple):
        return type(value)([_edited(x, f"{name}[{i}]", variant) for i, x in enumerate(value)])
    return variant.edits[name](value) if name in variant.edits else value


def sighting_of(function: Function, call: Archive, variant: Variant, verifies: bool) -> Sighting:
    def fresh() -> dict[str, Any]:
        torch.manual_seed(0)
        return {name: _edited(value, name, variant) for name, value in arguments_of(call).items()}

    def run(arguments: dict[str, Any]) -> Any:
        keywords = {name[1:]: x for name, x in arguments.items() if not name[1:].isdigit()}
        return function(*(x for name, x in arguments.items() if name[1:].isdigit()), **keywords)

    before, arguments = dict(leaves_of(fresh())), fresh()
    tensors = {name: x for name, x in before.items() if isinstance(x, torch.Tensor)}
    with torch.no_grad():
        returned = run(arguments)
    after = dict(leaves_of(arguments))
    results = [each for _, each in flatten(returned, "")]
    given = {after[name].untyped_storage().data_ptr() for name in tensors} - {0}
    written = [name for name, x in tensors.items() if not _same(x, after[name])]
    sighting = Sighting(
        variant.change,
        {name: _form(x, {}) for name, x in tensors.items()},
        {name: int(x) for name, x in before.items() if isinstance(x, int)},
        [_form(x, tensors) if isinstance(x, torch.Tensor) else None for x in results],
        [re.split(r"\[", name)[0][1:] for name in written] if variant.change in SAFE else [],
        any(
            isinstance(x, torch.Tensor) and x.untyped_storage().data_ptr() in given for x in results
        ),
        any(x.shape != after[name].shape for name, x in tensors.items()),
    )
    if variant.change == "recorded":
        with suppress(Exception):
            tracked = tree_map_only(torch.Tensor, _tracked, fresh())
            found = (each for _, each in flatten(run(tracked), ""))
            sighting.is_differentiable = any(getattr(x, "requires_grad", False) for x in found)
    if verifies:
        from atenport._migration.stable.proof.compiling import verify

        verify(sighting, run, fresh, returned)
    return sighting


def _tracked(x: torch.Tensor) -> torch.Tensor:
    return x.detach().requires_grad_().clone() if x.is_floating_point() else x


def _same(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a.shape == b.shape and bool(((a == b) | (a.isnan() & b.isnan())).all())


def _form(x: torch.Tensor, arguments: dict[str, torch.Tensor]) -> TensorForm:
    def steps(tensor: torch.Tensor) -> list[int]:
        return [step for size, step in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]

    alike = (
        name
        for name, other in arguments.items()
        if other.shape == x.shape and steps(torch.empty_like(other)) == steps(x)
    )
    return TensorForm(tuple(x.shape), str(x.dtype), x.device.type, x.is_contiguous(), tuple(alike))


if __name__ == "__main__":
    main(msgspec.json.decode(sys.stdin.buffer.read(), type=ProbeJob))
