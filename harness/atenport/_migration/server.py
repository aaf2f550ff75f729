"""A worker that holds one side of a check: the original, a working copy, a fork or a callable."""

import importlib
import resource
import sys
import time
import traceback
import warnings
import zipfile
from collections.abc import Callable
from functools import cache, lru_cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import msgspec
import torch

from atenport._base.errors import AtenportError, SetupError
from atenport._engine.workers import candidates
from atenport._engine.workers.allocations import Allocations
from atenport._engine.workers.contexts import call_in
from atenport._engine.workers.protocol import Failed, Message
from atenport._engine.workers.tensors import bytes_of, synchronize
from atenport._migration import calls, portable, tolerance
from atenport._migration.extension.activate import activate, entry_points
from atenport._migration.portable import Answer, Archive, Function, Json, Outputs
from atenport._migration.protocol import Load, Loaded, Measure, Overrun, Run, Seen
from atenport._migration.variants import Variant

_RUNS = {"cpu": 3, "cuda": 10}
_RUNS_IF_NOISY = 32


class _Raised(Exception):
    """The side's own exception, as opposed to one of the harness."""


class _Absent(Exception):
    """The side has no such entry point."""


class _Unusable(Exception):
    """It may have one, but no call of it can be compared."""


@lru_cache(maxsize=1)
def _read_call(path: str) -> Archive:
    try:
        call = Archive(Path(path))
        call.values(call.tensors())
    except (zipfile.BadZipFile, LookupError, ValueError, TypeError) as error:
        raise calls.damaged(Path(path), error) from None
    return call


@lru_cache(maxsize=2)
def _read_answer(path: str) -> Answer:
    return Answer(Path(path))


@cache
def _allocations(device: str) -> Allocations:
    return Allocations(torch.device(device), guards=True)


def _overrun(device: str) -> Overrun | None:
    """Of the last call."""
    allocations = _allocations(device)
    reaches = allocations.reaches()
    return Overrun(next(allocations.overruns()).detail, reaches) if reaches else None


def _on_side_stream(run: Callable[[], Any], tensors: list[torch.Tensor]) -> Any:
    return call_in("side-stream", run, [bytes_of(t) for t in tensors if t.is_cuda], poison=0)


class Side:
    def __init__(self, request: Load) -> None:
        self.side, self.natives, self.places = request.side, {}, {}
        if isinstance(self.side, str):
            self.callable = candidates.find(self.side)[0]
        else:
            activate(self.side)
            for entry, function in entry_points().items():
                self.natives[entry.key] = function
                self.places[entry.key] = entry.module, entry.function
        # TF32 would round a product to 10 bits on whichever side lets torch compute it.
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False

    def find(self, header: Json) -> Function:
        if isinstance(self.side, str):
            return self.callable
        module, name = header["module"], header["name"]
        if header["kind"] == "native":
            if key := calls.native_key(self.natives, module, name):
                return self.natives[key]
            if self.side.skipped:
                unbuilt = ", ".join(each.name for each in self.side.skipped)
                raise _Unusable(f"{module}.{name} may be in what was not built: {unbuilt}")
            raise _Absent(f"it has no native function {module}.{name}")
        # A recording may name only what the tree itself defines.
        root = Path(self.side.root).resolve()
        folder = (root / header["folder"]).resolve()
        stem = folder.joinpath(*module.split("."))
        files = [Path(f"{stem}.py").resolve(), (stem / "__init__.py").resolve()]
        is_inside = folder.is_relative_to(root) and "/" not in module and all(module.split("."))
        if not (is_inside and any(file.is_file() and file.is_relative_to(root) for file in files)):
            raise _Absent(f"it has no module {module}")
        sys.path[:] = [str(folder), *(path for path in sys.path if path != str(folder))]
        try:
            imported = importlib.import_module(module)
        except Exception as error:
            raise _Unusable(f"importing {module} raises {type(error).__name__}: {error}") from None
        found: Function = getattr(imported, name, None)  # type: ignore[assignment]
        if Path(imported.__file__ or "").resolve() not in files:
            raise _Unusable(f"the name {module} is taken by {imported.__file__}")
        if getattr(found, "__module__", None) != module:
            raise _Absent(f"{module} does not define {name}")
        return found

    def observe(
        self, call: Archive, variant: Variant, backward: bool
    ) -> tuple[Outputs, Overrun | None]:
        """What the call gives, and what it wrote out of bounds."""
        function, device = self.find(call.header), call.header["device"]
        through = [_on_side_stream] if variant.kind == "stream" else []
        allocations, recipe = _allocations(device), msgspec.to_builtins(variant)
        try:
            with allocations.poisoned(variant.poison):
                outputs = portable.observe(call, function, recipe, backward, *through)
            synchronize(torch.device(device))
        except portable.BackwardFailed as error:
            raise _Raised(f"{error} (in backward)") from error
        except Exception as error:
            raise _Raised(f"{type(error).__name__}: {error}") from error
        return outputs, _overrun(device)

    def measure(self, request: Measure) -> Seen:
        call = _read_call(request.call)
        backward, no_backward = call.header["backward"], ""
        deadline = time.monotonic() + request.seconds
        try:
            first, overrun = self.observe(call, request.variant, backward)
        except _Raised as raised:
            if not isinstance(raised.__cause__, portable.BackwardFailed):
                raise
            backward, no_backward = False, _first_line(raised)
            first, overrun = self.observe(call, request.variant, backward)
        spread = tolerance.Spread(first, [view["name"] for view in call.header["tensors"]])
        for runs in range(2, _RUNS_IF_NOISY + 1):
            outputs, later_overrun = self.observe(call, request.variant, backward)
            spread.add(outputs)
            overrun = overrun or later_overrun
            enough = runs >= _RUNS[call.header["device"]] and not spread.varies
            if enough or time.monotonic() > deadline:
                break
        if spread.erratic:
            return Seen("returns", spread.erratic, overrun, erratic=True)
        try:
            data, noise, unstable = spread.answer(request.ulps, backward)
        except portable.Unstorable as error:
            raise _Unusable(f"its result cannot be compared: {error}") from None
        Path(request.answer).write_bytes(data)
        seen = Seen("returns", unstable, overrun, noise, tuple(spread.written), no_backward)
        return msgspec.structs.replace(seen, mostly_noise=spread.mostly_noise)

    def run(self, request: Run) -> Seen:
        call = _read_call(request.call)
        if request.answer is None:
            return Seen("returns", overrun=self.observe(call, request.variant, False)[1])
        answer, worst = _read_answer(request.answer), 0.0
        missed: list[dict[str, torch.Tensor]] = []
        for _ in range(request.repeats):
            outputs, overrun = self.observe(call, request.variant, answer.header["backward"])
            if wrong := dict(answer.differences(outputs)):
                if request.excuse_to:
                    Path(request.excuse_to).write_bytes(tolerance.excusing(answer, outputs))
                return Seen("returns", "\n".join(wrong.values()), overrun, wrong=tuple(wrong))
            errors = answer.errors(outputs)
            missed.append({name: each > 1 for name, each in errors.items()})
            within = [each[each <= 1] for each in errors.values()]
            worst = max([worst, *(float(each.max()) for each in within if each.numel())])
            if overrun:
                break
        return Seen("returns", _wrong_in_every_run(missed), overrun, worst)

    def answer(self, request: Measure | Run) -> Seen:
        try:
            return self.measure(request) if isinstance(request, Measure) else self.run(request)
        except _Absent as error:
            return Seen("absent", _first_line(error))
        except _Unusable as error:
            return Seen("unusable", _first_line(error))
        except _Raised as error:
            if _context_is_dead():
                return Seen("crash", _first_line(error))
            device = _read_call(request.call).header["device"]
            return Seen("raises", _first_line(error), _overrun(device))


def _wrong_in_every_run(missed: list[dict[str, torch.Tensor]]) -> str:
    """A race in the original excuses some other elements too, but not the same ones every time."""
    for name in missed[0] if len(missed) > 1 else ():
        if count := int(torch.stack([run[name] for run in missed]).all(0).sum()):
            return f"{name} has {count} element(s) wrong in every run, where the original is stable"
    return ""


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300].encode(errors="replace").decode()


def _context_is_dead() -> bool:
    try:
        if torch.cuda.is_initialized():
            synchronize(torch.device("cuda"))
    except RuntimeError:
        return True
    return False


def serve(descriptor: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.simplefilter("ignore")
    sys.dont_write_bytecode = True
    channel = Connection(descriptor)
    while True:
        try:
            request = msgspec.json.decode(channel.recv_bytes(), type=Load | Measure | Run)
        except EOFError:
            return
        reply: Message
        try:
            if isinstance(request, Load):
                side = Side(request)
                reply = Loaded(side.places, torch.cuda.is_available())
            else:
                reply = side.answer(request)
        except AtenportError as error:
            reply = Failed(str(error), error.exit_status)
        except ImportError as error:
            reply = Failed(f"The extension does not load: {error}", SetupError.exit_status)
        except Exception:
            reply = Failed(f"A worker failed:\n{traceback.format_exc()}", SetupError.exit_status)
        channel.send_bytes(msgspec.json.encode(reply))
