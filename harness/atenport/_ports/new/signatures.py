"""Sorts an op's overloads into signatures, each of which becomes one TH function and one port."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from atenport._ports.new import spelling
from atenport._ports.overloads import Variants, variants_of
from atenport._ports.schema import Parameter, Schema

# A composite has no kernel: it gives a view, or has no tensor that could pick a device.
Build = Literal["pointwise", "general", "composite"]

_NUMBERS = ("Scalar", "int", "float", "bool")
# C++'s keywords that could pass for a parameter, and the names that the templates use themselves.
_TAKEN = """
    and auto bool break case char class const continue default delete do double else enum explicit
    export false float for friend if inline int long namespace new not operator or private public
    register return short signed static struct switch template this throw true try union unsigned
    using virtual void volatile while xor
    accreal call factors guard loop math_t pointwise real scalar_t splat state
"""


@dataclass(frozen=True)
class CodeVariable:
    """A parameter or a result, in the generated code."""

    parameter: Parameter
    name: str

    @property
    def is_tensor(self) -> bool:
        return self.parameter.declared == "Tensor"

    @property
    def in_aten(self) -> str:
        return f"{spelling.as_argument(self.parameter)} {self.name}"

    @property
    def value_type(self) -> str:
        return spelling.as_value(self.parameter.declared)

    @property
    def as_factor(self) -> str:
        return f"{self.name}.value_or(0)" if self.parameter.optional else self.name

    @property
    def is_index(self) -> bool:
        return spelling.is_index(self.parameter)


@dataclass(frozen=True)
class Signature:
    name: str
    variants: Variants
    is_pointwise: bool

    @property
    def lead(self) -> Schema:
        return self.variants.lead

    @property
    def kind(self) -> Build:
        if self.is_pointwise:
            return "pointwise"
        is_view = any(each.alias and not each.written for each in self.lead.results)
        return "composite" if is_view or not self.first_tensor else "general"

    @cached_property
    def arguments(self) -> list[CodeVariable]:
        taken = set(_TAKEN.split())
        names = (f"{p.name}_" if p.name in taken else p.name for p in self.lead.parameters)
        return list(map(CodeVariable, self.lead.parameters, names))

    @cached_property
    def results(self) -> list[CodeVariable]:
        """One that stands for a written argument is that argument's variable."""
        written = {each.parameter.alias: each for each in self.arguments if each.parameter.written}
        taken = {*_TAKEN.split(), *(each.name for each in self.arguments)}
        results = []
        for number, result in enumerate(self.lead.results):
            name = result.name or "result" + str(number) * (len(self.lead.results) > 1)
            while not taken.isdisjoint({name, f"{name}_out"}):
                name += "_"
            taken |= {name, f"{name}_out"}
            results.append(written.get(result.alias) or CodeVariable(result, name))
        return results

    @property
    def made(self) -> list[CodeVariable]:
        """The results that are not arguments."""
        return [each for each in self.results if each not in self.arguments]

    @property
    def allocated(self) -> list[CodeVariable]:
        """Those that the front end makes, or takes from an out or in-place form."""
        return [each for each in self.made if each.is_tensor and self.kind != "composite"]

    @property
    def tensors(self) -> list[CodeVariable]:
        return [each for each in self.arguments if each.is_tensor]

    @property
    def numbers(self) -> list[CodeVariable]:
        return [each for each in self.arguments if each.parameter.type != "Tensor"]

    @cached_property
    def first_tensor(self) -> str:
        """An expression for the one that gives the device and the dtype, if there is one."""
        lists = [each for each in self.arguments if each.parameter.declared == "Tensor[]"]
        values = [each for each in self.tensors if not each.is_index] or self.tensors
        return next(iter([*(x.name for x in values), *(f"{x.name}.at(0)" for x in lists)]), "")

    @property
    def returns(self) -> str:
        types = [each.value_type for each in self.results]
        return f"std::tuple<{', '.join(types)}>" if types[1:] else "".join(types) or "void"

    @property
    def kernel_parameters(self) -> str:
        made = (
            f"const at::Tensor& {x.name}" if x.is_tensor else f"{x.value_type}& {x.name}"
            for x in self.made
        )
        return ", ".join([*made, *(each.in_aten for each in self.arguments)])

    @property
    def has_usual_forms(self) -> bool:
        """Whether `Forms<>` makes them."""
        return len(self.results) == len(self.allocated) == 1 and self.arguments[0].is_tensor

    @property
    def is_for_th(self) -> bool:
        gives = all(each.parameter.declared in ("Tensor", *_NUMBERS) for each in self.results)
        return gives and self.kind != "composite"

    def th_parameters(self, library: str) -> Iterator[tuple[str, str]]:
        """Each as the TH function declares it, and as its binding names it."""
        for number, each in enumerate(self.results):
            if each in self.made:
                kind = spelling.in_th(each.parameter, library)
                yield f"{kind}{'*' * (not each.is_tensor)} {each.name}", f"th::result({number})"
        for each in self.arguments:
            parameter, quoted = each.parameter, f'"{each.parameter.name}"'
            if kind := spelling.in_th(parameter, library):
                stands_in = parameter.optional and not kind.endswith("*")
                yield f"{kind} {each.name}", f"{{{quoted}, 0}}" if stands_in else quoted
                if parameter.is_list:
                    yield f"int {parameter.name}_length", f"th::length({quoted})"


def is_simple(schema: Schema) -> bool:
    """Whether it has only tensors and numbers, a tensor first, and one result."""
    parameters = schema.parameters
    has_plain_types = all(
        each.declared == "Tensor" or (each.type in _NUMBERS and not each.is_list)
        for each in parameters
    )
    written = [each for each in parameters if each.written]
    is_out = schema.outs == parameters[-1:] and all(each.keyword_only for each in schema.outs)
    return (
        has_plain_types
        and [each.declared for each in (*parameters[:1], *schema.results)] == ["Tensor"] * 2
        and (written == list(schema.outs) if is_out else written in ([], [parameters[0]]))
        and parameters[0] not in schema.outs
        and all(each.written or not each.alias for each in parameters)
    )


def signatures_of(stem: str, schemas: list[Schema], is_pointwise: bool) -> list[Signature]:
    groups = [each for variants in variants_of(schemas) for each in _sharing_code(variants)]
    return [
        # Overloads' own names repeat between an op's forms, so they could not tell these apart.
        Signature(
            stem + str(number) * (len(groups) > 1),
            each,
            is_pointwise and is_simple(each.lead) and each.lead.form == "functional",
        )
        for number, each in enumerate(groups, 1)
    ]


def _sharing_code(variants: Variants) -> list[Variants]:
    """Forms share one function if its front end can put each result where they want it."""
    together = Signature("", variants, False)
    if len(together.allocated) == len(together.results):
        return [variants]
    return [Variants(schema, {}) for schema in variants.schemas]
