"""The schemas of a manifest.

torch's parsers cannot read them. The container runner checks a manifest with no torch installed,
and each refuses some of format 1: torchgen `f_(Tensor(a!) x)`, and torch._C a default of `true`.
"""

import re
from dataclasses import dataclass
from functools import cached_property

from atenport._base.names import Form
from atenport._base.numbers import parse_number

_SCHEMA = re.compile(
    r"(?:\w+::)?(\w+)(?:\.(\w+))?\((.*)\)\s*->\s*(Tensor(?:\(\w!\))?|Tensor\[\]|\(\))"
)
_PARAMETER = re.compile(
    r"(Tensor|ScalarType|Scalar|SymInt|int|float|bool)(\(\w!\))?(\[\]|\?)?\s+(\w+)(?:=(\S+))?"
)
_SUFFIXES = {"Tensor": ("[]",), "Scalar": ("[]", "?")}
_OF_A_SPECS_CALL = ("info", "raw", "written_dtype")


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    written: bool
    optional: bool
    keyword_only: bool
    default: str | None
    is_list: bool = False  # Then `type` is that of its elements.


@dataclass(frozen=True)
class Schema:
    text: str
    function: str
    overload: str
    parameters: tuple[Parameter, ...]

    @property
    def name(self) -> str:
        return f"{self.function}.{self.overload}" if self.overload else self.function

    @property
    def attribute(self) -> str:
        """The overload's path in a namespace of torch.ops."""
        return f"{self.function}.{self.overload or 'default'}"

    @cached_property
    def written(self) -> str | None:
        return next((parameter.name for parameter in self.parameters if parameter.written), None)

    @cached_property
    def form(self) -> Form:
        if self.written is None:
            return "functional"
        return "out" if self.written == "out" else "in-place"

    @cached_property
    def tensors(self) -> tuple[str, ...]:
        return self.of_type("Tensor")

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return tuple(name for name in self.tensors if name != "out")

    @cached_property
    def lists(self) -> tuple[str, ...]:
        return tuple(parameter.name for parameter in self.parameters if parameter.is_list)

    @cached_property
    def shared(self) -> tuple[str, ...]:
        """The single tensors of a call on lists."""
        return tuple(name for name in self.tensors if self.lists and name not in self.lists)

    @cached_property
    def signature(self) -> tuple[tuple[str, str, bool], ...]:
        """What the three forms of one overload have in common."""
        return tuple((p.name, p.type, p.is_list) for p in self.parameters if p.name != "out")

    def of_type(self, *types: str) -> tuple[str, ...]:
        return tuple(parameter.name for parameter in self.parameters if parameter.type in types)


def parse_schema(text: str) -> Schema:
    text = " ".join(text.split())
    match = _SCHEMA.fullmatch(text)
    if not match:
        raise ValueError(f"a schema looks like 'name(Tensor self) -> Tensor', not {text!r}")
    parameters = []
    keyword_only = False
    for piece in map(str.strip, match[3].split(",")):
        if piece == "*":
            keyword_only = True
            continue
        found = _PARAMETER.fullmatch(piece)
        if not found or (found[3] or "") not in ("", *_SUFFIXES.get(found[1], ("?",))):
            raise ValueError(
                f"cannot take the parameter {piece!r}: the types are Tensor, Tensor[], Scalar[], "
                "and Scalar, int, SymInt, float, bool and ScalarType with or without '?'"
            )
        type_name, written, suffix, name, default = found.groups()
        if name in _OF_A_SPECS_CALL:
            raise ValueError(f"a parameter cannot be named {name}, since a spec's call has its own")
        if default is not None:
            parse_number(default)
        type_name = "int" if type_name == "SymInt" else type_name
        parameters.append(
            Parameter(
                name, type_name, bool(written), suffix == "?", keyword_only, default, suffix == "[]"
            )
        )
    if len({parameter.name for parameter in parameters}) < len(parameters):
        raise ValueError(f"a parameter is repeated in {text!r}")
    if sum(parameter.written for parameter in parameters) > 1:
        raise ValueError(f"only one tensor may be written, in {text!r}")
    schema = Schema(text[match.start(1) :], match[1], match[2] or "", tuple(parameters))
    if not schema.inputs:
        raise ValueError(f"an op needs a tensor input, and {text!r} has none")
    if schema.lists or not match[4].startswith("Tensor") or match[4] == "Tensor[]":
        returns = {"functional": "Tensor[]", "in-place": "()"}.get(schema.form)
        leads = schema.lists[:1] == schema.tensors[:1] and schema.written in (
            None,
            *schema.lists[:1],
        )
        if not leads or match[4] != returns:
            raise ValueError(
                "an op on lists starts with a Tensor[], and returns Tensor[], or () if it works in "
                f"place; {text!r} does not"
            )
    return schema
