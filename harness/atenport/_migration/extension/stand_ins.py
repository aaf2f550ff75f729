"""Runs one build script, with whatever would build replaced by something that takes notes.

It changes torch, setuptools and subprocess for good, so it needs a process of its own.
"""

import os
import re
import runpy
import shlex
import subprocess
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import MagicMock

import setuptools  # type: ignore[import-untyped]
import torch
from msgspec import Struct
from torch.utils import cpp_extension

from atenport._migration.extension.model import Kind
from atenport._migration.extension.recipe import Recipe, from_load, from_options, inline_as_files
from atenport._migration.extension.scripts import up_to_last_load

# A script may start these itself. They would compile for a GPU of its day, install or download.
_HELD_BACK = re.compile(r"(^|[\s/;&|])(nvcc|c?make|pip3?|conda|wget|curl|\S+\.sh)($|[\s;&|])")
# Today's torch lacks it, so with no compatibility layer a script that imports it must fail.
_NEVER_PRETENDED = "torch"


class Notes(Struct):
    recipes: list[Recipe] = []
    commands: list[tuple[str, str]] = []
    error: str = ""
    missing_module: str = ""


class _Finished(BaseException):
    """Ends a script at setup(). What follows it expects a finished build."""


class ScriptRun:
    def __init__(self, root: Path, script: Path, kind: Kind) -> None:
        self.root, self.script, self.kind = root, script, kind
        self.notes = Notes()

    def run(self, *, compat: bool, cuda_home: str | None, absent: Sequence[str]) -> Notes:
        """With a `cuda_home` the script sees a GPU. It may import `absent` and get a mock."""
        _pretend_gpu(cuda_home)
        self.replace_builders(compat)
        self.hold_back_commands()
        sys.meta_path.append(_Mocks(absent))
        sys.path[:0] = [str(self.script.parent), str(self.root)]
        sys.argv = [str(self.script), *(["build_ext", "--inplace"] if self.kind == "setup" else [])]
        try:
            if self.kind == "jit":
                self.run_as_import()
            else:
                os.chdir(self.script.parent)
                runpy.run_path(str(self.script), run_name="__main__")
        except _Finished:
            pass
        except BaseException as error:  # Scripts call sys.exit too.
            self.notes.error = f"{type(error).__name__}: {error}"
            name = (error.name or "") if isinstance(error, ModuleNotFoundError) else ""
            self.notes.missing_module = "" if name.split(".")[0] == _NEVER_PRETENDED else name
        return self.notes

    def run_as_import(self) -> None:
        packages: list[Path] = []
        folder = self.script.parent
        while (folder / "__init__.py").exists() and folder.is_relative_to(self.root):
            packages.insert(0, folder)
            folder = folder.parent
        # Relative imports need the packages, but their __init__ files need not run.
        package = ""
        for each in packages:
            package = f"{package}.{each.name}".lstrip(".")
            sys.modules[package] = ModuleType(package)
            sys.modules[package].__path__ = [str(each)]
        sys.path.insert(0, str(folder))
        os.chdir(folder if folder.is_relative_to(self.root) else self.root)
        name = f"{package}.{self.script.stem}".lstrip(".").removesuffix(".__init__")
        module = sys.modules.setdefault(name, ModuleType(name))
        module.__file__, module.__package__ = str(self.script), package
        if code := up_to_last_load(self.script):
            exec(compile(code, self.script, "exec"), vars(module))

    def replace_builders(self, compat: bool) -> None:
        for module in (setuptools, import_module("distutils.core")):
            vars(module)["setup"] = self.setup
        vars(cpp_extension).update(
            CppExtension=_extension(with_cuda=False),
            CUDAExtension=_extension(with_cuda=True),
            include_paths=lambda *_, **__: [],
            library_paths=lambda *_, **__: [],
            load=self.load,
            load_inline=self.load_inline,
        )
        if compat:
            ffi = sys.modules["torch.utils.ffi"] = ModuleType("torch.utils.ffi")
            vars(ffi)["create_extension"] = self.create_extension
            vars(torch.utils)["ffi"] = ffi

    def hold_back_commands(self) -> None:
        def guard(real: Callable[..., Any], success: Any) -> Callable[..., Any]:
            def call(args: Any, *more: Any, **options: Any) -> Any:
                text = args if isinstance(args, str) else shlex.join(map(str, args))
                if not _HELD_BACK.search(text) or re.search(r"\s(--version|-V)\b|^which ", text):
                    return real(args, *more, **options)
                self.notes.commands.append((os.path.abspath(options.get("cwd") or "."), text))
                return success if success is not None else real("true", *more, **options)

            return call

        # Each of subprocess's other functions goes through one of its two here.
        vars(os)["system"] = guard(os.system, 0)
        vars(subprocess).update(call=guard(subprocess.call, 0), run=guard(subprocess.run, None))

    def setup(self, **options: Any) -> None:
        folder = Path.cwd()
        folders = options.get("package_dir") or {}
        for extension in options.get("ext_modules") or ():
            if not isinstance(getattr(extension, "name", None), str):
                continue  # What a mock of Cython gave.
            name = ".".join(filter(None, (options.get("ext_package"), extension.name)))
            parts = name.split(".")
            known = [n for n in range(len(parts)) if ".".join(parts[:n]) in folders]
            start = [folders[".".join(parts[: known[-1]])], *parts[known[-1] :]] if known else parts
            recipe = from_options(
                name,
                "setup",
                vars(extension),
                script=str(self.script),
                folder=str(folder),
                location=os.path.normpath(folder.joinpath(*start)),
                with_cuda=getattr(extension, "with_cuda", False),
            )
            self.notes.recipes.append(recipe)
        raise _Finished

    def create_extension(
        self,
        name: str,
        headers: Any,
        sources: Any,
        verbose: bool = True,
        with_cuda: bool = False,
        package: bool = False,
        relative_to: str = ".",
        **options: Any,
    ) -> MagicMock:
        folder = Path(os.path.abspath(os.path.dirname(relative_to)))
        recipe = from_options(
            name,
            "ffi",
            options | {"sources": sources},
            script=str(self.script),
            folder=str(folder),
            location=str(folder.joinpath(*name.split("."))),
            with_cuda=bool(with_cuda),
            headers=(headers,) if isinstance(headers, str) else tuple(map(str, headers)),
        )
        self.notes.recipes.append(recipe)
        return MagicMock()

    def load(self, *arguments: Any, **options: Any) -> MagicMock:
        self.notes.recipes.append(from_load(self.script, *arguments, **options))
        return MagicMock()

    def load_inline(self, name: str, *arguments: Any, **options: Any) -> MagicMock:
        sources, options = inline_as_files(self.root, name, *arguments, **options)
        return self.load(name, sources, **options)


def _extension(with_cuda: bool) -> Callable[..., Any]:
    def make(name: str, sources: Any, *arguments: Any, **options: Any) -> Any:
        extension = setuptools.Extension(name, list(map(str, sources)), *arguments, **options)
        extension.with_cuda = with_cuda
        return extension

    return make


def _pretend_gpu(cuda_home: str | None) -> None:
    visible = cuda_home is not None
    os.environ["FORCE_CUDA"] = str(int(visible))
    vars(cpp_extension)["CUDA_HOME"] = cuda_home
    vars(torch.cuda).update(is_available=lambda: visible, device_count=lambda: int(visible))
    if visible:
        os.environ["CUDA_HOME"] = str(cuda_home)
        # What a script asks of the GPU goes into flags for its architecture.
        vars(torch.cuda).update(
            current_device=lambda: 0,
            get_device_capability=lambda *_: (8, 0),
            get_device_name=lambda *_: "GPU",
        )


class _Mocks(MetaPathFinder, Loader):
    def __init__(self, names: Sequence[str]) -> None:
        self.prefixes = tuple(f"{name}." for name in names)

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        wanted = f"{name}.".startswith(self.prefixes)
        return ModuleSpec(name, self, is_package=True) if wanted else None

    def exec_module(self, module: ModuleType) -> None:
        mock = MagicMock()
        mock.cythonize = lambda extensions, *_, **__: extensions
        vars(module)["__getattr__"] = lambda name: getattr(mock, name)
