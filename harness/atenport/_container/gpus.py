"""Which GPUs a run may use, and the ways to ask an engine for them."""

import os
import re
from dataclasses import dataclass
from typing import Any, Self

from atenport._base.errors import UsageError

CDI_KIND = "nvidia.com/gpu"
_NAME = re.compile(rf"({re.escape(CDI_KIND)}=)?(all|\d+|(GPU|MIG)-[\w/-]+)", re.ASCII)
_SELECTORS = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")

Request = dict[str, Any]  # The arguments of the SDK's DeviceRequest.


@dataclass(frozen=True)
class Gpus:
    names: tuple[str, ...] = ("all",)  # Indices or UUIDs. Empty for no GPU.
    through_cdi: bool = False
    chosen: bool = False  # By --gpus, which overrides CUDA_VISIBLE_DEVICES.
    required: bool = False  # Whether it is an error if none can be attached.

    @classmethod
    def parse(cls, text: str | None) -> Self:
        if text is None:
            return cls(()) if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") else cls()
        if text == "none":
            return cls((), chosen=True)
        found = [_NAME.fullmatch(word.strip()) for word in text.split(",")]
        names = tuple(dict.fromkeys(each[2] for each in found if each))
        if not all(found) or ("all" in names and len(names) > 1):
            raise UsageError(
                "--gpus is all, none, or a list of indices, UUIDs or CDI names, such as 0,1 or "
                f"{CDI_KIND}=0, not {text!r}."
            )
        return cls(names, any(each and each[1] for each in found), chosen=True, required=True)

    def local_environment(self) -> dict[str, str]:
        """Makes CUDA see only these, numbered as nvidia-smi and the engine number them."""
        if not self.chosen or self.names == ("all",):
            return {}
        return {"CUDA_VISIBLE_DEVICES": ",".join(self.names), "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}

    def container_environment(self) -> dict[str, str]:
        """Unless some were chosen all are attached, so the caller's selection keeps its meaning."""
        names = () if self.chosen else _SELECTORS
        return {name: os.environ[name] for name in names if name in os.environ}

    def requests(self, is_podman: bool) -> list[Request]:
        """In the order to try them."""
        if not self.names:
            return []
        cdi = {"driver": "cdi", "device_ids": [f"{CDI_KIND}={name}" for name in self.names]}
        which = {"count": -1} if self.names == ("all",) else {"device_ids": list(self.names)}
        nvidia = {"driver": "nvidia", "capabilities": [["gpu"]], **which}
        # Podman can accept the other request and attach nothing.
        return [cdi] if self.through_cdi or is_podman else [nvidia, cdi]
