"""One generator for each kind of fault that real kernels have had.

They follow from the schemas and the spec alone. None has to know whether its calls are valid: the
spec decides that, and an invalid call checks the kernel's refusal.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import get_args

from msgspec.structs import replace

from atenport._base.dtypes import DTYPES, Kind
from atenport._base.numbers import DtypeName, Number
from atenport._engine.cases import layouts
from atenport._engine.cases.edits import with_storage, with_view
from atenport._engine.cases.model import Case, Fill, IndexFill, Shape
from atenport._engine.cases.variations import VARIATIONS, Roles, misfit_shapes
from atenport._ports.generators.factory import SMALL, Factory
from atenport._ports.generators.lists import lists
from atenport._ports.generators.sizes import decisive_elements, size_classes, tails
from atenport._ports.oracle.contract import contract_of
from atenport._ports.schema import Schema

Cases = Iterator[Case]

_TALL_AND_WIDE: tuple[Shape, ...] = ((3, 3), (7, 2), (2, 9), (2, 4, 5), (1, 5), (4, 1), (6,))
_TILED: tuple[Shape, ...] = ((70, 133), (128, 64), (2, 67, 80), (259, 35), (48, 272))
_WIDE_INTEGERS = (2**31 - 1, 2**31, -(2**31) - 1, 2**32, 2**32 + 1, -(2**32), 2**63 - 1, -(2**63))


def formula(make: Factory) -> Cases:
    for schema, dtype in itertools.product(make.schemas, make.dtypes):
        for shape in SMALL if dtype == make.primary else make.some(SMALL, 1):
            yield from make.make(schema, make.call(shape, *SMALL), dtype)
    for schema, shape in itertools.product(make.schemas, (*SMALL, (3, 3, 3), (5, 3), (3, 5))):
        for call in make.calls(shape):
            [case] = make.make(schema, call)
            yield case
            for parameter in schema.parameters:
                if parameter.type == "Scalar" and parameter.default is not None:
                    others = {k: v for k, v in case.numbers.items() if k != parameter.name}
                    yield replace(case, numbers=others)


def _layouts_of(make: Factory, schema: Schema, name: str) -> Cases:
    """The first overload to have an operand gives it every shape. The others give it a share."""
    is_first = schema is next(
        each
        for each in make.schemas
        if name in each.tensors and (each.written == name) == (schema.written == name)
    )
    for layout in (layouts.WRITABLE if name == schema.written else layouts.READABLE).values():
        larger = [(2, 3, 4, 5), make.pick(_TILED)]
        for shape in _TALL_AND_WIDE if is_first else make.some(_TALL_AND_WIDE[:4], 1):
            yield from make.make(schema, make.call(shape), layouts={name: layout})
        for shape in larger if is_first else make.some(larger, 1):
            dtype = make.pick(make.dtypes)
            yield from make.make(schema, make.call(shape), dtype, layouts={name: layout})
    for shape, orders in (((2, 3, 4), 6), (make.pick(((2, 2, 2, 2), (2, 3, 4, 5))), 24)):
        for order in range(1, orders) if is_first else make.some(range(1, orders), orders // 6):
            yield from make.make(schema, make.call(shape), layouts={name: layouts.permuted(order)})
    deep = (2, 3, 2, 3, 4), (2, 2, 3, 2, 2, 3), (2,) * 9 + (3,)
    for shape in deep if is_first else make.some(deep, 1):
        layout = layouts.permuted(make.below(720))
        yield from make.make(schema, make.call(shape), layouts={name: layout})


def input_layout(make: Factory) -> Cases:
    for schema, name in make.shaped_operands():
        if name != schema.written:
            yield from _layouts_of(make, schema, name)
    for schema in make.schemas:
        for layout in layouts.WRITABLE.values():
            everywhere = dict.fromkeys(schema.tensors, layout)
            shape = make.pick(((4, 5), (2, 3, 4, 5)))
            yield from make.make(schema, make.call(shape), layouts=everywhere)
    for dtype, shape in itertools.product(make.dtypes, _TILED[:2]):
        schema = make.pick(make.schemas)
        for each in dict.fromkeys((make.each_form()[0], schema)):
            turned = {name: layouts.transposed for name in each.inputs if make.below(3)}
            yield from make.make(each, make.call(shape), dtype, layouts=turned)


def broadcasting(make: Factory) -> Cases:
    for schema, shape in itertools.product(make.schemas, ((4, 5), (2, 3, 4), (9, 140))):
        call = make.call(shape)
        if call is None or len(schema.inputs) < 2:
            continue
        for name in (name for name in schema.inputs if name not in schema.shared):
            full = call[name]
            ones = [(*full[:d], 1, *full[d + 1 :]) for d in range(len(full))]
            for smaller in (*ones, full[1:], full[-1:], (1,) * len(full), ()):
                dtype = make.pick((make.primary, make.pick(make.dtypes)))
                yield from make.make(schema, call | {name: smaller}, dtype)
        first, *others = schema.inputs
        crossed = {first: (*call[first][:-1], 1)} | {name: (1, *call[name][1:]) for name in others}
        yield from make.make(schema, call | crossed)


def output_layout(make: Factory) -> Cases:
    for schema in make.writers:
        yield from _layouts_of(make, schema, schema.written or "")
        call = make.call(*SMALL)
        if schema.form == "out" and call is not None:
            for shape in ((0,), (2,), (11, 13)):
                yield from make.make(schema, call | {"out": shape})


def aliasing(make: Factory) -> Cases:
    for schema, shape in itertools.product(make.writers, ((4, 4), (3, 3), (40, 40), (70,))):
        written = schema.written or ""
        for layout in (layouts.expanded(), layouts.expanded(0), layouts.expanded(-1)):
            yield from make.make(schema, make.call(shape), layouts={written: layout})
        for name, layout in itertools.product(
            schema.inputs, (layouts.contiguous, layouts.transposed, layouts.sliced(0, step=2))
        ):
            # Only a tensor of a mask's own dtype can be that mask.
            dtype = make.auxiliary.get(name)
            if dtype and dtype not in make.dtypes:
                continue
            fitting = [call for call in make.calls(shape) if call[name] == shape]
            call = make.pick(fitting) if fitting else make.call(shape)
            for case in make.make(schema, call, dtype, layouts={name: layout}):
                view = case.tensors[name]
                if name == written or view.shape != case.tensors[written].shape or not view.shape:
                    continue
                yield with_view(case, written, view)
                yield with_view(case, written, view, offset=view.strides[-1])
                yield with_view(case, written, view, strides=layouts.contiguous(view.shape)[0])
    for schema in make.schemas:
        for case in make.make(schema, make.call(*SMALL)):
            for first, second in itertools.combinations(schema.inputs, 2):
                if not {first, second} & {*make.auxiliary, *schema.shared}:
                    yield with_view(case, second, case.tensors[first])


def wide_offsets(make: Factory) -> Cases:
    """Few elements, far apart. The memory between them is never touched."""
    narrowest = min(make.dtypes, key=lambda dtype: (dtype == "bool", DTYPES[dtype].size))
    usual = make.primary if DTYPES[make.primary].size <= 4 else narrowest
    for schema, name in make.shaped_operands():
        call = make.call((3, 4), (4,))
        for limit, dtype, dims in ((2**31, usual, (0, 1, 2)), (2**32, narrowest, (0, -1))):
            for dim in dims[: 1 if limit == 2**31 else 0] if name in make.spec.indices else dims:
                yield from make.make(
                    schema, call, dtype, layouts={name: layouts.reaching(limit, dim)}
                )


def extreme_scalars(make: Factory) -> Cases:
    for schema in make.schemas:
        for name, shape in itertools.product(schema.of_type("int"), ((3, 5), (5, 3), (2, 4, 4))):
            for value in (*range(-6, 7), *_WIDE_INTEGERS):
                yield from make.make(schema, make.call(shape), numbers={name: value})
        for name, dtype in itertools.product(schema.of_type("Scalar", "float"), make.dtypes):
            limits = DTYPES[dtype]
            values: list[Number] = [0, 1, -1]
            if limits.kind == Kind.INTEGER:
                values += [limits.low, limits.high, 2**31, 2**53 + 1, 0.5]
            elif limits.kind != Kind.BOOL:
                values += [1e-5, 7e4, 2**32, -(2**63)]
            for value in values:
                # Enough elements that 7e4, just beyond half, gives some results within it.
                yield from make.make(schema, make.call((9, 31)), dtype, numbers={name: value})


def empty(make: Factory) -> Cases:
    shapes: tuple[Shape, ...] = (
        (),
        (0,),
        (0, 3),
        (3, 0),
        (0, 0),
        (0, 3, 3),
        (2, 0, 3),
        (1,),
        (1, 1),
    )
    for schema, shape in itertools.product(make.schemas, shapes):
        for dtype in (make.primary, make.pick(make.dtypes)):
            yield from make.make(schema, make.call(shape), dtype)


def _filled(make: Factory, dtypes: list[str], fill: Fill) -> Cases:
    for schema, dtype in itertools.product(make.schemas, dtypes):
        # The short one lies wholly in a vector loop's tail.
        for shapes in (((23, 61),), ((7,), (2, 3))):
            yield from make.make(schema, make.call(*shapes), dtype, fill=fill)
        stepped = dict.fromkeys(schema.tensors, layouts.sliced(-1, step=2))
        for value in make.scalars(dtype)[: None if schema.of_type("Scalar") else 1]:
            call = make.call((19, 31))
            numbers = {name: value for name in schema.of_type("Scalar") if name not in (call or ())}
            yield from make.make(schema, call, dtype, layouts=stepped, numbers=numbers, fill=fill)


def precision(make: Factory) -> Cases:
    yield from _filled(make, make.of_kind(Kind.INTEGER, Kind.FLOAT), "extreme")
    yield from _filled(make, make.of_kind(Kind.FLOAT), "tiny")
    yield from _filled(make, make.of_kind(Kind.FLOAT, Kind.COMPLEX), "close")


def specials(make: Factory) -> Cases:
    yield from _filled(make, make.of_kind(Kind.FLOAT, Kind.COMPLEX), "special")


def promotion(make: Factory) -> Cases:
    yield from _promotion_corners(make)
    for schema in make.schemas:
        for name, dtype, other in itertools.product(
            schema.of_type("ScalarType"), make.operand_dtypes, make.operand_dtypes
        ):
            if schema.form == "functional" or not make.below(4):
                numbers = {name: DtypeName(other)}
                yield from make.make(schema, make.call(*SMALL), dtype, numbers=numbers)
    for first, second in itertools.permutations(make.operand_dtypes, 2):
        for form in ("functional", make.pick(make.schemas).form):
            schemas = [s for s in make.schemas if s.form == form and len(s.tensors) > 1]
            call = make.call(*SMALL)
            if not schemas or call is None:
                continue
            schema = make.pick(schemas)
            name = make.pick(schema.tensors)
            yield from make.make(schema, call, first, dtypes={name: second})
            if form == "functional":
                yield from make.make(schema, call | {name: ()}, first, dtypes={name: second})
    for schema, name in make.operands():
        for other in ("float64", "float16", "int64"):
            if other in make.operand_dtypes and len(schema.tensors) > 1:
                # A cast may make a temporary, whose layout must not leak into the result.
                uneven: dict[str, layouts.Layout] = dict.fromkeys(
                    schema.tensors, layouts.transposed
                )
                uneven[name] = layouts.transposed if name == schema.written else layouts.expanded(0)
                for chosen in ({}, uneven):
                    yield from make.make(
                        schema, make.call(*SMALL), dtypes={name: other}, layouts=chosen
                    )
    for schema, dtype in itertools.product(make.schemas, make.operand_dtypes):
        for name, value in itertools.product(schema.of_type("Scalar"), (True, 3, 1.5, 2 - 1j)):
            yield from make.make(schema, make.call(*SMALL), dtype, numbers={name: value})


def _promotion_corners(make: Factory) -> Cases:
    present = set(make.operand_dtypes)
    for schema in make.schemas:
        call = make.call(*SMALL)
        if call and {"float16", "complex64"} <= present and len(schema.inputs) > 1:
            for name in schema.inputs:  # This is the way to complex32.
                yield from make.make(
                    schema, call | {name: ()}, "float16", dtypes={name: "complex64"}
                )
        if schema.form == "out" and "float32" in present:
            for dtype, name in itertools.product(("bool", "int32"), schema.of_type("Scalar")):
                for value in (True, 1.5) if dtype in present else ():
                    yield from make.make(
                        schema, call, dtype, dtypes={"out": "float32"}, numbers={name: value}
                    )


def _roles(make: Factory, schema: Schema, case: Case) -> Roles:
    names = [name for name in schema.tensors if name not in make.spec.one_per_member]
    has_fractions = (n for n in names if DTYPES[case.storage(n).dtype].kind >= Kind.FLOAT)
    return Roles(
        make.device,
        movable=tuple(name for name in names if name not in schema.shared),
        written=frozenset([schema.written] if schema.written else ()),
        # torch differentiates no call with out=.
        differentiable=() if schema.form == "out" else tuple(has_fractions),
        thorough=case.dtypes == {make.primary},
    )


def varied(make: Factory) -> Cases:
    """The engine's variation of the factory's kind, on a valid call of each overload and dtype."""
    shape = {"streams": (64, 80), "gradients": (4, 5)}.get(make.kind, (9, 11))
    for schema, dtype in make.spread(make.dtypes):
        for case in make.make(schema, make.call(shape, *SMALL), dtype):
            if not contract_of(make.op, case).refusal:
                yield from VARIATIONS[make.kind](case, _roles(make, schema, case))


def gradients(make: Factory) -> Cases:
    """Also what a backward formula depends on: the other arguments, broadcasting and promotion."""
    yield from varied(make)
    for schema in (schema for schema in make.schemas if not schema.written):
        calls = [
            call
            for shape in ((2, 3, 4), (3, 3), (), (0, 3))
            for call in make.some(make.calls(shape), 8)
        ]
        calls += filter(None, [make.call((70, 133))])
        cases = [case for call in calls for case in make.make(schema, call)]
        if (call := make.call((2, 3, 4), (4, 5))) and len(schema.inputs) > 1:
            other = make.pick(make.of_kind(Kind.FLOAT, Kind.COMPLEX) or make.dtypes)
            for name in (name for name in schema.inputs if name not in schema.shared):
                cases += make.make(schema, call | {name: (*call[name][1:-1], 1)})
                cases += make.make(schema, call, dtypes={name: other})
        for case in (case for case in cases if not contract_of(make.op, case).refusal):
            yield from itertools.islice(
                VARIATIONS["gradients"](case, _roles(make, schema, case)), 1
            )


def lost_checks(make: Factory) -> Cases:
    for schema in make.schemas:
        for shape in ((), (4,), (2, 2), (4, 5), (2, 4, 5)):
            yield from make.make(schema, dict.fromkeys(schema.inputs, shape))
        for dtype in make.operand_dtypes:
            if dtype not in make.dtypes:
                yield from make.make(schema, make.call(*SMALL), dtype)
        call = make.call(*SMALL)
        if call is None:
            continue
        for name in schema.inputs:
            for misfit in misfit_shapes(call[name]):
                yield from make.make(schema, call | {name: misfit})
        for name, dtype in itertools.product(make.auxiliary, ("uint8", "int32", "float32")):
            yield from make.make(schema, call, dtypes={name: dtype})
        if make.device == "cuda" and len(schema.tensors) > 1:
            for name in schema.tensors:
                for shapes in (call, call | {name: ()}):
                    for case in make.make(schema, shapes):
                        yield with_storage(case, name, on_cpu=True)


def alignment(make: Factory) -> Cases:
    for (schema, name), offset in itertools.product(make.shaped_operands(), range(1, 8)):
        dtype = make.pick((make.primary, make.pick(make.dtypes)))
        call = make.call(make.pick(((256,), (8, 64), (5, 67))), (8, 64))
        yield from make.make(schema, call, dtype, layouts={name: layouts.shifted(offset)})
    for schema, dtype in make.spread(make.dtypes):
        for name in schema.tensors:
            call = make.call((256,), (8, 64))
            yield from make.make(schema, call, dtype, layouts={name: layouts.shifted(1)})


def masks(make: Factory) -> Cases:
    """Kernels take short cuts where a whole vector or warp agrees."""
    patterns = (
        ("True",),
        ("False",),
        ("True",) * 150 + ("False",) * 161,
        ("False",) * 96 + ("True",),
    )
    for (schema, name), pattern in itertools.product(make.operands(), patterns):
        for dtype in (make.primary, make.pick(make.dtypes)) if name in make.spec.masks else ():
            for case in make.make(schema, make.call((9, 131)), dtype):
                yield with_storage(case, name, values=pattern)


def indices(make: Factory) -> Cases:
    operands = [(schema, name) for schema, name in make.operands() if name in make.spec.indices]
    for fill in get_args(IndexFill):
        # On a GPU an index out of range ends the worker, which takes seconds to replace.
        is_costly = make.device == "cuda" and fill != "repeated"
        if not is_costly:
            chosen = list(itertools.product(operands, (*SMALL, (300,), (70, 133), (133, 70))))
        else:
            chosen = [(make.pick(operands), shape) for shape in ((7,), (70, 133)) if operands]
        for (schema, name), shape in chosen:
            for case in make.make(schema, make.call(shape)):
                yield with_storage(case, name, fill=fill)


_OWN: dict[str, Callable[[Factory], Cases]] = {
    "formula": formula,
    "empty": empty,
    "input-layout": input_layout,
    "broadcasting": broadcasting,
    "output-layout": output_layout,
    "aliasing": aliasing,
    "unwritten": varied,
    "promotion": promotion,
    "precision": precision,
    "specials": specials,
    "extreme-scalars": extreme_scalars,
    "lost-checks": lost_checks,
    "alignment": alignment,
    "masks": masks,
    "indices": indices,
    "lists": lists,
    "tails": tails,
    "sizes": size_classes,
    "reductions": decisive_elements,
    "wide-offsets": wide_offsets,
    "gradients": gradients,
}
# Every case also checks that inputs are unchanged, guards are whole and versions rise.
KINDS = _OWN | {kind: varied for kind in VARIATIONS if kind not in _OWN}
