"""Stand-ins for NVIDIA's software, so that the paths that need a driver run without one."""

import os
import subprocess
from pathlib import Path

_NVML = """
#include <string.h>
int nvmlInit_v2(void) { return 0; }
int nvmlShutdown(void) { return 0; }
int nvmlSystemGetDriverVersion(char* text, unsigned size) { return !strncpy(text, VERSION, size); }
"""


def driver(folder, version):
    """The environment of a machine with this driver and the Container Toolkit."""
    command = ["cc", "-shared", "-fPIC", f'-DVERSION="{version}"', "-x", "c", "-", "-o"]
    subprocess.run([*command, folder / "libnvidia-ml.so.1"], input=_NVML, text=True, check=True)
    return {"LD_LIBRARY_PATH": folder, "PATH": f"{Path(__file__).parent}:{os.environ['PATH']}"}
