"""In a worker of its own: finds each overload's reference and examples."""

from pathlib import Path

import msgspec

from atenport._base.errors import UsageError
from atenport._engine.workers import callables
from atenport._engine.workers.protocol import Ready, Setup
from atenport._kernels.call import ExampleCall
from atenport._kernels.scout import Scouted, examples_at
from atenport._kernels.storing import store, store_all
from atenport._ports.lookup import builtin_of
from atenport._ports.manifest.model import REFERENCE_FILE, Op
from atenport._ports.manifest.reader import read_ops
from atenport._ports.referenced.fitting import fitted
from atenport._ports.referenced.messages import Basis, Inquiry
from atenport._ports.referenced.samples import samples_of
from atenport._ports.schema import Schema

_STANDS_IN = "IS_BUILTIN"  # Set in a reference.py whose functions only choose among ATen's ops.


def load(setup: Setup) -> Scouted:
    inquiry = msgspec.convert(setup.sources, Inquiry)
    family = read_ops(Path(inquiry.manifest))
    [op] = (op for op in family if op.name == inquiry.op)
    given = _given_examples(op, family)
    bases = {name: _basis(op, op.schemas[name], given, inquiry) for name in inquiry.leads}
    return Scouted(Ready(facts=bases))


def _own(op: Op, name: str) -> str | None:
    """The address of what the family's reference.py defines by this name."""
    path = op.family.folder / REFERENCE_FILE
    is_defined = path.exists() and name in vars(callables.module_at(str(path)))
    return f"{path}:{name}" if is_defined else None


def _given_examples(op: Op, family: list[Op]) -> list[ExampleCall]:
    """`examples` may serve a whole family, and `OP_examples` serves one op."""
    own, shared = _own(op, f"{op.name}_examples"), _own(op, "examples")
    if not (address := own or shared):
        return []
    examples = examples_at(address)
    schemas = [schema for each in ([op] if own else family) for schema in each.schemas.values()]
    for number, call in enumerate(examples, 1):
        if not any(fitted(schema, call) for schema in schemas):
            listed = "".join(f"\n  {schema.text}" for schema in schemas)
            raise UsageError(f"{address}: example {number} fits none of these schemas:{listed}")
    return examples


def _basis(op: Op, schema: Schema, given: list[ExampleCall], inquiry: Inquiry) -> Basis:
    own, builtin = _own(op, schema.function), builtin_of(schema)
    if not (own or builtin):
        raise UsageError(
            f"ATen has no {schema.name}, so say what it should do: define a function "
            f"{schema.function} in {op.family.folder / REFERENCE_FILE}, or write a spec.py."
        )
    address = own or f"torch:ops.{builtin}"
    reference = callables.find(address)[0]
    if calls := [call for each in given if (call := fitted(schema, each))]:
        names = store_all(calls, reference, reference)
    elif builtin:
        samples = samples_of(builtin, schema, inquiry.device, inquiry.dtypes)
        names = [store(call, builtin, builtin, is_sample=True) for call in samples]
    else:
        names = []
    return Basis(address, not own or bool(_own(op, _STANDS_IN)), tuple(dict.fromkeys(names)))
