"""What a tree's build scripts ask for, in one shape for all ways of asking."""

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


def inline_as_files(
    folder: Path,
    name: str,
    cpp_sources: Any,
    cuda_sources: Any = None,
    sycl_sources: Any = None,
    functions: Any = None,
    **options: Any,
) -> tuple[list[str], dict[str, Any]]:
    """Makes a call of load_inline one of load: it gives the files' paths, and the other options."""
    # Before SYCL's sources got that place, it was the functions'.
    functions = sycl_sources if functions is None else functions
    implied = not options.pop("no_implicit_headers", False)
    cpp = ["#include <torch/extension.h>"] * implied + list(_texts(cpp_sources))
    if functions is not None:
        bound = (
            f'm.def("{each}", torch::wrap_pybind_function({each}));' for each in _texts(functions)
        )
        cpp += ["PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {", *bound, "}"]
    texts = {"main.cpp": cpp}
    if cuda := list(_texts(cuda_sources)):
        headers = ("torch/types.h", "cuda.h", "cuda_runtime.h") if implied else ()
        texts["cuda.cu"] = [*(f"#include <{header}>" for header in headers), *cuda]
    folder = folder / "inline_sources" / name
    folder.mkdir(parents=True, exist_ok=True)
    for file, lines in texts.items():
        (folder / file).write_text("\n".join(lines) + "\n")
    return [str(folder / file) for file in texts], options


def _texts(given: str | os.PathLike[str] | Iterable[Any] | None) -> tuple[str, ...]:
    if isinstance(given, str | os.PathLike):
        return (os.fspath(given),)
    return tuple(map(str, given or ()))
