"""What a call may write, in each of its forms. This needs no torch."""

from functools import partial

from msgspec.structs import replace

from atenport._base.dtypes import ITEM_SIZES
from atenport._engine.cases.edits import with_views
from atenport._engine.cases.model import Case
from atenport._engine.rules import Rules
from atenport._kernels import values
from atenport._kernels.examples import outs_of


def rules_of(case: Case, written: frozenset[str], resized: frozenset[str] = frozenset()) -> Rules:
    """`written` names the arguments that the reference changes."""
    outs = frozenset(outs_of(case.tensors))
    first = list(case.tensors)[: case.overload == "in-place"]
    contents, stacked = partial(values.contents_of, case), _stacked_bytes(case)
    working = sum(stacked) + 2 * max(stacked, default=0)  # With a result and a temporary.
    return Rules(contents, written.union(first, outs), outs, resized, working_bytes=working)


def _stacked_bytes(case: Case) -> list[int]:
    return [
        count * case.tensors[name].numel * ITEM_SIZES[case.storage(name).dtype]
        for name, count in case.copies.items()
    ]


def without_outs(case: Case) -> Case:
    """The same call in its functional form."""
    outs = outs_of(case.tensors)
    views = {name: view for name, view in case.tensors.items() if name not in outs}
    return replace(with_views(case, views), overload="functional")
