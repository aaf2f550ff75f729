"""Makes a standalone step into a setuptools project, which needs torch and nothing of atenport."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

import jinja2

from atenport._base.errors import UsageError
from atenport._ports.manifest.model import Op

_SOURCE_FOLDER = Path("csrc")
_INCLUDED_FOLDER = re.compile(rb'(?<=#include ")[^"\n]*/')


def package_of(op: Op) -> str:
    return f"my_{op.name}"


def in_one_folder(files: Mapping[Path, bytes]) -> dict[Path, bytes]:
    if len({path.name for path in files}) < len(files):
        raise UsageError("Two files of this step have one name. Add --step N, to keep its folders.")
    return {
        _SOURCE_FOLDER / path.name: _INCLUDED_FOLDER.sub(b"", text) for path, text in files.items()
    }


def build_files(op: Op, paths: Collection[Path]) -> dict[Path, bytes]:
    """setup.py and the Python package, for these sources and headers."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    package = package_of(op)
    suffixes = {"sources": ".cpp", "cuda_sources": ".cu", "headers": ".h"}
    facts = {"op": op.name, "package": package, "schemas": list(op.schemas.values())} | {
        name: [str(path) for path in paths if path.suffix == suffix]
        for name, suffix in suffixes.items()
    }
    places = {
        Path("setup.py"): "setup.py.jinja",
        Path("python", package, "__init__.py"): "package.py.jinja",
    }
    return {
        path: templates.get_template(name).render(facts).encode() for path, name in places.items()
    }
