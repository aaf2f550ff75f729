"""Sorts an op's overloads into the forms of one call: functional, in-place and out."""

from collections.abc import Iterable
from dataclasses import dataclass

from atenport._base.names import Form
from atenport._ports.schema import Parameter, Schema


@dataclass(frozen=True)
class Variants:
    """`lead` is the functional form, or else an overload that stands alone."""

    lead: Schema
    others: dict[Form, Schema]

    @property
    def schemas(self) -> list[Schema]:
        return [self.lead, *self.others.values()]


def variants_of(schemas: Iterable[Schema]) -> list[Variants]:
    found: list[Variants] = []
    for schema in sorted(schemas, key=lambda each: each.form != "functional"):
        if home := next((each for each in found if _belongs(schema, each)), None):
            home.others[schema.form] = schema
        else:
            found.append(Variants(schema, {}))
    return found


def _belongs(schema: Schema, variants: Variants) -> bool:
    lead = variants.lead
    if schema.form in ("functional", *variants.others) or lead.form != "functional":
        return False
    if schema.outs:
        written = list(schema.outs)
        if not all(each.keyword_only for each in written):
            return False
    else:
        written = [each for each in schema.parameters if each.written]
        if written != [schema.parameters[0]] or schema.function != f"{lead.function}_":
            return False
    inputs = [each for each in schema.parameters if each not in schema.outs]
    takes_the_results = _types(written) == _types(lead.results)
    return (
        takes_the_results
        and _types(inputs) == _types(lead.parameters)
        and [each.name for each in inputs[1:]] == [each.name for each in lead.parameters[1:]]
    )


def _types(parameters: Iterable[Parameter]) -> list[str]:
    return [each.declared for each in parameters]
