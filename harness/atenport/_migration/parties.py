"""In a worker: one side of a migration: the original, a working copy, a fork or a callable."""

import importlib
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec
import torch

from atenport._base.errors import SetupError, first_line
from atenport._engine.problems import NotRun
from atenport._engine.recordings.header import native_key
from atenport._engine.recordings.portable import Function, Json
from atenport._engine.recordings.truth import RecordedParties
from atenport._engine.workers import callables
from atenport._engine.workers.protocol import Ready, Setup
from atenport._migration.extension.activate import activate, entry_points
from atenport._migration.extension.build import build_tree
from atenport._migration.extension.model import Build
from atenport._migration.extension.old_torch import as_apply
from atenport._migration.parity import SideSources
from atenport._migration.results import NEEDS_CUDA

# As torch and the CUDA runtime put it.
_LACKS_CUDA = re.compile(
    "not compiled with CUDA|Found no NVIDIA driver|No CUDA GPUs|no CUDA-capable device"
    "|CUDA driver version is insufficient|arguments from the 'CUDA' backend"
    "|Cannot initialize CUDA|not linked with support for cuda|type torch.cuda.\\w+ not available"
)
_hidden: dict[Path, dict[str, ModuleType]] = {}  # Modules that were imported, by their folder.


class Side(RecordedParties):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        sys.dont_write_bytecode = True
        sources = msgspec.convert(setup.sources, SideSources)
        self.folder, self._build = Path(sources.recordings), sources.build
        if self._build:
            try:
                activate(self._build)
                entries = entry_points()
            except ImportError as error:
                raise SetupError(f"The extension does not load: {error}") from None
            self.ready = Ready(entries={e.key: (e.module, e.function) for e in entries})
            self._natives = {entry.key: function for entry, function in entries.items()}
        else:
            self._callable = callables.find(setup.candidate or "")[0]
        # TF32 would round a product to 10 bits on whichever side lets torch compute it.
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False

    def find(self, party: str, header: Json) -> Function:
        found = _find(self._build, self._natives, header) if self._build else self._callable
        return found if torch.cuda.is_available() else _on_cpu(found)


def _on_cpu(function: Function) -> Function:
    """To fail for lack of CUDA is this machine's doing, and no refusal that a port must keep."""

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            result = function(*args, **kwargs)
        except Exception as error:
            if _LACKS_CUDA.search(str(error)):
                raise NotRun("it needs CUDA, which this machine lacks", lacks=NEEDS_CUDA) from None
            raise
        if isinstance(function, type) and isinstance(result, torch.nn.Module):
            result.forward = _on_cpu(result.forward)
        return result

    return call


load = Side


def build_and_find(header: Json, root: str, **options: Any) -> Function:
    """For a finding's script, which is to see the tree as it is by then."""
    activate(build := build_tree(Path(root), **options))
    return _find(build, {entry.key: function for entry, function in entry_points().items()}, header)


def _find(build: Build, natives: dict[str, Function], header: Json) -> Function:
    """To lack an entry point is not covered. To have one that cannot be called is not run."""
    module, name = header["module"], header["name"]
    if header["kind"] == "native":
        if key := native_key(natives, module, name):
            return natives[key]
        if unbuilt := ", ".join(each.name for each in build.skipped):
            raise NotRun(f"{module}.{name} may be in what was not built: {unbuilt}", planned=True)
        raise NotRun(f"it has no native function {module}.{name}", planned=False)
    # A recording may name only what the tree itself defines.
    root = Path(build.root).resolve()
    folder = (root / header["folder"]).resolve()
    stem = folder.joinpath(*module.split("."))
    files = [Path(f"{stem}.py").resolve(), (stem / "__init__.py").resolve()]
    is_inside = folder.is_relative_to(root) and "/" not in module and all(module.split("."))
    if not (is_inside and any(file.is_file() and file.is_relative_to(root) for file in files)):
        raise NotRun(f"it has no module {module}", planned=False)
    sys.path[:] = [str(folder), *(path for path in sys.path if path != str(folder))]
    _show_package(module.partition(".")[0], folder, root)
    try:
        imported = importlib.import_module(module)
    except Exception as error:
        why = f"importing {module} raises {type(error).__name__}: {first_line(error)}"
        raise NotRun(why, planned=True) from None
    found: Any = getattr(imported, name.removesuffix(".apply"), None)
    if Path(imported.__file__ or "").resolve() not in files:
        raise NotRun(f"the name {module} is taken by {imported.__file__}", planned=True)
    if getattr(found, "__module__", None) != module:
        raise NotRun(f"{module} does not define {name}", planned=False)
    function: Function = as_apply(found) if name.endswith(".apply") else found
    return function


def _show_package(name: str, folder: Path, root: Path) -> None:
    """Several folders of a tree may each have a package of one name, such as `functions`."""
    names = {name, *(each.stem for each in folder.iterdir())} & sys.modules.keys()
    for top in names:
        module = sys.modules[top]
        places = [*getattr(module, "__path__", ()), getattr(module, "__file__", None) or ""]
        home = Path(places[0]).parent
        if home != folder and home.is_relative_to(root):
            inside = [each for each in sys.modules if each.partition(".")[0] == top]
            _hidden.setdefault(home, {}).update({each: sys.modules.pop(each) for each in inside})
    sys.modules.update(_hidden.pop(folder, {}))
