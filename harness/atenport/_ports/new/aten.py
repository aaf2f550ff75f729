"""What ATen declares of an op, from the table that ships with torch. This imports no torch."""

import importlib.util
import re
from dataclasses import dataclass
from pathlib import Path

from atenport._base.errors import SetupError

_DECLARATION = re.compile(r"^- func: ((\w+).*)\n((?:[ \t].*\n)*)", re.M)


@dataclass(frozen=True)
class Declaration:
    function: str
    schema: str
    is_pointwise: bool


def declarations() -> list[Declaration]:
    package = importlib.util.find_spec("torchgen")
    folder = Path(package.origin).parent if package and package.origin else None
    table = folder and folder / "packaged/ATen/native/native_functions.yaml"
    if not table or not table.is_file():
        raise SetupError("Cannot find ATen's table of ops. Run: pip install 'torch>=2.11'")
    # As YAML it would take seconds to read.
    return [
        Declaration(function, schema, bool(re.search(r"tags:.*\bpointwise\b", details)))
        for schema, function, details in _DECLARATION.findall(table.read_text("utf-8"))
    ]
