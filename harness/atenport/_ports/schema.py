"""The schemas of a manifest.

torch's parsers cannot read them. The container runner checks a manifest with no torch installed,
and each refuses some of format 1: torchgen `f_(Tensor(a!) x)`, and torch._C a default of `true`.
"""

import re
from dataclasses import dataclass
from functools import cached_property

from atenport._base.names import Form

TYPES = (
    *("Tensor", "Scalar", "int", "SymInt", "float", "SymFloat", "bool", "SymBool", "str"),
    *("ScalarType", "Layout", "MemoryFormat", "Device", "DeviceIndex", "Generator", "Storage"),
    *("Stream", "QScheme", "Dimname"),
)

_TEXT = r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
_ALIAS = r"\([^()]*\)"
_SCHEMA = re.compile(
    rf"""(?:\w+::)?(\w+)(?:\.(\w+))? ?\(((?:{_TEXT}|{_ALIAS}|[^()"'])*)\) ?-> ?(.+)"""
)
_ITEM = re.compile(rf"""(?:{_TEXT}|{_ALIAS}|\[[^][]*]|[^,])+""")
_TYPED = re.compile(rf"(\w+)({_ALIAS})?(\??(?:\[\d*]\??)?)(?: (\w+)(?: ?= ?(.+))?)?")


@dataclass(frozen=True)
class Parameter:
    """Or a result, whose name may be empty."""

    name: str
    declared: str  # Its whole type, such as `SymInt[2]?`, but for its alias.
    alias: str = ""  # Such as `a`, or `a!` if it is written.
    keyword_only: bool = False
    default: str | None = None

    @cached_property
    def type(self) -> str:
        """Of a list, that of its elements."""
        return re.split(r"\W", self.declared)[0].replace("SymInt", "int")

    @property
    def written(self) -> bool:
        return "!" in self.alias

    @property
    def optional(self) -> bool:
        return self.declared.endswith("?")

    @property
    def is_list(self) -> bool:
        return "[" in self.declared


@dataclass(frozen=True)
class Schema:
    text: str
    function: str
    overload: str
    parameters: tuple[Parameter, ...]
    results: tuple[Parameter, ...]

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
    def outs(self) -> tuple[Parameter, ...]:
        """The parameters that only take results."""
        return tuple(
            p for p in self.parameters if p.written and (p.keyword_only or p.name == "out")
        )

    @cached_property
    def form(self) -> Form:
        if self.written is None:
            return "functional"
        return "out" if self.outs else "in-place"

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
    pieces = _items(match[3])
    positional = pieces.index("*") if "*" in pieces else len(pieces)
    parameters = tuple(
        _typed(piece, "parameter", keyword_only=place > positional)
        for place, piece in enumerate(pieces)
        if place != positional
    )
    if len({parameter.name for parameter in parameters}) < len(parameters):
        raise ValueError(f"a parameter is repeated in {text!r}")
    returned = match[4][1:-1] if match[4][0] + match[4][-1] == "()" else match[4]
    results = tuple(_typed(piece, "result") for piece in _items(returned))
    return Schema(text[match.start(1) :], match[1], match[2] or "", parameters, results)


def _items(listed: str) -> list[str]:
    return [item.strip() for item in _ITEM.findall(listed.strip())]


def _typed(piece: str, role: str, keyword_only: bool = False) -> Parameter:
    found = _TYPED.fullmatch(piece)
    if not found or (role == "parameter" and not found[4]):
        raise ValueError(f"cannot take the {role} {piece!r}: one looks like 'Tensor? weight'")
    base, alias, suffixes, name, default = found.groups()
    if base not in TYPES:
        raise ValueError(f"cannot take the {role} {piece!r}: the types are {', '.join(TYPES)}")
    return Parameter(name or "", base + suffixes, (alias or "()")[1:-1], keyword_only, default)
