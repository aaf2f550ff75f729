"""What ATen declares of an op, from the table that ships with torch. This imports no torch."""

import re
from dataclasses import dataclass
from importlib.resources import files

from atenport._base.errors import SetupError
from atenport._ports.schema import Schema, parse_schema

_TABLE = "packaged/ATen/native/native_functions.yaml"
_DECLARATION = re.compile(r"^- func: ((\w+).*)\n((?:[ \t].*\n)*)", re.M)


@dataclass(frozen=True)
class Declaration:
    function: str
    text: str
    is_pointwise: bool

    @property
    def name(self) -> str:
        return self.text.partition("(")[0]

    def schema(self) -> Schema:
        """Raises ValueError, with the reason, if this overload is not for plain tensors."""
        schema = parse_schema(self.text)
        if schema.of_type("Dimname"):
            raise ValueError("it is for named tensors")
        return schema


def declarations() -> list[Declaration]:
    try:
        table = (files("torchgen") / _TABLE).read_text("utf-8")
    except (ImportError, OSError):
        raise SetupError(
            "Cannot find ATen's table of ops. Run: pip install 'torch>=2.11'"
        ) from None
    # As YAML it would take seconds to read.
    return [
        Declaration(function, schema, bool(re.search(r"tags:.*\bpointwise\b", details)))
        for schema, function, details in _DECLARATION.findall(table)
    ]
