"""Sorts an op's overloads into signatures, each of which becomes one TH function and one port."""

import re
from dataclasses import dataclass, field

from atenport._ports.schema import Parameter, Schema

_TH_TYPES = {"Scalar": "real", "int": "int64_t", "float": "double", "bool": "int"}
_ATEN_TYPES = {
    "Tensor": "at::Tensor",
    "Scalar": "at::Scalar",
    "SymInt": "c10::SymInt",
    "int": "int64_t",
    "float": "double",
    "bool": "bool",
}
# C++'s keywords that could pass for a parameter, and the names that the templates use themselves.
_TAKEN = """
    and auto bool break case char class const continue default delete do double else enum explicit
    export false float for friend if inline int long namespace new not operator or private public
    register return short signed static struct switch template this throw true try union unsigned
    using virtual void volatile while xor
    accreal call factors guard loop math_t pointwise real result scalar_t splat state
"""


@dataclass(frozen=True)
class Argument:
    parameter: Parameter
    is_symbolic: bool

    @property
    def variable(self) -> str:
        name = self.parameter.name
        return f"{name}_" if name in _TAKEN.split() else name

    @property
    def is_tensor(self) -> bool:
        return self.parameter.type == "Tensor"

    def in_th(self, library: str) -> str:
        kind = f"{library}Tensor*" if self.is_tensor else _TH_TYPES[self.parameter.type]
        return f"{kind} {self.variable}"

    @property
    def in_aten(self) -> str:
        kind = _ATEN_TYPES["SymInt" if self.is_symbolic else self.parameter.type]
        kind = f"std::optional<{kind}>" if self.parameter.optional else kind
        by_reference = self.parameter.type in ("Tensor", "Scalar")
        return f"const {kind}& {self.variable}" if by_reference else f"{kind} {self.variable}"

    @property
    def in_binding(self) -> str:
        name = f'"{self.parameter.name}"'
        return f"{{{name}, 0}}" if self.parameter.optional else name

    @property
    def as_factor(self) -> str:
        return f"{self.variable}.value_or(0)" if self.parameter.optional else self.variable


@dataclass
class Signature:
    arguments: list[Argument]
    name: str = ""
    overloads: list[Schema] = field(default_factory=list)

    @property
    def tensors(self) -> list[Argument]:
        return [argument for argument in self.arguments if argument.is_tensor]

    @property
    def numbers(self) -> list[Argument]:
        return [argument for argument in self.arguments if not argument.is_tensor]


def require_served(schema: Schema) -> None:
    """Raises ValueError, with the reason, if no skeleton can be written for the schema."""
    for parameter in schema.parameters:
        kind = parameter.type + "[]" * parameter.is_list + "?" * parameter.optional
        if kind == "Tensor?" or kind.removesuffix("?") not in _ATEN_TYPES:
            raise ValueError(f"the skeleton cannot pass {parameter.name}, which is a {kind}")
    first, last = schema.parameters[0], schema.parameters[-1]
    if first.type != "Tensor" or first.name == "out":
        raise ValueError("the skeleton needs an input tensor as its first parameter")
    if schema.form == "in-place" and not first.written:
        raise ValueError("the skeleton writes only to its first parameter, or to one named out")
    if "out" in schema.tensors and not (last.name == "out" and last.written and last.keyword_only):
        raise ValueError("the skeleton needs out to come last, as `*, Tensor(a!) out`")


def signatures_of(op: str, schemas: list[Schema]) -> list[Signature]:
    found: dict[tuple[str, ...], Signature] = {}
    for schema in schemas:
        arguments = [
            Argument(each, bool(re.search(rf"SymInt\?? {each.name}\b", schema.text)))
            for each in schema.parameters
            if each.name != "out" or not each.written
        ]
        key = tuple(argument.in_aten for argument in arguments)
        found.setdefault(key, Signature(arguments)).overloads.append(schema)
    for index, signature in enumerate(found.values()):
        # Overloads' own names repeat between an op's forms, so they could not tell these apart.
        signature.name = f"{op}{index + 1}" if len(found) > 1 else op
    return list(found.values())
