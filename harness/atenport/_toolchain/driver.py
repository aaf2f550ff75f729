"""NVIDIA's driver, asked through its own management library. This needs no torch."""

import ctypes

_VERSION_BYTES = 80  # NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE
_OLDEST_FOR_CUDA = {"12": 525, "13": 580}


def driver_version() -> str | None:
    """Such as "580.65.06", or None if no driver is loaded."""
    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return None
    if nvml.nvmlInit_v2() != 0:
        return None
    text = ctypes.create_string_buffer(_VERSION_BYTES)
    status = nvml.nvmlSystemGetDriverVersion(text, _VERSION_BYTES)
    nvml.nvmlShutdown()
    return None if status else text.value.decode()


def oldest_driver(cuda: str) -> int:
    return _OLDEST_FOR_CUDA.get(cuda.partition(".")[0], 0)


def why_too_old(driver: str | None, cuda: str) -> str | None:
    branch, oldest = (driver or "").partition(".")[0], oldest_driver(cuda)
    if branch.isdecimal() and int(branch) < oldest:
        return f"the NVIDIA driver {driver} is too old: CUDA {cuda} needs {oldest} or newer"
    return None
