"""`nox -s NAME -- ARGS` runs `atenport NAME ARGS`. See the README for the other sessions.

ATENPORT_TORCH picks the torch: a version, or `own` for the one installed beside nox.
"""

import ctypes.util
import importlib.util
import os
import re
import secrets
import time
from pathlib import Path

import nox

nox.options.sessions = ["parity"]
nox.options.reuse_venv = "yes"
nox.options.default_venv_backend = "venv"

ROOT = Path(__file__).parent
PYPROJECT = nox.project.load_toml(ROOT / "pyproject.toml")
TORCH = os.environ.get("ATENPORT_TORCH", "2.13.0")
CUDA_TORCH = nox.project.dependency_groups(PYPROJECT, "image-torch")[0].partition("==")[2]
BESIDE_TORCH = [d for d in PYPROJECT["project"]["dependencies"] if not re.match(r"torch\b", d)]
NATIVE_SUFFIXES = (".c", ".cpp", ".cu", ".cuh", ".h")
CONTAINER_TESTS = "tests/container/test_container.py"
PYTEST = ("python", "-m", "pytest", "-n", "2", "--ignore", CONTAINER_TESTS)

WITH_A_RUNNER = ["parity", "bench"]
WITH_TORCH = ["replay", "build", "doctor", "tour", "new", "status", "switch", "migrate"]
WITHOUT_TORCH = ["report", "shell", "scan", "rewrite"]


def install_project(session: nox.Session, *groups: str) -> None:
    """Installs atenport and all that it needs but torch, unless that is there and up to date."""
    if session.venv_backend == "none":
        return
    stamp, wanted = Path(session.virtualenv.location, "project-stamp"), f"{ROOT} {PYPROJECT}"
    if not stamp.exists() or stamp.read_text() != wanted:
        extra = nox.project.dependency_groups(PYPROJECT, *groups) if groups else ()
        session.install(*BESIDE_TORCH, *extra)
        session.install("--no-deps", "-e", str(ROOT))
        stamp.write_text(wanted)


def install_torch(session: nox.Session, torch: str = TORCH, with_nvcc: bool = False) -> None:
    if session.venv_backend == "none":
        return
    folder = Path(session.virtualenv.location)
    stamp = folder / "torch-stamp"
    packages = ["torch" if torch == "own" else f"torch=={torch}"]
    if with_nvcc or ctypes.util.find_library("cuda"):  # NVIDIA's driver has that library.
        packages += PYPROJECT["project"]["optional-dependencies"]["cuda"]
    if stamp.exists() and stamp.read_text() == str(packages):
        return
    stamp.unlink(missing_ok=True)
    link = next(folder.glob("lib/python*/site-packages")) / "callers-torch.pth"
    link.unlink(missing_ok=True)
    if torch == "own":
        found = importlib.util.find_spec("torch")
        if not found or not found.origin:
            session.error("ATENPORT_TORCH=own, but no torch is installed beside nox.")
        session.run("python", "-m", "pip", "uninstall", "-y", "torch", silent=True)
        link.write_text(str(Path(found.origin).parents[1]))
    session.install(*packages)
    stamp.write_text(str(packages))


def runs_locally(session: nox.Session) -> bool:
    ask = ("python", "-m", "atenport._cli.needs_torch", *session.posargs)
    answer = session.run_install(*ask, silent=True, log=False, stderr=None)
    return str(answer).strip() == "yes"


def new_report_folder(name: str) -> Path:
    """Each run has its own, so that none is mistaken for another or replaces its baseline."""
    return ROOT / "reports" / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"


def command_session(name: str) -> None:
    def run(session: nox.Session) -> None:
        install_project(session)
        with session.chdir(session.invoked_from):  # Paths in ARGS are the caller's.
            if name in WITH_TORCH or (name in WITH_A_RUNNER and runs_locally(session)):
                install_torch(session)
            # It comes first, so that an --out in ARGS replaces it.
            out = ["--out", str(new_report_folder(name))] if name in WITH_A_RUNNER else []
            command = ("python", "-m", "atenport", name, *out, *session.posargs)
            # After Ctrl-C nox would wait only 0.3 s for the results and the container's removal.
            session.run(*command, interrupt_timeout=60)

    run.__doc__ = f"Run `atenport {name}`."
    nox.session(name=name)(run)


for command in (*WITH_A_RUNNER, *WITH_TORCH, *WITHOUT_TORCH):
    command_session(command)


@nox.session
def dev(session: nox.Session) -> None:
    """Make .nox/dev, which has all that the tests and lint need. `nox --no-venv` can run in it."""
    install_project(session, "test", "lint")
    install_torch(session)


@nox.session
def tests(session: nox.Session) -> None:
    """Run the test suite."""
    install_project(session, "test")
    install_torch(session)
    session.run("python", "-m", "atenport", "build")
    # A file stays with one worker, so that its fixtures are built once. The last files are short.
    session.run(*PYTEST, "--dist", "loadfile", "--no-loadscope-reorder", *session.posargs)


@nox.session
def quick(session: nox.Session) -> None:
    """Run the tests that need no compiler and are not slow."""
    install_project(session, "test")
    install_torch(session)
    session.run(*PYTEST, "--dist", "worksteal", "--quick", *session.posargs)


@nox.session
def container_tests(session: nox.Session) -> None:
    """Test the container runner on a real engine."""
    if not all(map(os.environ.get, ("DOCKER_HOST", "ATENPORT_BASE_IMAGE"))):
        session.error("Set DOCKER_HOST and ATENPORT_BASE_IMAGE, to name the engine and the base.")
    install_project(session, "test")
    install_torch(session)  # A migration is recorded on the host.
    session.run("python", "-m", "atenport", "shell", "--command", "true")  # Builds the image.
    session.run("python", "-m", "pytest", CONTAINER_TESTS, *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff, mypy and clang-format."""
    install_project(session, "lint")
    install_torch(session)
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    for source in sorted(ROOT.glob("ported/*/*.py")):  # One at a time: they share module names.
        session.run("mypy", str(source))
    folders = (ROOT / name for name in ("examples", "harness", "legacy", "ported", "tests"))
    sources = [
        str(p) for folder in folders for p in folder.rglob("*") if p.suffix in NATIVE_SUFFIXES
    ]
    session.run("clang-format", "--dry-run", "--Werror", *sources, log=False)


@nox.session
def compile_cuda(session: nox.Session) -> None:
    """Compile every CUDA source. This needs no toolkit and no GPU."""
    install_project(session)
    install_torch(session, CUDA_TORCH, with_nvcc=True)
    session.run("python", "tests/compile_cuda.py")


@nox.session
def lock(session: nox.Session) -> None:
    """Renew the image's locks. Versions are kept where they can be, unless ARGS has --upgrade."""
    session.install("uv")
    # One lock serves each Python from 3.11 on, and names no index, so any mirror can serve it.
    options = ("--universal", "--python-version=3.11", "--generate-hashes", "--only-binary=:all:")
    quiet = ("--quiet", "--no-header", "--no-annotate")
    for name, group, packages, constraints in (
        ("torch", "image-torch", [], []),
        ("harness", "image", BESIDE_TORCH, ["--constraints=locks/torch.txt"]),
    ):
        wanted = Path(session.create_tmp(), f"{name}.in")
        wanted.write_text("\n".join([*packages, *nox.project.dependency_groups(PYPROJECT, group)]))
        command = ("uv", "pip", "compile", str(wanted), f"--output-file=locks/{name}.txt")
        session.run(*command, *options, *quiet, *constraints, *session.posargs)
