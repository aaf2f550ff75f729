"""What ATen declares of an op, from the table that ships with torch. This imports no torch."""

import re
from dataclasses import dataclass, replace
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

    def schema(self) -> Schema:
        """Raises ValueError, with the reason, if no manifest can hold this overload."""
        from torchgen.model import FunctionSchema

        declared = FunctionSchema.parse(self.text)
        results = tuple(replace(result, name=None) for result in declared.returns)
        if len(results) > 1 or not all(result.type.is_tensor_like() for result in results):
            raise ValueError(f"it returns {', '.join(map(str, results))}, and not one Tensor")
        return parse_schema(str(replace(declared, returns=results)))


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
