"""A manifest's `integration` key: which of torch's calls an op takes under `enable()`."""

from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from atenport._base.dtypes import canonical
from atenport._base.names import DEVICES, Device
from atenport._ports.manifest.document import Document
from atenport._ports.manifest.model import Entry, Family
from atenport._ports.manifest.reader import read_ops

_KEY = "integration"
_MIN_ELEMENTS: dict[Device, int] = {"cpu": 1 << 15, "cuda": 1 << 20}


class Integration(Entry, frozen=True):
    # ATen's name for the op, if that is not its own. Or several, each with its ranks of `self`.
    builtin: str | dict[str, tuple[int, ...]] | None = None
    devices: tuple[Device, ...] = DEVICES
    dtypes: dict[Device, tuple[str, ...]] = {}  # If fewer than the op's own.
    min_elements: dict[Device, Annotated[int, Meta(ge=0)]] = {}
    mixed_dtypes: bool | Literal["contiguous"] = True
    at_most: dict[Device, dict[str, Annotated[int, Meta(ge=0, le=2**63 - 1)]]] = {}  # By name.

    @property
    def builtins(self) -> dict[str, tuple[int, ...]]:
        """With no ranks, one takes any."""
        return {self.builtin: ()} if isinstance(self.builtin, str) else self.builtin or {}

    def min_elements_on(self, device: Device) -> int:
        return self.min_elements.get(device, _MIN_ELEMENTS[device])


def integrations_of(family: Family) -> dict[str, Integration]:
    """For each of its ops."""
    document = Document(family.manifest)
    ops, given = document.data["ops"], document.data.get(_KEY) or {}
    if not isinstance(given, dict):
        raise document.error((_KEY,), f"{_KEY} has an entry for each op, under the op's name")
    document.require_known((_KEY,), given, ops, "op")
    return {op: _read(document, op) if op in given else Integration() for op in ops}


def _read(document: Document, op: str) -> Integration:
    entry = document.convert((_KEY, op), Integration)
    for device, limits in entry.at_most.items():
        [schemas] = (each.schemas for each in read_ops(document.path) if each.name == op)
        known = {name: None for schema in schemas.values() for name in schema.of_type("int")}
        document.require_known((_KEY, op, "at_most", device), limits, known, "integer argument")
    try:
        dtypes = {device: tuple(map(canonical, names)) for device, names in entry.dtypes.items()}
    except ValueError as error:
        raise document.error((_KEY, op, "dtypes"), str(error)) from None
    return replace(entry, dtypes=dtypes)
