"""The connection to a Docker engine, and what its failures mean."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError, DockerException
from requests import RequestException
from urllib3.exceptions import HTTPError

from atenport._base.errors import NoEngine, SetupError
from atenport._container.gpus import CDI_KIND

_GREETING_SECONDS = 10
_CALL_SECONDS = 300  # Removing a large container from a busy disk is slow.
_GPU_HELPERS = ("nvidia-container-runtime-hook", "nvidia-cdi-hook")
_FIRST_PODMAN_WITH_CDI_REQUESTS = (5, 4)
_PODMAN_CDI_FOLDERS = ["/etc/cdi", "/var/run/cdi"]


@dataclass(frozen=True)
class Engine:
    api: docker.APIClient
    info: dict[str, Any]
    is_podman: bool

    @property
    def name(self) -> str:
        return f"{'Podman' if self.is_podman else 'Docker'} {self.info.get('ServerVersion')}"

    @property
    def is_local(self) -> bool:
        """Whether it is reached through a Unix socket, and so can mount this machine's files."""
        return self.api.base_url == "http+docker://localhost"

    def has_security_option(self, name: str) -> bool:
        options = self.info.get("SecurityOptions") or ()
        return any(f"name={name}" in option.split(",") for option in options)

    @property
    def why_never_gpus(self) -> str | None:
        """These accept a request for a GPU, and attach none."""
        version = tuple(map(int, re.findall(r"\d+", str(self.info.get("ServerVersion")))[:2]))
        if self.is_podman and version < _FIRST_PODMAN_WITH_CDI_REQUESTS:
            return f"{self.name} ignores a request for a GPU, which takes Podman 5.4 or newer"
        is_desktop = self.info.get("OperatingSystem") == "Docker Desktop"
        if is_desktop and "microsoft" not in str(self.info.get("KernelVersion")).lower():
            return "Docker Desktop can attach a GPU only on Windows"
        return None

    @property
    def offers_gpus(self) -> bool:
        """Only starting a container proves it."""
        if self.info.get("OperatingSystem") == "Docker Desktop":  # It has its own toolkit.
            return True
        folders = _PODMAN_CDI_FOLDERS if self.is_podman else self.info.get("CDISpecDirs") or ()
        for spec in (path for folder in folders for path in Path(folder).glob("*")):
            with suppress(OSError):
                if CDI_KIND.encode() in spec.read_bytes():
                    return True
        # The engine enables its "nvidia" device driver if it finds one of these programs.
        has_helper = any(map(shutil.which, _GPU_HELPERS))
        return not self.is_podman and (has_helper or "nvidia" in (self.info.get("Runtimes") or ()))


def connect() -> Engine:
    where = f" at {host}" if (host := os.environ.get("DOCKER_HOST")) else ""
    try:
        api = docker.from_env(timeout=_GREETING_SECONDS).api
        parts = api.version().get("Components") or ()
        engine = Engine(api, api.info(), any("Podman" in part["Name"] for part in parts))
    except (DockerException, OSError, ValueError) as error:
        cause = _root_cause(error)
        if isinstance(cause, PermissionError):
            raise NoEngine(
                f"you have no permission to use the Docker engine{where}",
                "Join the docker group and log in again, use rootless Docker, "
                "or pass --runner local.",
            ) from None
        raise NoEngine(
            f"no Docker engine answers{where} ({getattr(cause, 'strerror', None) or cause})",
            "Start one, set DOCKER_HOST, or pass --runner local.",
        ) from None
    api.timeout = _CALL_SECONDS
    return engine


@contextmanager
def explained(action: str) -> Iterator[None]:
    """Turns the SDK's exceptions into one line. `action` follows the word "cannot"."""
    try:
        yield
    except APIError as error:
        raise SetupError(f"The engine cannot {action}: {error.explanation}") from None
    except (DockerException, RequestException, HTTPError) as error:
        raise SetupError(f"The engine cannot {action}: {_root_cause(error)}") from None


def _root_cause(error: BaseException) -> BaseException:
    while deeper := error.__cause__ or (not error.__suppress_context__ and error.__context__):
        error = deeper
    return error
