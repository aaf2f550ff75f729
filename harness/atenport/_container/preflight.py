"""Has an engine show a GPU in a tiny container, before gigabytes are spent on the real image.

That container holds only this machine's own shell and its libraries, so nothing is downloaded.
"""

import hashlib
import io
import os
import re
import subprocess
import tarfile
from contextlib import suppress
from dataclasses import replace

from docker.errors import NotFound

from atenport._base.errors import SetupError
from atenport._container.engine import Engine, explained
from atenport._container.gpus import Gpus
from atenport._container.launch import Launch, launched

_SHELL = "/bin/sh"
# Under WSL, /dev/dxg stands for all GPUs.
_SCRIPT = 'for gpu in /dev/nvidia[0-9]* /dev/dxg; do [ -e "$gpu" ] && exit 0; done; exit 1'
_FOLDERS = ("etc", "tmp", "usr/bin", "var/cache/ldconfig")  # NVIDIA's hooks write there.


def require_gpu(engine: Engine, gpus: Gpus) -> None:
    launch = Launch(_image(engine), (_SHELL, "-c", _SCRIPT), None, replace(gpus, required=True))
    with launched(engine, launch, lambda _: None) as container:
        status, _ = container.wait()
    if status:
        raise SetupError(
            f"{engine.name} accepts the request for a GPU, but its container has none. Check "
            "NVIDIA's Container Toolkit, or pass --runner local."
        )


def _image(engine: Engine) -> str:
    archive = _archive()
    repository, tag = "atenport-preflight", hashlib.sha256(archive).hexdigest()[:16]
    with explained("make a small image to look for the GPU"):
        try:
            engine.api.inspect_image(f"{repository}:{tag}")
        except NotFound:
            engine.api.import_image_from_data(archive, repository, tag)
    return f"{repository}:{tag}"


def _archive() -> bytes:
    libraries: list[str] = []
    with suppress(OSError, subprocess.CalledProcessError):  # A static shell has none.
        listed = subprocess.check_output(["ldd", _SHELL], text=True, env={"PATH": os.defpath})
        libraries = re.findall(r"(/\S+) \(0x", listed)
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", dereference=True) as archive:
        for folder in map(tarfile.TarInfo, _FOLDERS):
            folder.type, folder.mode = tarfile.DIRTYPE, 0o755
            archive.addfile(folder)
        for file in (_SHELL, *libraries):
            archive.add(file)
    return buffer.getvalue()
