"""NVIDIA's driver, asked through its own management library. This needs no torch."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

_VERSION_BYTES = 80  # NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE
_OLDEST_FOR_CUDA = {"12": 525, "13": 580}
_OLDEST_GPU_FOR_CUDA = {"12": 50, "13": 75}


@contextmanager
def _management_library() -> Iterator[ctypes.CDLL | None]:
    """None if no driver is loaded."""
    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        nvml = None
    if nvml is None or nvml.nvmlInit_v2() != 0:
        yield None
        return
    try:
        yield nvml
    finally:
        nvml.nvmlShutdown()


def driver_version() -> str | None:
    """Such as "580.65.06", or None if no driver is loaded."""
    text = ctypes.create_string_buffer(_VERSION_BYTES)
    with _management_library() as nvml:
        if nvml and nvml.nvmlSystemGetDriverVersion(text, _VERSION_BYTES) == 0:
            return text.value.decode()
    return None


def gpu_architectures() -> list[int]:
    """Such as 86 for compute capability 8.6, for each GPU that the driver tells of."""
    found: list[int] = []
    count, major, minor, gpu = ctypes.c_uint(), ctypes.c_int(), ctypes.c_int(), ctypes.c_void_p()
    with _management_library() as nvml:
        if not nvml or nvml.nvmlDeviceGetCount_v2(ctypes.byref(count)) != 0:
            return found
        for index in range(count.value):
            failed = nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(gpu))
            parts = ctypes.byref(major), ctypes.byref(minor)
            if not (failed or nvml.nvmlDeviceGetCudaComputeCapability(gpu, *parts)):
                found.append(10 * major.value + minor.value)
    return found


def oldest_driver(cuda: str) -> int:
    return _OLDEST_FOR_CUDA.get(cuda.partition(".")[0], 0)


def oldest_gpu(cuda: str) -> int:
    return _OLDEST_GPU_FOR_CUDA.get(cuda.partition(".")[0], 0)


def branch_of(driver: str | None) -> int | None:
    branch = (driver or "").partition(".")[0]
    return int(branch) if branch.isdecimal() else None


def why_too_old(driver: str | None, cuda: str) -> str | None:
    oldest = oldest_driver(cuda)
    if (branch_of(driver) or oldest) < oldest:
        return f"the NVIDIA driver {driver} is too old: CUDA {cuda} needs {oldest} or newer"
    return None
