"""A recorded call's header, and all else of it that can be read without torch."""

import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from atenport._base.errors import UsageError
from atenport._base.names import Device

FORMAT = "atenport-call/1"
Count = Annotated[int, Meta(ge=0)]


class StoredTensor(Struct, frozen=True):
    name: str
    dtype: str
    device: Device
    shape: tuple[Count, ...]
    strides: tuple[Count, ...]
    block: Count
    offset: Count
    requires_grad: bool

    def __post_init__(self) -> None:
        if len(self.shape) != len(self.strides):
            raise ValueError("the shape and the strides differ in length")

    @property
    def is_argument(self) -> bool:
        """Or else it belongs to a module: to its constructor's arguments, or to its state."""
        return self.name.startswith("argument")


class ArgumentNames(Struct, frozen=True):
    """Names of the archive's values."""

    positional: list[str]
    keywords: dict[str, str]


class Instance(Struct, frozen=True):
    constructor: ArgumentNames
    training: bool


class Header(Struct, frozen=True):
    format: str
    kind: Literal["native", "python"]
    module: str
    name: str
    folder: str  # Where a Python module is imported from, relative to the tree.
    device: Device
    backward: bool
    arguments: ArgumentNames
    instance: Instance | None  # Of an nn.Module.
    values: dict[str, Any]
    tensors: list[StoredTensor]

    @property
    def entry(self) -> str:
        return f"{self.module}.{self.name}"


class Recording(Struct, frozen=True):
    path: Path
    header: Header


def native_key(keys: Collection[str], module: str, name: str) -> str | None:
    """Which of a side's native functions a call is of. That side may have renamed the module."""
    if f"{module}.{name}" in keys:
        return f"{module}.{name}"
    namesakes = [key for key in keys if key.endswith(f".{name}")]
    return namesakes[0] if len(namesakes) == 1 else None


def read_calls(folder: Path) -> list[Recording]:
    return [Recording(path, read_header(path)) for path in sorted(folder.glob("*.zip"))]


def read_header(path: Path) -> Header:
    try:
        with zipfile.ZipFile(path) as archive:
            data = msgspec.json.decode(archive.read("header.json"), type=dict[str, Any])
        if data.get("format") != FORMAT:
            raise UsageError(
                f"{path} has format {data.get('format')}, and this atenport reads {FORMAT}."
            )
        return msgspec.convert(data, Header)
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, RecursionError) as error:
        raise damaged(path, error) from None


def damaged(path: Path, error: Exception) -> UsageError:
    return UsageError(f"The recording {path} is damaged: {error}. Delete it, and record again.")
