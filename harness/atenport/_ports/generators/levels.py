"""The cases of each level. The same seed gives the same cases on any machine."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import get_args

from atenport._base.dtypes import DTYPES
from atenport._base.names import Device
from atenport._engine.cases import layouts
from atenport._engine.cases.model import Case, Fill, ValueFill
from atenport._ports.generators.factory import Factory
from atenport._ports.generators.kinds import KINDS
from atenport._ports.generators.lists import in_lists, join
from atenport._ports.manifest.model import Op
from atenport._ports.schema import Schema

_SIZES = (0, 1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 64, 65, 100, 129, 257, 300, 1025)
_MAX_RANDOM_NUMEL = 100_000
# These kinds repeat themselves for each overload. An op on lists has many, so it gets a share.
_SAMPLED_KINDS = ("input-layout", "output-layout", "alignment", "broadcasting", "aliasing")


def default_cases(op: Op, device: Device, dtypes: Sequence[str], seed: int) -> Iterator[Case]:
    for kind, generate in KINDS.items():
        make = Factory(op, device, dtypes, kind, str(seed))
        cases = generate(make)
        if kind in _SAMPLED_KINDS and any(schema.lists for schema in make.schemas):
            cases = _sampled(make, cases, len(make.schemas) // 2)
        yield from in_lists(make, cases)


def _sampled(make: Factory, cases: Iterator[Case], one_in: int) -> Iterator[Case]:
    return (case for case in cases if not make.below(one_in))


def random_cases(op: Op, device: Device, dtypes: Sequence[str], seed: int) -> Iterator[Case]:
    """An endless stream that mixes what the default level varies one at a time."""
    make = Factory(op, device, dtypes, "random", str(seed))
    while True:
        schema = make.pick(make.schemas)
        count = make.pick((1, 2, 3, 6)) if schema.lists else 1
        if cases := [case for _ in range(count) for case in _random_case(make, schema)]:
            yield join(make, cases) if schema.lists else cases[0]


def _random_case(make: Factory, schema: Schema) -> list[Case]:
    shape = tuple(make.pick(_SIZES) for _ in range(make.pick((1, 2, 2, 2, 3, 3, 4, 5))))
    # A dim of size 0 can become 1 in an operand that broadcasts, so it counts as 1.
    fits = math.prod(max(size, 1) for size in shape) <= _MAX_RANDOM_NUMEL
    call = make.call(shape) if fits else None
    if call is None:
        return []
    for name in schema.inputs[1:]:
        if not make.below(4):
            call[name] = tuple(size if make.below(2) else 1 for size in call[name])
    mixed = {name: make.pick(make.dtypes) for name in schema.tensors if not make.below(12)}
    # Values at the ends of one dtype's range would overflow in the cast to another.
    fill: Fill = "ordinary" if mixed or make.below(2) else make.pick(get_args(ValueFill))
    chosen = {name: _random_layout(make, name == schema.written) for name in schema.tensors}
    return make.make(schema, call, make.pick(make.dtypes), dtypes=mixed, layouts=chosen, fill=fill)


def _random_layout(make: Factory, written: bool) -> layouts.Layout:
    if not written and not make.below(6):
        return layouts.expanded(make.below(5))
    layout = layouts.permuted(make.below(120) if make.below(2) else 0)
    if not make.below(3):
        layout = layouts.sliced(make.below(5), make.pick((1, 1, 2, 3)), make.below(3), layout)
    return layouts.shifted(make.below(17), layout) if make.below(2) else layout


def huge_cases(op: Op, device: Device, dtypes: Sequence[str], seed: int) -> Iterator[Case]:
    make = Factory(op, device, dtypes, "huge", str(seed))
    return in_lists(make, _huge(make))


def _huge(make: Factory) -> Iterator[Case]:
    narrowest = min(make.dtypes, key=lambda dtype: (dtype == "bool", DTYPES[dtype].size))
    for count, schema in itertools.product((2**31, 2**32), make.schemas):
        side = math.isqrt(count) + 1
        yield from make.make(schema, make.call((count + 5,), (side, side)), narrowest)
        if schema.form == "functional":
            turned = {schema.inputs[-1]: layouts.transposed}
            yield from make.make(schema, make.call((side, side)), narrowest, layouts=turned)
