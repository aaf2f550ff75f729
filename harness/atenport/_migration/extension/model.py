"""What a build of a tree made. It is plain data, so one process can build and another load."""

from typing import Literal

from msgspec import Struct

Kind = Literal["setup", "ffi", "jit", "cmake"]  # "jit" is by cpp_extension.load.


class Prototype(Struct, frozen=True):
    """A function in an ffi header. Types are spelt with no qualifiers, as in "THFloatTensor*"."""

    name: str
    result: str
    types: tuple[str, ...]
    parameters: tuple[str, ...] | None


class Module(Struct, frozen=True):
    name: str  # Dotted, as the build script gives it.
    label: str  # The shortest name that no other extension in the tree has.
    location: str  # Where a build in place would put it. Paths are relative to the tree.
    kind: Kind
    script: str
    sources: tuple[str, ...]
    library: str
    with_cuda: bool
    prototypes: tuple[Prototype, ...] = ()
    is_python_module: bool = True


class Unbuilt(Struct, frozen=True):
    name: str  # Of an extension, or of a build script that failed.
    reason: str
    failed: bool = False  # It was to be built, and the others went on without it.


class Build(Struct, frozen=True, kw_only=True):
    root: str
    compat: bool
    cuda: bool
    torch: str
    modules: tuple[Module, ...]
    skipped: tuple[Unbuilt, ...]
    patch: str
    notes: tuple[str, ...]
    import_folders: tuple[str, ...]  # What `setup.py develop` would add to sys.path.
    generated: dict[str, str]  # Python files that the build scripts wrote, such as version.py.
    truncates_division: bool = False  # It is from when `/` on integer tensors did.
    patched_python: dict[str, tuple[bytes, bytes]] = {}  # Each file, and what runs in its place.
    cuda_sources: tuple[str, ...] = ()
    has_gpu: bool = False
    fills_storages: bool = False
    apart: tuple[str, ...] = ()  # Folders with only extensions that were set aside or not chosen.

    @property
    def set_aside(self) -> list[str]:
        return [each.name for each in self.skipped if each.failed]
