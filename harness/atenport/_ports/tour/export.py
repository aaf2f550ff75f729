"""Writes a step out, as a workspace in which it is the port or as a project of its own."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from atenport._base.errors import UsageError
from atenport._base.files import write_new_folders
from atenport._base.names import DEVICES, LEGACY, PORTED
from atenport._ports.libraries import TOUR_FOLDER
from atenport._ports.manifest.document import Document
from atenport._ports.manifest.workspace import is_installed
from atenport._ports.tour.model import Tour, tour_file
from atenport._ports.tour.project import build_files, in_one_folder
from atenport._toolchain.units import Unit

_OWN_FOLDER = "step"
_WIDTH = 120


def write_project(tour: Tour, number: int, root: Path) -> list[Path]:
    """Of a standalone step. Returns its sources and headers."""
    _require_own(root)
    files = in_one_folder(_files_of(tour, number))
    write_new_folders(root, files | build_files(tour.op, files))
    return [root / path for path in files]


def write_step(tour: Tour, number: int, root: Path) -> list[Path]:
    """Returns the files that the step is about."""
    _require_own(root)
    family = tour.op.family
    folder = family.folder.relative_to(family.workspace)

    def moved(path: Path) -> Path:
        """Steps share files, so this one gets copies: an edit must not change the step before."""
        if not path.is_relative_to(folder / TOUR_FOLDER):
            return path
        return folder / _OWN_FOLDER / path.relative_to(folder / TOUR_FOLDER)

    own = {moved(path): text for path, text in _files_of(tour, number).items()}
    shown = {role: moved(Path(path)) for role, path in tour.files(number).items()}
    shown = {role: path for role, path in shown.items() if path in own}
    files = {
        path: text for step in range(1, number) for path, text in _files_of(tour, step).items()
    }
    sources = [moved(path) for path in _sources_of(tour, number)]
    files |= own | {
        folder / "op.yaml": _manifest(tour, number, sources),
        tour_file(tour.op).relative_to(family.workspace): _itinerary(tour, number, shown),
    }
    if family.truth_file.exists():
        files[folder / family.truth_file.name] = family.truth_file.read_bytes()
    if tour.steps[number].standalone:
        files |= build_files(tour.op, own)
    write_new_folders(root, files)
    return [root / path for path in shown.values()]


def _require_own(root: Path) -> None:
    if is_installed(root):
        raise UsageError(f"{root} belongs to an installed package. Choose a folder of your own.")


def _sources_of(tour: Tour, number: int) -> list[Path]:
    family = tour.op.family
    paths = family.sources(tour.steps[number].implementation)
    return [path.relative_to(family.workspace) for path in paths]


def _files_of(tour: Tour, number: int) -> dict[Path, bytes]:
    workspace = tour.op.family.workspace
    units = (Unit(workspace / source) for source in _sources_of(tour, number))
    found = {path: text for unit in units for path, text in unit.files().items()}
    return {path.relative_to(workspace): text for path, text in found.items()}


def _new_name(tour: Tour, number: int) -> str:
    return LEGACY if tour.steps[number].implementation == LEGACY else PORTED


def _manifest(tour: Tour, number: int, sources: list[Path]) -> bytes:
    op = tour.op
    data = Document(op.family.manifest).data
    entries = data["implementations"]
    *earlier, own = (tour.steps[n].implementation for n in range(1, number + 1))
    data["implementations"] = {name: entries[name] for name in earlier} | {
        _new_name(tour, number): entries[own] | {"sources": list(map(str, sources))}
    }
    # The derivative of a shipped layer calls its family's op for the backward pass.
    kept = [*data["ops"]] if own == PORTED and not op.family.has_spec else [op.name]
    on_legacy = {"dispatch": dict.fromkeys(DEVICES, LEGACY)}
    data["ops"] = {name: data["ops"][name] | on_legacy for name in kept}
    for key in data.keys() & {"differences", "benchmarks", "huge"}:
        data[key] = [
            each | {"ops": ops}
            for each in data[key] or ()
            if (ops := [name for name in each.get("ops", kept) if name in kept])
        ]
    if integration := data.get("integration"):
        data["integration"] = {name: each for name, each in integration.items() if name in kept}
    return _dump(data)


def _itinerary(tour: Tour, number: int, files: dict[str, Path]) -> bytes:
    data = Document(tour_file(tour.op)).data
    del data["steps"][number:]
    last = data["steps"][-1]
    last.pop("wrong_turn", None)  # There it is a fault like any other, until it is mended.
    last["implementation"] = _new_name(tour, number)
    last["files"] = {role: str(path) for role, path in files.items()}
    return _dump(data)


class _TextDumper(yaml.SafeDumper):
    """Every scalar is text to a Document, so none needs quotes to stay so."""

    yaml_implicit_resolvers: dict[Any, Any] = {}

    def represent_sequence(
        self, tag: str, sequence: Iterable[Any], flow_style: bool | None = None
    ) -> yaml.SequenceNode:
        is_long = len(str(sequence)) > _WIDTH
        return super().represent_sequence(tag, sequence, False if is_long else flow_style)


def _dump(data: dict[str, Any]) -> bytes:
    text = yaml.dump(
        data, Dumper=_TextDumper, sort_keys=False, default_flow_style=None, width=_WIDTH
    )
    return text.encode()
