"""`nox -s NAME -- ARGS` runs `atenport NAME ARGS`. See the README for the other sessions.

ATENPORT_TORCH picks the torch: a version, or `own` for the one installed beside nox.
"""

import importlib.util
import os
from pathlib import Path

import nox

nox.options.sessions = ["parity"]
nox.options.reuse_venv = "yes"
nox.options.default_venv_backend = "venv"

ROOT = Path(__file__).parent
TORCH = os.environ.get("ATENPORT_TORCH", "2.13.0")
CUDA_TORCH = "2.14.1"
NATIVE_SUFFIXES = (".c", ".cpp", ".cu", ".cuh", ".h")


def prepare(session: nox.Session, group: str | None = None, torch: str = TORCH) -> None:
    """Installs atenport into the session's environment, unless it is there and up to date."""
    if session.venv_backend == "none":
        return
    pyproject = nox.project.load_toml(ROOT / "pyproject.toml")
    folder = Path(session.virtualenv.location)
    stamp, wanted = folder / "atenport-stamp", f"{ROOT} {torch} {pyproject}"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    link = next(folder.glob("lib/python*/site-packages")) / "callers-torch.pth"
    link.unlink(missing_ok=True)
    packages = nox.project.dependency_groups(pyproject, group) if group else ()
    if torch == "own":
        found = importlib.util.find_spec("torch")
        if not found or not found.origin:
            session.error("ATENPORT_TORCH=own, but no torch is installed beside nox.")
        session.run("python", "-m", "pip", "uninstall", "-y", "torch", silent=True)
        link.write_text(str(Path(found.origin).parents[1]))
    session.install("-e", str(ROOT), *packages, "torch" if torch == "own" else f"torch=={torch}")
    stamp.write_text(wanted)


def command_session(name: str) -> None:
    def run(session: nox.Session) -> None:
        prepare(session)
        with session.chdir(session.invoked_from):  # Paths in ARGS are the caller's.
            session.run("python", "-m", "atenport", name, *session.posargs)

    run.__doc__ = f"Run `atenport {name}`."
    nox.session(name=name)(run)


COMMANDS = "parity bench replay report build doctor tour new status switch scan rewrite migrate"
for command in COMMANDS.split():
    command_session(command)


@nox.session
def tests(session: nox.Session) -> None:
    """Run the test suite."""
    prepare(session, "test")
    session.run("python", "-m", "atenport", "build")
    session.run("python", "-m", "pytest", "-n", "2", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff, mypy and clang-format."""
    prepare(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    for spec in sorted(ROOT.glob("ported/*/spec.py")):  # One at a time: they share a module name.
        session.run("mypy", str(spec))
    folders = (ROOT / name for name in ("harness", "legacy", "ported", "tests"))
    sources = [
        str(p) for folder in folders for p in folder.rglob("*") if p.suffix in NATIVE_SUFFIXES
    ]
    session.run("clang-format", "--dry-run", "--Werror", *sources, log=False)


@nox.session
def compile_cuda(session: nox.Session) -> None:
    """Compile and link every CUDA source. This needs nvcc 13, but no GPU."""
    prepare(session, torch=CUDA_TORCH)
    session.run("python", "-m", "atenport", "build", "--device", "cuda")
