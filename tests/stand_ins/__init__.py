"""Stand-ins for NVIDIA's software, so that the paths that need a driver run without one."""

import os
import subprocess
from pathlib import Path

_NVML = """
#include <string.h>
int nvmlInit_v2(void) { return 0; }
int nvmlShutdown(void) { return 0; }
int nvmlSystemGetDriverVersion(char* text, unsigned size) { return !strncpy(text, VERSION, size); }
int nvmlDeviceGetCount_v2(unsigned* count) { return *count = 1, 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** gpu) { return *gpu = 0, 0; }
int nvmlDeviceGetCudaComputeCapability(void* gpu, int* major, int* minor) {
  return *major = MAJOR, *minor = 0, 0;
}
"""


def driver(folder, version, major=9):
    """The environment of a machine with this driver and the Container Toolkit."""
    macros = f'-DVERSION="{version}"', f"-DMAJOR={major}"
    command = ["cc", "-shared", "-fPIC", *macros, "-x", "c", "-", "-o"]
    subprocess.run([*command, folder / "libnvidia-ml.so.1"], input=_NVML, text=True, check=True)
    return {"LD_LIBRARY_PATH": folder, "PATH": f"{Path(__file__).parent}:{os.environ['PATH']}"}
