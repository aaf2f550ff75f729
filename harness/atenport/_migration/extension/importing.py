"""Decides which imports mean a tree's extensions, whichever copy of the tree makes them."""

import glob
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path, PurePosixPath
from types import CodeType, ModuleType
from typing import Any

from atenport._migration.extension.model import Build, Module


class _Filler(Loader):
    def __init__(self, fill: Callable[[ModuleType], object]) -> None:
        self.fill = fill

    def exec_module(self, module: ModuleType) -> None:
        self.fill(module)


class ExtensionFinder(MetaPathFinder):
    """It comes first, so that an old binary in the tree or in site-packages is never loaded."""

    def __init__(self, build: Build, contents: Callable[[Module], dict[str, Any]]) -> None:
        self.build, self.contents = build, contents
        self.modules = [module for module in build.modules if module.kind != "jit"]

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        in_place = (m for m in self.modules if _place(self.build, m.location, name, path))
        by_name = (m for m in self.modules if name in (m.name, m.location.replace("/", ".")))
        module = next(in_place, None) or next(by_name, None)
        if module is None:
            return self.generated_spec(name, path)
        filler = _Filler(lambda empty: vars(empty).update(self.contents(module)))
        spec = ModuleSpec(name, filler, origin=module.library)
        spec.has_location = True
        return spec

    def generated_spec(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        """For a Python file that a build script wrote."""
        for file, text in self.build.generated.items():
            location = file.removesuffix(".py").removesuffix("/__init__")
            if place := _place(self.build, location, name, path):
                origin = f"{place}{file.removeprefix(location)}"
                spec = ModuleSpec(name, _Filler(partial(_execute, text, origin)), origin=origin)
                spec.has_location = True
                if file.endswith("/__init__.py"):
                    spec.submodule_search_locations = [str(place)]
                return spec
        return None


def _execute(text: str, file: str, module: ModuleType) -> None:
    exec(compile(text, file, "exec"), vars(module))


class BuildProductFinder(MetaPathFinder):
    """It comes last, for folders that a build in place would make, and extensions not built."""

    def __init__(self, build: Build) -> None:
        self.build = build

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        build = self.build
        for module in build.modules:  # A package such as `_ext`, which held only extensions.
            folders = map(str, PurePosixPath(module.location).parents)
            place = next(filter(None, (_place(build, f, name, path) for f in folders)), None)
            if place or module.name.startswith(f"{name}."):
                spec = ModuleSpec(name, _Filler(lambda _: None))
                spec.submodule_search_locations = [str(place)] if place else []
                return spec
        for skipped in build.skipped:
            if f".{name}.".endswith(f".{skipped.name}."):
                raise ModuleNotFoundError(f"{name} was not built: {skipped.reason}", name=name)
        return None


def _place(build: Build, location: str, name: str, path: Sequence[str] | None) -> Path | None:
    """Where this import would look, if that is `location` in some copy of the tree."""
    parts = PurePosixPath(location).parts
    if parts[-1:] != (name.rpartition(".")[2],):
        return None
    for folder in sys.path if path is None else path:
        place = Path(folder).resolve() / parts[-1]
        if place.parts[-len(parts) :] == parts and _is_copy(place.parents[len(parts) - 1], build):
            return place
    return None


def _is_copy(folder: Path, build: Build) -> bool:
    """Stems are compared, since a migration turns .c into .cpp."""
    stems = (PurePosixPath(s).with_suffix("") for module in build.modules for s in module.sources)
    return any(glob.glob(f"{glob.escape(str(folder / stem))}.*") for stem in stems)


class AfterImport(MetaPathFinder):
    """Changes a module once it is imported, without being the one to import it."""

    def __init__(self, name: str, change: Callable[[ModuleType], None]) -> None:
        self.name, self.change = name, change

    def install(self) -> None:
        if self.name in sys.modules:
            self.change(sys.modules[self.name])
        else:
            sys.meta_path.insert(0, self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self.name:
            return None
        others = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, others), None)
        if spec is None or (loader := spec.loader) is None:
            return None

        def fill(module: ModuleType) -> None:
            module.__loader__ = spec.loader = loader
            loader.exec_module(module)
            self.change(module)

        spec.loader = _Filler(fill)
        return spec


def run_patched(files: Mapping[str, tuple[bytes, bytes]]) -> None:
    """A module is known by its name and content, as it may come from any copy of the tree."""
    patches = {(Path(path).name, before): after for path, (before, after) in files.items()}
    names, get_code = {name for name, _ in patches}, SourceFileLoader.get_code

    def patched_code(loader: SourceFileLoader, module: str) -> CodeType | None:
        name = Path(loader.path).name
        after = name in names and patches.get((name, loader.get_data(loader.path)))
        return loader.source_to_code(after, loader.path) if after else get_code(loader, module)

    if patches:
        SourceFileLoader.get_code = patched_code  # type: ignore[method-assign,assignment]
