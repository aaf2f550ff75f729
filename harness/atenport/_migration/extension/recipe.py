"""What a tree's build scripts ask for, in one shape for all three ways of asking."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import Struct

from atenport._migration.extension.model import Kind, Unbuilt
from atenport._toolchain.machine import Machine


class Recipe(Struct, frozen=True, kw_only=True):
    name: str
    kind: Kind
    script: str  # Absolute, like `folder`. Other paths are as the script wrote them.
    folder: str  # Where relative paths start.
    location: str
    sources: tuple[str, ...]
    with_cuda: bool
    headers: tuple[str, ...] = ()
    objects: tuple[str, ...] = ()
    host_flags: tuple[str, ...] = ()
    nvcc_flags: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()
    is_python_module: bool = True

    @property
    def needs_cuda(self) -> bool:
        return self.with_cuda or any(source.endswith(".cu") for source in self.sources)


class Survey(Struct):
    machine: Machine
    cuda: bool
    recipes: list[Recipe]
    commands: list[tuple[str, str]]  # Shell commands that were held back, each after its folder.
    failures: list[Unbuilt]


def from_options(name: str, kind: Kind, options: dict[str, Any], **fields: Any) -> Recipe:
    """`options` are those of setuptools.Extension, which torch.utils.ffi took too."""

    def texts(key: str) -> tuple[str, ...]:
        return _texts(options.get(key))

    shared = [f"-I{folder}" for folder in texts("include_dirs")]
    for macro, *value in options.get("define_macros") or ():
        shared.append(f"-D{macro}" if value in ([], [None]) else f"-D{macro}={value[0]}")
    shared += [f"-U{macro}" for macro in texts("undef_macros")]
    extra = options.get("extra_compile_args")
    by_compiler = extra if isinstance(extra, dict) else {"cxx": extra, "nvcc": extra}
    return Recipe(
        name=name,
        kind=kind,
        sources=texts("sources"),
        objects=texts("extra_objects"),
        host_flags=(*shared, *_texts(by_compiler.get("cxx"))),
        nvcc_flags=(*shared, *_texts(by_compiler.get("nvcc"))),
        link_flags=(
            *(f"-L{folder}" for folder in texts("library_dirs")),
            *(f"-l{library}" for library in texts("libraries")),
            *texts("extra_link_args"),
        ),
        **fields,
    )


def from_load(
    script: Path,
    name: str,
    sources: Any,
    extra_cflags: Any = None,
    extra_cuda_cflags: Any = None,
    *later: Any,
    **options: Any,
) -> Recipe:
    """After `script`, the arguments are those of a call to cpp_extension.load."""
    order = ("extra_ldflags", "extra_include_paths", "build_directory", "verbose", "with_cuda")
    options = dict(zip((*order, "is_python_module"), later, strict=False)) | options
    as_extension = {
        "sources": [os.path.abspath(source) for source in _texts(sources)],
        "include_dirs": options.get("extra_include_paths"),
        "extra_compile_args": {"cxx": extra_cflags, "nvcc": extra_cuda_cflags},
        "extra_link_args": options.get("extra_ldflags"),
    }
    return from_options(
        name,
        "jit",
        as_extension,
        script=str(script),
        folder=os.getcwd(),
        location=str(script.parent / name),
        with_cuda=bool(options.get("with_cuda")),
        is_python_module=bool(options.get("is_python_module", True)),
    )


def _texts(given: str | os.PathLike[str] | Iterable[Any] | None) -> tuple[str, ...]:
    if isinstance(given, str | os.PathLike):
        return (os.fspath(given),)
    return tuple(map(str, given or ()))
