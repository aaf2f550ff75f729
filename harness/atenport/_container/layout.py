"""What the Dockerfile makes, as far as the harness depends on it."""

import os
from pathlib import Path

from atenport._manifest.workspace import BUNDLED

DEFAULT_BASE = "nvidia/cuda:13.0.3-devel-ubuntu24.04"
CUDA = "13.0"
STAGE = "toolchain"
INPUTS = {name: BUNDLED / name for name in ("Dockerfile", "locks/torch.txt", "locks/harness.txt")}

ENVIRONMENT = Path("/opt/atenport-env")
HOME = Path("/var/lib/atenport")


def enclosing_base() -> str | None:
    """The name of the base image, if this process runs in atenport's image."""
    return os.environ.get("_ATENPORT_IMAGE_BASE")
