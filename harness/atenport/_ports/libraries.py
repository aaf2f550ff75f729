"""Which sources make the library of a family's implementation."""

from collections.abc import Iterable
from dataclasses import replace

from atenport._base.files import BUNDLED, PACKAGE
from atenport._base.names import PORTED, Device
from atenport._ports.manifest.model import Family, Op
from atenport._ports.manifest.reader import SOURCE_SUFFIXES
from atenport._toolchain.units import Library, Unit

TOUR_FOLDER = "tour"  # In a family's folder.

_NAMESPACE_MACROS = ("ATENPORT_NAMESPACE", "TORCH_EXTENSION_NAME")
_RUNTIME_FOLDERS = {
    "th": ("legacy/TH", "legacy/THC", "legacy/binding"),
    "aten": ("ported/common", "ported/common/cpu", "ported/common/cuda"),
}
_INCLUDE_FOLDERS = {"th": ("legacy", "legacy/TH", "legacy/THC"), "aten": ("ported",)}


def namespace_of(implementation: str) -> str:
    return f"atenport_{implementation}"


def loading_lines(workspace: str | None, op: str) -> str:
    """For a script: what makes the op's namespaces exist."""
    return f"import atenport\natenport.load({workspace!r}, [{op!r}])"


def has_source_for(family: Family, implementation: str, device: Device) -> bool:
    sources = family.sources(implementation)
    return device == "cpu" or any(source.suffix == ".cu" for source in sources)


def everyday_implementations(family: Family, ops: Iterable[Op]) -> list[str]:
    """All but the steps of a tour, unless one of `ops` dispatches to such a step."""
    needed = {PORTED, *(name for op in ops if op.family is family for name in op.dispatch.values())}
    tour = family.folder / TOUR_FOLDER
    return [
        name
        for name in family.implementations
        if name in needed or not all(path.is_relative_to(tour) for path in family.sources(name))
    ]


def _in_namespace(unit: Unit, namespace: str) -> Unit:
    """A kernel that never asks for its namespace is compiled once, for all that share it."""
    text = b"\n".join(unit.files().values())
    asked = (macro for macro in _NAMESPACE_MACROS if macro.encode() in text)
    return replace(unit, defines=tuple(f"-D{macro}={namespace}" for macro in asked))


def library_of(family: Family, implementation: str, with_cuda: bool) -> Library:
    runtime = family.implementations[implementation].runtime
    roots = dict.fromkeys((family.workspace, BUNDLED))
    includes = tuple(root / folder for root in roots for folder in _INCLUDE_FOLDERS[runtime])
    units = [
        _in_namespace(Unit(path, (path.parent, *includes)), namespace_of(implementation))
        for path in family.sources(implementation)
    ]
    # A workspace's own shared sources replace the bundled ones of the same name, as its headers do.
    shared = {
        path.relative_to(root): path
        for root in reversed(roots)
        for folder in _RUNTIME_FOLDERS[runtime]
        for path in (root / folder).glob("*")
        if path.suffix in SOURCE_SUFFIXES
    }
    own = {unit.source for unit in units}
    units += [Unit(path, includes) for _, path in sorted(shared.items()) if path not in own]
    wanted = tuple(unit for unit in units if with_cuda or not unit.needs_cuda)
    return Library(f"{family.folder.name}_{implementation}", wanted)


def native_library(name: str) -> Library:
    """One of the harness's own small helpers."""
    return Library(name, (Unit(PACKAGE / "_ports/native" / f"{name}.cpp"),))
