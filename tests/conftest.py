import os
import shlex
from functools import cache

import pytest

pytest.register_assert_rewrite("support")
# On a machine with a GPU and Docker, `--runner auto` would take every test to the container.
os.environ.setdefault("DOCKER_HOST", f"unix://{os.path.dirname(__file__)}/no-engine")

_COMPILERS = ("cc", "c++", "gcc", "g++", "clang", "clang++", "nvcc")


@cache
def _why_no_gpu():
    import torch

    if not torch.version.cuda:
        return f"needs a GPU, and torch {torch.__version__} has no CUDA"
    return None if torch.cuda.is_available() else "needs a GPU, and none is visible"


def pytest_addoption(parser):
    parser.addoption(
        "--quick",
        action="store_true",
        help="Run the tests that are not marked cuda, compiles or slow, with no compiler at hand.",
    )


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if not _is_quick(item)])
        items[:] = filter(_is_quick, items)
    for item in items:
        if item.get_closest_marker("cuda") and (reason := _why_no_gpu()):
            item.add_marker(pytest.mark.skip(reason=reason))


def _is_quick(item):
    return not any(map(item.get_closest_marker, ("cuda", "compiles", "slow")))


@pytest.fixture(scope="session", autouse=True)
def _compiler_calls(pytestconfig, tmp_path_factory):
    """With --quick every compiler is a script that notes its call in this file, and fails."""
    calls = tmp_path_factory.mktemp("compilers") / "calls"
    with pytest.MonkeyPatch.context() as patch:
        if pytestconfig.getoption("quick"):
            for compiler in map(calls.with_name, _COMPILERS):
                compiler.write_text(
                    f'#!/bin/sh\necho "$0 $*" >>{shlex.quote(str(calls))}\nexit 1\n'
                )
                compiler.chmod(0o755)
            patch.setenv("PATH", str(calls.parent), prepend=os.pathsep)
            for name in ("CC", "CXX"):
                patch.delenv(name, raising=False)
        yield calls


@pytest.fixture(autouse=True)
def _require_no_compiler_call(_compiler_calls):
    """A test that expects an error would otherwise pass on the wrong one."""
    yield
    if _compiler_calls.exists():
        called = _compiler_calls.read_text()
        _compiler_calls.unlink()
        pytest.fail(f"This test needs the mark `compiles`. It ran:\n{called}", pytrace=False)
