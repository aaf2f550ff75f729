"""What the Dockerfile makes, as far as the harness depends on it."""

from pathlib import Path

from atenport._base.files import BUNDLED

DEFAULT_BASE = "nvidia/cuda:13.0.3-devel-ubuntu24.04"
CUDA = "13.0"
STAGE = "toolchain"
INPUTS = {name: BUNDLED / name for name in ("Dockerfile", "locks/torch.txt", "locks/harness.txt")}

ENVIRONMENT = Path("/opt/atenport-env")
HOME = Path("/var/lib/atenport")
