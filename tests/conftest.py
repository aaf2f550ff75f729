import gc
import os
import shlex
import tempfile
from functools import cache

import pytest

pytest.register_assert_rewrite("support")
# On a machine with a GPU and Docker, `--runner auto` would take every test to the container.
os.environ.setdefault("DOCKER_HOST", f"unix://{os.path.dirname(__file__)}/no-engine")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # Or idle threads spin on others' cores.

_COMPILERS = ("cc", "c++", "gcc", "g++", "clang", "clang++", "nvcc")
_CALLS = pytest.StashKey()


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
    parser.addoption(
        "--thorough", action="store_true", help="Also run the tests that are marked thorough."
    )
    parser.addoption(
        "--cold-starts",
        action="store_true",
        help="Let each process import torch itself, instead of forking from one that has.",
    )


def pytest_configure(config):
    if hasattr(config, "workerinput") or config.getoption("cold_starts"):
        return
    folder, patch = tempfile.TemporaryDirectory(prefix="warm-"), pytest.MonkeyPatch()
    config.add_cleanup(folder.cleanup)
    config.add_cleanup(patch.undo)
    patch.setenv("WARM_START_FOLDER", folder.name)
    patch.setenv("PYTHONPATH", f"{os.path.dirname(__file__)}/warm_start", prepend=os.pathsep)


def pytest_collection_finish():
    gc.freeze()  # Or each collection in a test would visit all of torch.


def pytest_collection_modifyitems(config, items):
    left_out = {"cuda", "compiles", "slow"} if config.getoption("quick") else set()
    if not config.getoption("thorough"):
        left_out.add("thorough")
    is_left_out = {item: any(map(item.get_closest_marker, left_out)) for item in items}
    config.hook.pytest_deselected(items=[item for item in items if is_left_out[item]])
    items[:] = [item for item in items if not is_left_out[item]]
    for item in items:
        if item.get_closest_marker("cuda") and (reason := _why_no_gpu()):
            item.add_marker(pytest.mark.skip(reason=reason))


@pytest.fixture(scope="session", autouse=True)
def _no_compiler_if_quick(pytestconfig, tmp_path_factory):
    """Every compiler is then a script that notes its call in a file, and fails."""
    with pytest.MonkeyPatch.context() as patch:
        if pytestconfig.getoption("quick"):
            calls = pytestconfig.stash[_CALLS] = tmp_path_factory.mktemp("compilers") / "calls"
            script = f'#!/bin/sh\necho "$0 $*" >>{shlex.quote(str(calls))}\nexit 1\n'
            for compiler in map(calls.with_name, _COMPILERS):
                compiler.write_text(script)
                compiler.chmod(0o755)
            patch.setenv("PATH", str(calls.parent), prepend=os.pathsep)
            for name in ("CC", "CXX"):
                patch.delenv(name, raising=False)
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item):
    """A test that expects an error would otherwise pass on the compiler's."""
    yield
    if (calls := item.config.stash.get(_CALLS, None)) and calls.exists():
        called = calls.read_text()
        calls.unlink()
        pytest.fail(f"This test needs the mark `compiles`. It ran:\n{called}", pytrace=False)
