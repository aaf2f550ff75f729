"""How a call of one form reaches an implementation's overload. This needs no torch."""

from atenport._engine.cases.model import Case
from atenport._ports.libraries import namespace_of
from atenport._ports.overloads import Variants
from atenport._ports.schema import Schema


def schema_for(variants: Variants, case: Case) -> Schema:
    """To the engine the lead is the functional form, even if it writes."""
    return next((s for form, s in variants.others.items() if form == case.overload), variants.lead)


def expression_for(implementation: str, variants: Variants, case: Case) -> str:
    """Python for a function that takes the case's arguments, with all results in `out`."""
    schema = schema_for(variants, case)
    return expression_of(
        f"torch.ops.{namespace_of(implementation)}.{schema.attribute}", schema, case
    )


def expression_of(overload: str, schema: Schema, case: Case) -> str:
    names = [each.name for each in schema.outs]
    if case.overload != "out" or names == ["out"]:
        return overload
    outs = f"{{{names[0]!r}: out}}" if len(names) == 1 else f"dict(zip({names}, out))"
    return f"lambda *args, out, **kwargs: {overload}(*args, **kwargs, **{outs})"
