"""Makes a build the one that this process imports. A library never unloads, so it is for good."""

import os
import re
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from importlib.machinery import ExtensionFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import BuiltinFunctionType, ModuleType
from typing import Any

import torch

from atenport._base.errors import SetupError, UsageError
from atenport._migration.extension import ffi, old_torch
from atenport._migration.extension.importing import (
    AfterImport,
    BuildProductFinder,
    ExtensionFinder,
    run_patched,
)
from atenport._migration.extension.model import Build, Module
from atenport._migration.extension.recipe import Recipe, Survey, from_load, inline_as_files
from atenport._migration.stable.loading import has_only_ops, intercept, noting_ops, stands_for_an_op
from atenport._toolchain.machine import probe


@dataclass(frozen=True)
class EntryPoint:
    module: str
    function: str
    parameters: tuple[str, ...] | None
    key: str  # Unique in the tree, and the same before and after a migration.


Function = Callable[..., Any]
Wrap = Callable[[EntryPoint, Function], Function]

_active: "_Active | None" = None


def activate(build: Build, wrap: Wrap | None = None) -> None:
    """`wrap` replaces each native function as its module loads, before anyone can import it."""
    global _active
    if _active:
        raise UsageError(f"A build of {_active.build.root} is active here. Use another process.")
    if build.torch != str(torch.__version__):
        raise SetupError(f"The build is for torch {build.torch}, not {torch.__version__}. Rebuild.")
    _active = _Active(build, wrap)
    sys.dont_write_bytecode = True
    sys.path += [os.path.normpath(Path(build.root, folder)) for folder in build.import_folders]
    sys.meta_path[:] = [
        ExtensionFinder(build, _active.contents),
        *sys.meta_path,
        BuildProductFinder(build),
    ]
    # Importing cpp_extension starts the CUDA driver, before a script could choose its GPUs.
    AfterImport("torch.utils.cpp_extension", _active.replace_load).install()
    vars(torch.ops)["load_library"] = partial(_active.load_library, torch.ops.load_library)
    if build.compat:
        old_torch.restore(build.truncates_division)
        run_patched(build.patched_python)


def entry_points() -> dict[EntryPoint, Function]:
    """Loads every extension of the active build, and gives its functions unwrapped."""
    if not _active:
        raise UsageError("No build is active.")
    return {
        entry: function
        for module in _active.modules
        for entry, function in (
            _functions(module, _active.native(module)) | _active.bare_ops(module)
        ).items()
    }


class _Active:
    def __init__(self, build: Build, wrap: Wrap | None) -> None:
        self.build, self.wrap = build, wrap
        self.modules = list(build.modules)
        self.natives: dict[Module, dict[str, Any]] = {}
        self.wrapped: dict[Module, dict[str, Any]] = {}
        self.ops: dict[Module, dict[str, Any]] = {}

    def native(self, module: Module) -> dict[str, Any]:
        if module not in self.natives:
            try:
                with noting_ops(self.ops.setdefault(module, {})):
                    self.natives[module] = _load(module)
            except (ImportError, OSError) as error:
                raise SetupError(f"{module.name} does not load: {_explained(error)}") from None
        return self.natives[module]

    def bare_ops(self, module: Module) -> dict[EntryPoint, Function]:
        """Those that it registers, and that callers reach only through torch.ops."""
        named = {e.function.replace(".", "_") for e in _functions(module, self.native(module))}
        return {
            EntryPoint("torch", path, None, f"{module.label}.{name}"): op
            for path, op in self.ops[module].items()
            if named.isdisjoint([name := path.rpartition(".")[2], name.removesuffix("_")])
        }

    def contents(self, module: Module) -> dict[str, Any]:
        """What the tree's code sees in the module."""
        if module not in self.wrapped:
            native = self.native(module)
            wrapped = {}
            if wrap := self.wrap:
                wrapped = {e.function: wrap(e, f) for e, f in _functions(module, native).items()}
                for entry, op in self.bare_ops(module).items():
                    intercept(op, partial(wrap, entry))
            self.wrapped[module] = _with_replacements(native, wrapped)
        return self.wrapped[module]

    def load_library(self, load: Callable[[Any], None], path: Any) -> None:
        """The tree may ask for its own library by the path that a build in place gives it."""
        place = Path(path).with_name(Path(path).name.partition(".")[0]).resolve().as_posix()
        own = (
            module
            for module in self.modules
            # With CMake, the build folder is the user's choice.
            if place.endswith(f"/{module.name if module.kind == 'cmake' else module.location}")
        )
        if module := next(own, None):
            self.contents(module)
        else:
            load(path)

    def replace_load(self, cpp_extension: ModuleType) -> None:
        vars(cpp_extension).update(load=self.load, load_inline=self.load_inline)

    def load_inline(self, name: str, *arguments: Any, **options: Any) -> ModuleType | str:
        with tempfile.TemporaryDirectory(prefix="atenport-") as folder:
            sources, options = inline_as_files(Path(folder).resolve(), name, *arguments, **options)
            return self.load(name, sources, **options)

    def load(self, *arguments: Any, **options: Any) -> ModuleType | str:
        root = Path(self.build.root)
        with chdir(root):  # The current folder may hold another copy of the tree.
            recipe = from_load(root, *arguments, **options)
        if not all(map(os.path.isfile, recipe.sources)):
            recipe = from_load(root, *arguments, **options)
        module = next((m for m in self.modules if _is_built_from(m, recipe)), None)
        module = module or self.build_now(recipe)
        loaded = ModuleType(module.name)
        vars(loaded).update(self.contents(module), __file__=module.library)
        return loaded if module.is_python_module else module.library

    def build_now(self, recipe: Recipe) -> Module:
        from atenport._migration.extension.build import build_recipe

        root = Path(self.build.root)
        if not all(Path(source).is_relative_to(root) for source in recipe.sources):
            root = Path(os.path.commonpath([Path(source).parent for source in recipe.sources]))
        found = Survey(probe(), self.build.cuda, [recipe], [], [])
        build = build_recipe(found, root, self.build.compat)
        if not build.modules:
            raise SetupError(f"{recipe.name} was not built: {build.skipped[0].reason}")
        if build.patch:
            print(f"{recipe.name} is built with this patch:\n{build.patch}", file=sys.stderr)
        self.modules += build.modules
        return build.modules[0]


def _is_built_from(module: Module, recipe: Recipe) -> bool:
    return (module.kind, module.name) == ("jit", recipe.name) and all(
        any(source.endswith(f"/{own}") for own in module.sources) for source in recipe.sources
    )


def _load(module: Module) -> dict[str, Any]:
    if module.kind == "ffi":
        return {**ffi.load_functions(module)}
    if not module.is_python_module or has_only_ops(Path(module.library)):
        torch.ops.load_library(module.library)
        return {}
    loader = ExtensionFileLoader(module.name, module.library)
    spec = spec_from_file_location(module.name, module.library, loader=loader)
    assert spec is not None
    before = sys.modules.get(module.name)
    native = module_from_spec(spec)
    loader.exec_module(native)
    # Loading may list the unwrapped module and its parts, where an import would find them.
    for name in [n for n in sys.modules if f"{n}.".startswith(f"{module.name}.")]:
        del sys.modules[name]
    if before:
        sys.modules[module.name] = before
    return _members(native)


def _members(module: ModuleType) -> dict[str, Any]:
    of_import = ("__name__", "__spec__", "__loader__", "__package__", "__file__")
    return {name: value for name, value in vars(module).items() if name not in of_import}


def _functions(
    module: Module, members: dict[str, Any], prefix: str = ""
) -> dict[EntryPoint, Function]:
    declared = {prototype.name: prototype.parameters for prototype in module.prototypes}
    found = {}
    for name, value in members.items():
        path = prefix + name
        is_native = isinstance(value, BuiltinFunctionType) or stands_for_an_op(name, value)
        if name in declared or is_native:
            parameters = declared[name] if name in declared else _pybind_parameters(value)
            found[EntryPoint(module.name, path, parameters, f"{module.label}.{path}")] = value
        elif isinstance(value, ModuleType) and value.__name__.endswith(f".{path}"):
            found |= _functions(module, _members(value), f"{path}.")
    return found


def _with_replacements(members: dict[str, Any], wrapped: dict[str, Function]) -> dict[str, Any]:
    result = dict(members)
    for name, value in members.items():
        inner = {
            p.removeprefix(f"{name}."): f for p, f in wrapped.items() if p.startswith(f"{name}.")
        }
        if inner:
            result[name] = ModuleType(value.__name__)
            vars(result[name]).update(_with_replacements(_members(value), inner))
        elif name in wrapped:
            result[name] = wrapped[name]
    return result


def _pybind_parameters(function: Function) -> tuple[str, ...] | None:
    signature = re.match(r"\w+\((.*)\) -> ", function.__doc__ or "")
    names = tuple(re.findall(r"(?:^|, )(\w+): ", signature[1])) if signature else ()
    return names if names and "arg0" not in names else None


def _explained(error: Exception) -> str:
    if missing := re.search(r"undefined symbol: (TH\w+)", str(error)):
        return f"it calls {missing[1]}, which the compatibility layer does not have."
    return str(error)
