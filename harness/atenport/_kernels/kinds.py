"""The kinds of case that follow from a valid call's values and numbers. Its sizes are in plan.py,
and its layouts in the engine's variations."""

import itertools
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from atenport._base.dtypes import DTYPES, Kind
from atenport._engine.cases import layouts
from atenport._engine.cases.edits import moved, with_storage, with_views
from atenport._engine.cases.model import Case, Fill
from atenport._engine.cases.variations import Cases, relaid, reshaped
from atenport._kernels.examples import is_float, outs_of, stored_example
from atenport._kernels.ties import WIDE
from atenport._kernels.values import model_of

MAGNITUDES: tuple[Fill, ...] = (
    *("signed", "small", "large", "below-zero", "positive", "close", "tiny", "vast"),
    *("tied", "sparse", "zero"),
)
SPECIALS: tuple[Fill, ...] = ("masked", "nan", "infinite")
FEW_LAYOUTS = ("transposed", "stepped", "narrowed", "expanded-rows")
_MOST_TENSORS = 8  # That get cases of their own. A list may have hundreds.


def separate(case: Case) -> Case:
    """Every tensor contiguous, and in a storage of its own."""
    return reshaped(case, {name: view.shape for name, view in case.tensors.items()})


def redrawn(case: Case, seed: int, names: Collection[str] | None = None) -> Case:
    for name in case.tensors if names is None else names:
        case = with_storage(case, name, seed=seed)
    return case


def free_floats(case: Case) -> list[str]:
    """Those that may hold any values. Rows that sum to 1, say, stay so."""
    example = stored_example(case.recording)
    floats = (name for name in example.arguments if is_float(case, name))
    return [name for name in floats if not model_of(case.recording, name).structure]


def filled(case: Case, fill: Fill, names: Sequence[str] | None = None) -> Case:
    for name in free_floats(case) if names is None else names:
        dtype = DTYPES[case.storage(name).dtype]
        # Float16 has no such range, and ATen promises nothing of complex infinities.
        is_too_small = fill == "tiny" and dtype.smallest > 2**-30
        if not (is_too_small or (fill in SPECIALS and dtype.kind == Kind.COMPLEX)):
            case = with_storage(case, name, fill=fill)
    return case


def with_magnitude(case: Case, fill: Fill) -> Cases:
    yield from (filled(case, fill, [name]) for name in free_floats(case)[:_MOST_TENSORS])
    yield filled(case, fill)
    for name in case.tensors if fill in ("zero", "positive") else ():  # All false, or all true.
        if case.storage(name).dtype == "bool":
            yield with_storage(case, name, fill=fill)


def specials(case: Case) -> Cases:
    for fill, name in itertools.product(SPECIALS, free_floats(case)[:_MOST_TENSORS]):
        yield filled(case, fill, [name])


def indices(case: Case, fill: Fill) -> Cases:
    for name in stored_example(case.recording).integers[:_MOST_TENSORS]:
        if fill != "extreme" or model_of(case.recording, name).fills_its_dtype:
            yield with_storage(case, name, fill=fill)


def other_numbers(case: Case, tied: Collection[str]) -> Cases:
    """A kernel may have one value of an argument built in."""
    example = stored_example(case.recording)
    strides = {stride for view in example.given.tensors.values() for stride in view.strides}
    for name, number in replace(case, numbers=example.outline.numbers).arguments.items():
        others: Sequence[object] = ()
        if type(number) is bool:
            others = [not number]
        elif type(number) is int and name not in tied and (number < 4 or number not in strides):
            others = list(dict.fromkeys([number - 1, number + 1, 1, 0, -1, 2 * number]))
        elif type(number) is float:
            others = [0.37 * number or 0.25, *[0.01] * (0 < number < 1e-3)]
        for other in (other for other in others if other != number):
            yield replace(case, numbers=case.numbers | {name: repr(other)})


def input_layouts(case: Case, names: Sequence[str], layout_names: Sequence[str]) -> Cases:
    for name in names[:_MOST_TENSORS]:
        yield from relaid(case, name, tuple(layout_names))
    # A kernel may take its first argument's strides for those of all.
    for layout in ("transposed", "stepped", "channels-last") if len(names) > 1 else ():
        every = case
        for name in names:
            every = next(relaid(every, name, (layout,)), every)
        yield every


def output_layouts(case: Case, written: Collection[str]) -> Cases:
    for name in (name for name in case.tensors if name in written):
        yield from relaid(case, name, tuple(layouts.WRITABLE))
        shape = case.tensors[name].shape
        for number in range(6, 24, 5) if len(shape) > 3 else range(6 * (len(shape) == 3)):
            yield moved(case, name, shape, *layouts.permuted(number)(shape))


def alignments(case: Case, names: Sequence[str]) -> Cases:
    for name, offset in itertools.product(names[:_MOST_TENSORS], (1, 2, 4)):
        shape = case.tensors[name].shape
        yield moved(case, name, shape, layouts.contiguous(shape)[0], offset)


def wide_offsets(case: Case, names: Sequence[str]) -> Cases:
    """A few rows that lie more than 2^31 elements apart."""
    for name in names[:3]:
        if len((view := case.tensors[name]).dims) > 1:
            yield moved(case, name, view.shape, *layouts.reaching(WIDE, 0)(view.shape))


def aliases(case: Case, written: Collection[str], may_write_an_input: bool) -> Cases:
    """One tensor for two arguments."""
    example = stored_example(case.recording)
    names = [*example.arguments[:_MOST_TENSORS], *outs_of(case.tensors)]
    for first, second in itertools.combinations(names, 2):
        forms = {(case.tensors[name].shape, case.storage(name).dtype) for name in (first, second)}
        writers = sum(name in written for name in (first, second))
        is_free = all(name in (*free_floats(case), *outs_of(names)) for name in (first, second))
        if len(forms) == 1 and is_free and writers <= may_write_an_input:
            yield with_views(case, case.tensors | {second: case.tensors[first]})
