import os
from functools import cache

import pytest

pytest.register_assert_rewrite("support")
# On a machine with a GPU and Docker, `--runner auto` would take every test to the container.
os.environ.setdefault("DOCKER_HOST", f"unix://{os.path.dirname(__file__)}/no-engine")


@cache
def _why_no_gpu():
    import torch

    if not torch.version.cuda:
        return f"needs a GPU, and torch {torch.__version__} has no CUDA"
    return None if torch.cuda.is_available() else "needs a GPU, and none is visible"


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("cuda") and (reason := _why_no_gpu()):
            item.add_marker(pytest.mark.skip(reason=reason))
