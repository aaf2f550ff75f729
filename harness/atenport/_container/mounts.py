"""What a container sees of this machine: sources, read-only and at the paths they have here.

So paths in compiler errors, findings and result files mean the same on both sides.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from atenport._base.errors import UsageError
from atenport._base.files import BUNDLED, PACKAGE
from atenport._container.layout import ENVIRONMENT, HOME
from atenport._ports.manifest.workspace import Workspace

SCRATCH = Path("/run/atenport")
# An installed package is mounted apart, since its neighbours are this machine's torch and NumPy.
_INSTALLED_IN = Path("/opt/atenport-package")
_SYSTEM = "/dev /etc /proc /sys /usr/bin /usr/include /usr/lib /usr/local/bin /usr/local/cuda"
_NEEDED = (*map(Path, _SYSTEM.split()), ENVIRONMENT, HOME, SCRATCH, _INSTALLED_IN)


@dataclass(frozen=True)
class Mounts:
    mounts: dict[Path, Path]  # From the path inside to the path here.
    python_path: Path
    working_folder: Path


def sources_for(
    workspace: str | None, candidate: str | None, with_current: bool, trees: Sequence[Path] = ()
) -> Mounts:
    """`with_current` adds the current folder, as a candidate that is a module does."""
    is_installed = BUNDLED.is_relative_to(PACKAGE)
    paths = [] if is_installed else [PACKAGE, *_with_link_targets(BUNDLED)]
    if workspace:
        root = Workspace(workspace).root
        if _hides_the_image(root):
            raise UsageError(f"The workspace {root} would hide the container's own files. Move it.")
        paths += [root, *_with_link_targets(root)]
    for tree in trees:
        if _hides_the_image(tree):
            raise UsageError(f"{tree} would hide the container's own files. Move it.")
        paths.append(tree)
    source = (candidate or "").rpartition(":")[0]
    if source.endswith(".py"):  # With its folder, for the modules and sources beside it.
        for file in (Path(source), Path(source).resolve()):
            paths.append(file if _hides_the_image(file.parent) else file.parent)
    working_folder = SCRATCH
    is_module = bool(source) and not source.endswith(".py")
    if (with_current or is_module) and not _hides_the_image(Path.cwd()):
        paths.append(working_folder := Path.cwd())

    mounts = {
        path: path
        for path in paths
        if not _hides_the_image(path) and not any(other in path.parents for other in paths)
    }
    if is_installed:
        return Mounts(mounts | {_INSTALLED_IN / "atenport": PACKAGE}, _INSTALLED_IN, working_folder)
    return Mounts(mounts, PACKAGE.parent, working_folder)


def _hides_the_image(path: Path) -> bool:
    return any(needed.is_relative_to(path) for needed in _NEEDED)


def _with_link_targets(workspace: Path) -> list[Path]:
    sides = [workspace / "legacy", workspace / "ported"]
    links = [path for side in sides for path in (side, *side.rglob("*")) if path.is_symlink()]
    return [path for path in (*sides, *(link.resolve() for link in links)) if path.exists()]
