"""A contract in the engine's terms."""

from atenport._engine.cases.contents import Contents
from atenport._engine.cases.model import Case, parameter_of
from atenport._engine.rules import Rules
from atenport._ports.manifest.model import Op
from atenport._ports.oracle.contract import Contract, parts_of
from atenport._ports.oracle.inputs import contents_of


def rules_of(op: Op, case: Case, contract: Contract) -> Rules:
    schema, refusal = op.schemas[case.overload], contract.refusal
    written = frozenset(name for name in case.tensors if parameter_of(name) == schema.written)

    def contents(storage: int) -> Contents:
        return contents_of(op, case, storage).as_stored(case.storages[storage].dtype)

    working_bytes = 0
    if case.is_vast and schema.form == "functional":
        parts = parts_of(op, case, contract)
        working_bytes = sum(each.result.nbytes for _, each in parts if each.result)
    elif case.is_chunked and schema.form == "in-place":  # Its inputs are made a second time.
        working_bytes = case.stored_bytes
    return Rules(
        contents,
        written,
        blank=written if schema.form == "out" else frozenset(),
        growable=written if contract.resizes else frozenset(),
        must_refuse=str(refusal or ""),
        may_refuse=contract.may_refuse,
        may_assert=bool(refusal and refusal.on_gpu == "asserts"),
        working_bytes=working_bytes,
    )
