"""The TH runtime as an old extension meets it: from plain C, with no torch."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.compiles

LEGACY = Path(__file__).parents[2] / "legacy"
SOURCES = Path(__file__).parents[1] / "th_runtime"
CHECKS = re.findall(r"^static void (\w+)\(void\)", (SOURCES / "checks.c").read_text(), re.MULTILINE)
COMPILER = [*shlex.split(os.environ.get("CXX", "c++")), "-Wall", "-Wextra", f"-I{LEGACY}"]


def run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def program(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("th_runtime") / "checks"
    flags = ["-std=gnu11", "-O1", "-fopenmp", "-fwrapv"]
    count_heap_calls = "-Wl,--wrap=malloc,--wrap=realloc,--wrap=posix_memalign,--wrap=free"
    sources = [SOURCES / "checks.c", *sorted(LEGACY.glob("TH/*.c"))]
    # g++ forgets `-x c` after each file.
    as_c = [word for source in sources for word in ("-x", "c", str(source))]
    run(*COMPILER, *flags, *as_c, count_heap_calls, "-o", path)
    return path


@pytest.fixture(scope="module")
def cuda_include() -> Path:
    homes = [Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))]
    if nvcc := shutil.which("nvcc"):
        homes.append(Path(nvcc).resolve().parents[1])
    for home in homes:
        if (home / "include" / "cuda_runtime_api.h").exists():
            return home / "include"
    pytest.skip("no CUDA toolkit")


@pytest.mark.parametrize("check", CHECKS)
def test_runtime(program: Path, check: str) -> None:
    run(program, check)


@pytest.mark.parametrize(("language", "standard"), [("c", "c11"), ("c++", "c++11")])
def test_thc_header_compiles(cuda_include: Path, language: str, standard: str) -> None:
    flags = ["-x", language, f"-std={standard}", "-Werror", "-fsyntax-only"]
    run(*COMPILER, *flags, "-isystem", cuda_include, SOURCES / "thc_header.c")
