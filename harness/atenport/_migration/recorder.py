"""Runs inside the user's own program, and stores the calls that it makes to the original.

Native functions are recorded, and so is the Python that wraps them, since a migration changes both.
The wrapper of a native call is the innermost function or nn.Module of the tree that it was reached
through, outside any autograd Function. With none, it is that Function.
"""

import atexit
import functools
import hashlib
import inspect
import os
import re
import sys
import threading
import weakref
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

from atenport._base.files import read_json, write_atomically
from atenport._engine.recordings.header import FORMAT as CALL_FORMAT
from atenport._engine.recordings.portable import Function, Json, Unstorable, describe, pack
from atenport._migration import record
from atenport._migration.extension import old_torch
from atenport._migration.extension.activate import EntryPoint, activate
from atenport._migration.extension.old_torch import settings_of

_CONSTRUCTED = "_atenport_constructed"  # On an old-style Function: its class and its settings.


@dataclass(frozen=True)
class EntryName:
    kind: str
    module: str
    name: str
    folder: str = ""
    parameters: Sequence[str] = ()


@dataclass
class _Frame:
    entry: EntryName
    args: tuple[Any, ...]
    kwargs: Json
    instance: torch.nn.Module | None
    with_grad: bool
    recorded: bool = False


class _Frames(threading.local):
    def __init__(self) -> None:
        self.stack: list[_Frame] = []


class Recorder:
    def __init__(self, job: record.RecordingJob) -> None:
        self.job = job
        self.entries: dict[Any, EntryName] = {}  # By wrapped function, or class.
        self._frames = _Frames()
        self._lock = threading.Lock()
        self._counts: dict[tuple[EntryName, str], Counter[str]] = defaultdict(Counter)
        self._later: dict[tuple[EntryName, str], Path] = {}
        self._warned: set[str] = set()
        self._constructors: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()

    def install(self) -> None:
        activate(self.job.build, self.wrap_native)
        old_torch.is_todays_code = lambda: not self._frames.stack
        execute = SourceFileLoader.exec_module

        def exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
            execute(loader, module)
            self._wrap_module(module)

        SourceFileLoader.exec_module = exec_module  # type: ignore[method-assign,assignment]
        self._watch_functions()
        atexit.register(wait_for_autograd)

    def _watch_functions(self) -> None:
        """On the base class, since a module may take `F.apply` before it has finished loading."""
        base: Any = torch.autograd.Function
        # From torch 2.14 on, `apply` is written in C.
        bind, call = inspect.getattr_static(base, "apply").__get__, base.__call__

        def applied(cls: type, *args: Any, **kwargs: Any) -> Any:
            return self._applying(cls, args, kwargs, lambda: bind(None, cls)(*args, **kwargs))

        def called(instance: Any, *inputs: Any) -> Any:
            cls, settings = getattr(instance, _CONSTRUCTED, (None, ()))
            return self._applying(cls, (*settings, *inputs), {}, lambda: call(instance, *inputs))

        base.apply, base.__call__ = classmethod(applied), called

    def _applying(
        self, cls: type | None, args: tuple[Any, ...], kwargs: Json, run: Function
    ) -> Any:
        """A Function is an entry point only where no wrapper, which takes tensors, applies it."""
        given = (tree_leaves((frame.args, frame.kwargs)) for frame in self._frames.stack[-1:])
        is_wrapped = any(isinstance(leaf, torch.Tensor) for leaves in given for leaf in leaves)
        if is_wrapped or cls not in self.entries:
            return run()
        return self._within(
            _Frame(self.entries[cls], args, kwargs, None, torch.is_grad_enabled()), run
        )

    def _wrap_autograd(self, entry: EntryName, cls: Any) -> None:
        self.entries[cls] = replace(entry, name=f"{entry.name}.apply")
        construct = cls.__init__

        @functools.wraps(construct)
        def __init__(instance: Any, /, *args: Any, **kwargs: Any) -> None:
            construct(instance, *args, **kwargs)
            settings = inspect.Signature(settings_of(cls)).bind(*args, **kwargs)
            settings.apply_defaults()
            setattr(instance, _CONSTRUCTED, (cls, settings.args))

        if "__init__" in vars(cls):
            cls.__init__ = __init__
        else:
            setattr(cls, _CONSTRUCTED, (cls, ()))

    def wrap_native(self, point: EntryPoint, function: Function) -> Function:
        module, _, name = point.key.rpartition(".")
        entry = EntryName("native", module, name, parameters=point.parameters or ())

        @functools.wraps(function)
        def recorded(*args: Any, **kwargs: Any) -> Any:
            frames = self._frames.stack
            # Its arguments are stored only now, when it is known to be a wrapper.
            if frames and not frames[-1].recorded:
                frames[-1].recorded = True
                self._sample(frames[-1])
            self._sample(_Frame(entry, args, kwargs, None, torch.is_grad_enabled()))
            return function(*args, **kwargs)

        self.entries[recorded] = entry
        return recorded

    def _wrap_module(self, module: ModuleType) -> None:
        if (folder := self._import_folder(module)) is None:
            return
        for name, value in list(vars(module).items()):
            if not isinstance(value, FunctionType | type) or value in self.entries:
                continue
            entry = EntryName("python", module.__name__, name, folder)
            if value.__module__ != module.__name__:
                continue
            if isinstance(value, type):
                if issubclass(value, torch.nn.Module):
                    self._wrap_class(entry, value)
                elif issubclass(value, torch.autograd.Function):
                    self._wrap_autograd(entry, value)
            elif not name.startswith("_") and not inspect.isgeneratorfunction(value):
                setattr(module, name, self._wrap_function(entry, value))

    def _import_folder(self, module: ModuleType) -> str | None:
        """Relative to the tree, if the module is one of the tree's."""
        file = Path(getattr(module, "__file__", None) or "").resolve()
        depth = module.__name__.count(".") + (file.name == "__init__.py")
        for root in map(Path, self.job.roots):
            relative = file.relative_to(root) if file.is_relative_to(root) else None
            if relative and (Path(self.job.build.root) / relative).is_file():
                if depth < len(relative.parents):
                    return str(relative.parents[depth])
                self._warn(
                    f"the Python of {root.name}",
                    "the tree is imported as a package. Give `migrate init` the folder above it",
                )
        return None

    def _wrap_function(self, entry: EntryName, function: Function) -> Function:
        @functools.wraps(function)
        def recorded(*args: Any, **kwargs: Any) -> Any:
            frame = _Frame(entry, args, kwargs, None, torch.is_grad_enabled())
            return self._within(frame, lambda: function(*args, **kwargs))

        self.entries[recorded] = entry
        return recorded

    def _wrap_class(self, entry: EntryName, cls: Any) -> None:
        construct, call = cls.__init__, cls.__call__

        @functools.wraps(construct)
        def __init__(instance: Any, /, *args: Any, **kwargs: Any) -> None:
            given = tree_map(lambda leaf: leaf, (args, kwargs))  # It may change a list in them.
            construct(instance, *args, **kwargs)
            if type(instance) is cls:
                with suppress(TypeError):  # It defines __eq__, and so has no hash.
                    self._constructors[instance] = given

        def __call__(instance: Any, /, *args: Any, **kwargs: Any) -> Any:
            if type(instance) is not cls:
                return call(instance, *args, **kwargs)
            frame = _Frame(entry, args, kwargs, instance, torch.is_grad_enabled())
            return self._within(frame, lambda: call(instance, *args, **kwargs))

        cls.__init__, cls.__call__ = __init__, __call__
        self.entries[cls] = entry

    def _within(self, frame: _Frame, run: Function) -> Any:
        # Autograd turns forward mode off inside a Function's forward, and no_grad() does not.
        in_forward = not (torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled())
        if in_forward or torch._C._current_graph_task_id() != -1:
            return run()
        self._frames.stack.append(frame)
        try:
            return run()
        finally:
            self._frames.stack.pop()

    def _sample(self, frame: _Frame) -> None:
        leaves = tree_leaves((frame.args, frame.kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
        if frame.entry.kind == "python" and not tensors:
            return  # Such as a test, or main().
        if any(t.is_cuda for t in tensors) and torch.cuda.is_current_stream_capturing():
            return
        signature = repr([frame.with_grad, id(frame.instance), *map(_signature, leaves)])
        with self._lock:
            counts = self._counts[frame.entry, _device(leaves)]
            if signature not in counts and len(counts) >= self.job.shapes:
                return
            counts[signature] += 1
            count = counts[signature]
            # A model's first call may see only zeros, so a late one is kept too: the 4th, until the
            # 16th replaces it, and so on.
            if count != 4 ** (count.bit_length() // 2):
                return
            try:
                path = self._store(frame)
            except Unstorable as error:
                del counts[signature]
                self._warn(f"a call of {frame.entry.module}.{frame.entry.name}", error)
                return
            if path and count > 1:
                if earlier := self._later.get((frame.entry, signature)):
                    earlier.unlink(missing_ok=True)
                self._later[frame.entry, signature] = path

    def _warn(self, subject: str, why: object) -> None:
        if subject not in self._warned:
            self._warned.add(subject)
            self._mark(record.LEFT_OUT)
            print(f"atenport: {subject} is not recorded: {why}", file=sys.stderr)

    def _mark(self, mark: str) -> None:
        with suppress(FileNotFoundError):  # This process may have outlived the command.
            Path(self.job.marks, mark).touch()

    def store(self, target: Any, args: Sequence[Any], kwargs: Json) -> None:
        """Records a call without making it."""
        instance = target if isinstance(target, torch.nn.Module) else None
        owner = getattr(target, "__self__", target)  # A Function may be named by its `apply`.
        entry = self.entries.get(owner if instance is None else type(instance))
        if any(leaf is ... for leaf in tree_leaves((list(args), kwargs))):
            raise Unstorable("it still has `...` in place of an argument")
        if entry is None:
            raise Unstorable(f"{target!r} is no public function, nn.Module or Function of the tree")
        self._store(_Frame(entry, tuple(args), kwargs, instance, entry.kind == "python"))

    def _store(self, frame: _Frame) -> Path | None:
        """The new file. None if this very call is already stored."""
        self._mark(record.CALLED)
        values: Json = {}
        entry, instance = frame.entry, None
        arguments = _named(values, "argument", frame.args, frame.kwargs, entry.parameters)
        if frame.instance is not None:
            if not isinstance(frame.instance, Hashable) or frame.instance not in self._constructors:
                raise Unstorable("the module was copied or unpickled, not constructed")
            constructor = _named(
                values, "constructor argument", *self._constructors[frame.instance]
            )
            instance = {"constructor": constructor, "training": frame.instance.training}
            values["state"] = dict(frame.instance.state_dict(keep_vars=True))
        leaves = tree_leaves(values)
        wants_grad = any(isinstance(leaf, torch.Tensor) and leaf.requires_grad for leaf in leaves)
        header = {
            "format": CALL_FORMAT,
            "kind": entry.kind,
            "module": entry.module,
            "name": entry.name,
            "folder": entry.folder,
            "device": _device(leaves),
            "backward": frame.with_grad and wants_grad,
            "arguments": arguments,
            "instance": instance,
        }
        data = pack(header, values, self.job.max_bytes)
        stem = re.sub(r"[^\w.]", "_", f"{entry.module}.{entry.name}")[-150:]
        name = f"{stem}-{header['device']}-{hashlib.sha256(data).hexdigest()[:8]}.zip"
        if (path := Path(self.job.folder) / name).exists():
            return None
        write_atomically(path, data, private=True)
        return path


def _named(
    values: Json, prefix: str, args: Sequence[Any], kwargs: Json, parameters: Sequence[str] = ()
) -> Json:
    """Adds the arguments to `values`, and returns their names."""
    positional = [
        f"{prefix} {i} ({parameters[i]})" if i < len(parameters) else f"{prefix} {i}"
        for i in range(len(args))
    ]
    keywords = {key: f"{prefix} {key}" for key in kwargs}
    values.update(zip([*positional, *keywords.values()], [*args, *kwargs.values()], strict=True))
    return {"positional": positional, "keywords": keywords}


def _device(leaves: list[Any]) -> str:
    return "cuda" if any(isinstance(t, torch.Tensor) and t.is_cuda for t in leaves) else "cpu"


def _signature(leaf: Any) -> Any:
    if isinstance(leaf, torch.Tensor) and leaf.layout == torch.strided and not leaf.is_nested:
        return describe(leaf), leaf.stride(), leaf.requires_grad
    return leaf if isinstance(leaf, int | float | str) else type(leaf)


def wait_for_autograd() -> None:
    """A GPU's autograd thread frees a backward pass after its caller has gone on, and needs the GIL
    for that. If Python is shutting down by then, the process aborts. So each thread gets one more
    pass, which has nothing of Python's: `backward()` would add the caller's context."""
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
    for gpu in filter(torch.cuda.max_memory_reserved, gpus):
        with suppress(RuntimeError):  # The program has left CUDA unusable, and will have said so.
            leaf = torch.zeros((), device=f"cuda:{gpu}", requires_grad=True)
            torch.autograd.Variable._execution_engine.run_backward(
                (leaf,), (leaf.detach(),), False, False, (), True, True
            )


@functools.cache
def start() -> Recorder:
    """Starts recording in this process, as the job named in the environment asks."""
    job = read_json(Path(os.environ[record.JOB_VARIABLE]), {record.FORMAT: record.RecordingJob})
    recorder = Recorder(job)
    recorder.install()
    return recorder
