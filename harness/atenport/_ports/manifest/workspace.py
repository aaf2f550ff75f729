"""A workspace: a folder with ported/<family>/op.yaml files."""

import difflib
import os
from collections.abc import Iterable
from pathlib import Path

from atenport._base.errors import UsageError
from atenport._base.files import BUNDLED, INSTALLED, PACKAGE
from atenport._ports.manifest.model import Op
from atenport._ports.manifest.reader import read_ops

_MANIFESTS = "ported/*/op.yaml"


def is_installed(path: Path) -> bool:
    """Whether pip owns this path, in this environment or in any other."""
    path = path.resolve()
    in_a_wheel = any(
        each.match(f"{PACKAGE.name}/{INSTALLED.name}") for each in (path, *path.parents)
    )
    return in_a_wheel or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def is_workspace(folder: Path) -> bool:
    return any(folder.glob(_MANIFESTS))


class Workspace:
    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.root = BUNDLED if folder is None else Path(folder).expanduser().resolve()
        manifests = sorted(self.root.glob(_MANIFESTS))
        if not manifests:
            raise UsageError(
                f"{self.root} is not a workspace: it has no ported/<family>/op.yaml. "
                "Name the folder that holds ported/, or start one with `atenport new NAME`."
            )
        self.ops: dict[str, Op] = {}
        for manifest in manifests:
            for op in read_ops(manifest):
                if (first := self.ops.setdefault(op.name, op)) is not op:
                    raise UsageError(f"{manifest}: {op.name} is also in {first.family.folder}.")

    @property
    def is_installed(self) -> bool:
        return is_installed(self.root)

    def select(self, names: Iterable[str] | None) -> list[Op]:
        """The ops with these names, or all of them for None."""
        return [self.op(name) for name in dict.fromkeys(self.ops if names is None else names)]

    def op(self, name: str) -> Op:
        if name not in self.ops:
            guess = "".join(
                f" Did you mean {n}?" for n in difflib.get_close_matches(name, self.ops, 1)
            )
            raise UsageError(
                f"Unknown op {name!r}.{guess} The ops are: {', '.join(self.ops)}.\n"
                "For any other op, check your kernel with `atenport parity --reference`, "
                "or start a port with `atenport new`."
            )
        return self.ops[name]
