"""Asks CMake what a project builds. It configures against stand-ins for torch and pybind11."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from atenport._base.errors import SetupError
from atenport._migration.extension.build_copy import COMPILED_SUFFIXES
from atenport._migration.extension.recipe import Recipe

BUILD_FOLDER = "build"
_PACKAGES = Path(__file__).with_name("cmake_packages")
_SECONDS = 300
_DEFINES_A_MODULE = re.compile(rb"PYBIND11_(MODULE|PLUGIN)|PyInit_")
# The builder has these already, or chooses them for this machine.
_OF_THE_BUILDER = re.compile(
    r"-DNDEBUG|-D\w+_EXPORTS|-f(visibility|no-fat-lto|lto)\S*|-Xcompiler=-fPIC|--generate-code\S+"
)

Target = dict[str, Any]


def recipes_of(script: Path, torch_folder: str, cuda_home: Path) -> list[Recipe]:
    """One for each shared library that no other uses, with the sources of all that it links."""
    build = script.parent / BUILD_FOLDER
    _configure(script.parent, build, torch_folder, cuda_home)
    targets = {each["id"]: each for each in _targets(build)}
    libraries = [each for each in targets.values() if each["type"].endswith("_LIBRARY")]
    used = {each["id"] for library in libraries for each in library.get("dependencies", ())}
    return [
        _recipe(script, target, [targets[each["id"]] for each in target.get("dependencies", ())])
        for target in libraries
        if target["type"] in ("SHARED_LIBRARY", "MODULE_LIBRARY") and target["id"] not in used
    ]


def _configure(source: Path, build: Path, torch_folder: str, cuda_home: Path) -> None:
    if not shutil.which("cmake"):
        raise SetupError("there is no cmake. Run: pip install cmake")
    (build / "CMakeCache.txt").unlink(missing_ok=True)
    query = build / ".cmake/api/v1/query"
    query.mkdir(parents=True, exist_ok=True)
    (query / "codemodel-v2").touch()
    settings: dict[str, object] = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_POLICY_VERSION_MINIMUM": "3.5",  # CMake 4 refuses a project that asks for less.
        "FETCHCONTENT_FULLY_DISCONNECTED": "ON",
        **dict.fromkeys(("Torch_DIR", "pybind11_DIR"), _PACKAGES),
        "TORCH_INSTALL_PREFIX": torch_folder,
        **{f"{name}_EXECUTABLE": sys.executable for name in ("PYTHON", "Python", "Python3")},
    }
    if (nvcc := cuda_home / "bin/nvcc").exists():
        settings |= {"CMAKE_CUDA_COMPILER": nvcc, "CUDA_TOOLKIT_ROOT_DIR": cuda_home}
    command = ["cmake", "-S", str(source), "-B", str(build), "-Wno-dev"]
    command += (f"-D{name}={value}" for name, value in settings.items())
    # A project may ask `python` where torch is.
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_SECONDS,
            env=os.environ | {"PATH": path},
        )
    except subprocess.TimeoutExpired:
        raise SetupError(f"cmake gives no result after {_SECONDS} seconds") from None
    if done.returncode:
        first_error = done.stderr[max(done.stderr.find("CMake Error"), 0) :]
        raise SetupError(f"cmake stops with {' '.join(first_error.split())[:400]}")


def _targets(build: Path) -> Iterator[Target]:
    reply = build / ".cmake/api/v1/reply"
    model = json.loads(next(reply.glob("codemodel-v2-*.json")).read_bytes())
    for listed in model["configurations"][0]["targets"]:
        yield json.loads((reply / listed["jsonFile"]).read_bytes())


def _recipe(script: Path, target: Target, dependencies: list[Target]) -> Recipe:
    folder = script.parent
    parts = [target, *(each for each in dependencies if each["type"].endswith("_LIBRARY"))]
    paths = (folder / each["path"] for part in parts for each in part["sources"])
    sources = [path for path in dict.fromkeys(paths) if path.suffix in COMPILED_SUFFIXES]
    name = target["nameOnDisk"].partition(".")[0]
    artifact = Path(os.path.normpath(folder / BUILD_FOLDER / target["artifacts"][0]["path"]))
    host_flags = _flags(parts, "CXX", "C")
    return Recipe(
        name=name,
        kind="cmake",
        script=str(script),
        folder=str(folder),
        location=str(artifact.with_name(name)),
        sources=tuple(map(str, sources)),
        with_cuda=False,
        host_flags=host_flags,
        # FindCUDA's kernels are commands of its own, which get the target's folders and macros.
        nvcc_flags=_flags(parts, "CUDA") or tuple(f for f in host_flags if f[:2] in ("-I", "-D")),
        link_flags=tuple(dict.fromkeys(flag for part in parts for flag in _linked(part))),
        is_python_module=any(
            _DEFINES_A_MODULE.search(path.read_bytes()) for path in sources if path.is_file()
        ),
    )


def _flags(parts: list[Target], *languages: str) -> tuple[str, ...]:
    """A recipe has one list for all its sources, so it gets those of every part."""
    options: list[tuple[str, ...]] = []
    for group in (each for part in parts for each in part.get("compileGroups", ())):
        if group["language"] in languages:
            options += ((f"-I{each['path']}",) for each in group.get("includes", ()))
            options += ((f"-D{each['define']}",) for each in group.get("defines", ()))
            fragments = group.get("compileCommandFragments", ()) if group["language"] != "C" else ()
            options += (tuple(shlex.split(each["fragment"])) for each in fragments)
    words = (word for option in dict.fromkeys(options) for word in option)
    return tuple(word for word in words if not _OF_THE_BUILDER.fullmatch(word))


def _linked(target: Target) -> Iterator[str]:
    """The libraries from outside the project. Its own have paths from the build folder."""
    for each in target.get("link", {}).get("commandFragments", ()):
        for word in shlex.split(each["fragment"]) if each["role"] != "flags" else ():
            is_torchs = re.search(r"/lib(torch|c10|python3|gomp|pthread)[^/]*$", word)
            if word.startswith(("-l", "-L", "/")) and not is_torchs:
                yield word
