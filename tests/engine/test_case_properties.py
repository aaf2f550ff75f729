"""What holds for every generated case, and for every shrunk one."""

import bisect
import hashlib
import itertools
from functools import cache
from typing import get_args

import msgspec
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from atenport._engine.cases import layouts, values
from atenport._engine.cases.contents import Contents, turn_of
from atenport._engine.cases.model import Case, IndexFill, Storage, ValueFill, View
from atenport._engine.shrink import complexity, shrink
from atenport._ports.door import PortDoor
from atenport._ports.generators import levels
from atenport._ports.generators.kinds import KINDS
from atenport._ports.generators.saved import require_fits_schema
from atenport._ports.judge import Judge
from atenport._ports.manifest.specs import spec_of
from atenport._ports.manifest.workspace import Workspace
from atenport._ports.oracle.contract import contract_of
from atenport._ports.oracle.inputs import _index_table
from atenport._ports.oracle.traits import known_traits, traits_of
from atenport._report.model import Arguments
from support import python

OPS = {name: op for name, op in Workspace().ops.items() if op.family.has_spec}
ops = st.sampled_from(list(OPS.values()))
seeds = st.integers(-(2**70), 2**70)
devices = st.sampled_from(["cpu", "cuda"])


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def generated(op, device, dtypes, seed):
    recipe = op, device, dtypes, seed
    random = itertools.islice(levels.random_cases(*recipe), 100)
    return [*levels.default_cases(*recipe), *random, *levels.huge_cases(*recipe)]


@cache
def cases_of(op):
    return generated(op, "cuda", (), 0)


@st.composite
def cases(draw):
    every = cases_of(draw(ops))
    return every[draw(st.integers(0, 2**32)) % len(every)]


@pytest.mark.slow
@seeded(8)
@given(ops, devices, seeds)
def test_every_case_is_well_formed_and_survives_json(op, device, seed):
    for case in generated(op, device, (), seed):
        require_fits_schema(op, case, "a generator")
        assert all(view.end <= case.storage(name).size for name, view in case.tensors.items())
        assert device == "cuda" or not case.needs_gpu
        assert msgspec.json.decode(msgspec.json.encode(case), type=Case) == case


@pytest.mark.slow
@seeded(10)
@given(ops, devices, seeds, st.data())
def test_narrowing_leaves_only_the_dtypes_asked_for(op, device, seed, data):
    dtypes = data.draw(st.lists(st.sampled_from(op.dtypes), min_size=1, max_size=2, unique=True))
    seen = set()
    for case in generated(op, device, dtypes, seed):
        # The result of a promotion needs an `out` of its own dtype.
        seen |= {
            case.storage(name).dtype for name in case.tensors.keys() - {"out", *case.auxiliary}
        }
    assert seen == set(dtypes)


@pytest.mark.slow
@pytest.mark.parametrize("op", OPS.values(), ids=OPS)
def test_every_op_gets_every_kind_overload_and_dtype(op):
    every = cases_of(op)
    spec, schemas = spec_of(op), op.schemas.values()
    applies = {
        "broadcasting": any(len(schema.inputs) > 1 for schema in schemas),
        "extreme-scalars": any(schema.of_type("Scalar", "int", "float") for schema in schemas),
        "reductions": op.name in ("cumsum", "cumprod", "renorm", "trace"),
        "masks": spec.masks,
        "indices": spec.indices,
        "lists": any(schema.lists for schema in schemas),
    }
    assert {case.kind for case in every} >= {kind for kind in KINDS if applies.get(kind, True)}
    valid = [c for c in every if c.kind == "formula" and not contract_of(op, c).refusal]
    pairs = {(case.overload, dtype) for case in valid for dtype in case.dtypes}
    for name, schema in op.schemas.items():
        # In place, an op that promotes cannot take every dtype.
        wanted = {"float32"} if schema.form == "in-place" else set(op.dtypes)
        assert {dtype for overload, dtype in pairs if overload == name} >= wanted


@pytest.mark.slow
@pytest.mark.parametrize("op", OPS.values(), ids=OPS)
def test_every_dtype_meets_every_size_class_in_the_functional_form(op):
    met = {
        (dtype, bisect.bisect((1000, 10_000, 100_000, 2**26), view.numel))
        for case in cases_of(op)
        if case.kind == "sizes" and not op.schemas[case.overload].written
        for dtype, view in itertools.product(case.dtypes, case.tensors.values())
        if not contract_of(op, case).refusal
    }
    assert met >= set(itertools.product(op.dtypes, (1, 2, 3, 4)))


@pytest.mark.parametrize("seed", range(7))
def test_values_have_no_period_however_they_are_read(seed):
    storage = Storage("float32", 10**6, seed, aperiodic=True)
    contents = Contents(values.table(storage), True, (5, 70_001), values.spike("float32"))
    line = contents.line(0, storage.size)
    for shift in (*range(1, 600), *(len(contents.table) * n for n in range(3, 300))):
        assert (line[shift : shift + 20_000] == line[:20_000]).mean() < 0.1
    for view in (View(0, (300, 7), (9, 1), 70_000), View(0, (9,), (69_996,), 5)):
        assert (contents.of(view) == line[values.positions(view)]).all()


DIGEST = """
import hashlib, itertools, sys
from atenport._ports.generators import levels
from atenport._engine.cases import values
from atenport._ports.manifest.workspace import Workspace

digest = hashlib.sha256()
for op in Workspace().select(["add", "triu"]):
    recipe = op, "cuda", (), int(sys.argv[1])
    every = [*levels.default_cases(*recipe), *itertools.islice(levels.random_cases(*recipe), 50)]
    digest.update("".join(case.id for case in every).encode())
    for case in every[::50]:
        digest.update(values.table(case.storages[0]).tobytes())
assert "torch" not in sys.modules
print(digest.hexdigest())
"""


@pytest.mark.slow
def test_the_seed_alone_decides_the_cases():
    first, again, other = (
        python("-c", DIGEST, seed, env={"PYTHONHASHSEED": hash_seed}, status=0).stdout
        for seed, hash_seed in ((5, 1), (5, 2), (6, 1))
    )
    assert first == again != other


@seeded(200)
@given(
    st.lists(st.integers(0, 5), max_size=5).map(tuple),
    st.sampled_from(list(layouts.WRITABLE.values())) | st.integers(-9, 200).map(layouts.permuted),
)
def test_a_writable_layout_never_overlaps_itself(shape, layout):
    view = View(0, shape, *layout(shape))
    places = values.positions(view).reshape(-1).tolist()
    assert len(set(places)) == view.numel
    assert all(0 <= place < view.end for place in places)


def door_of(op):
    return PortDoor(Judge(op, "cpu", "ported", "2.13"), None, Arguments())


def shrunk(case, fails, go_on=lambda: True):
    return shrink(door_of(OPS[case.op]), case, fails, go_on)


@pytest.mark.slow
@seeded(60)
@given(cases(), st.data())
def test_shrinking_keeps_the_fault_and_adds_nothing(case, data):
    op = OPS[case.op]
    traits = traits_of(op, case)
    assert traits <= known_traits(op)
    needed = data.draw(st.sets(st.sampled_from(sorted(traits)), max_size=2)) if traits else set()
    tried = []

    def fails(candidate):
        require_fits_schema(op, candidate, "the shrinker")
        tried.append(candidate.id)
        return needed <= traits_of(op, candidate)

    minimal = shrunk(case, fails)
    assert len(tried) == len(set(tried)), "no case is run twice"
    assert needed <= traits_of(op, minimal) <= traits
    assert complexity(door_of(op), minimal) <= complexity(door_of(op), case)
    assert shrunk(minimal, fails) == minimal


@pytest.mark.slow
@seeded(60)
@given(cases())
def test_a_fault_that_any_call_shows_shrinks_to_a_tiny_case(case):
    assume(contract_of(OPS[case.op], case).result)
    assert shrunk(case, lambda _: True).numel <= 9


@seeded(20)
@given(st.integers(2, 60_000))
def test_shrinking_finds_the_very_size_at_which_a_fault_starts(limit):
    case = next(c for c in cases_of(OPS["mul"]) if c.tensors["self"].shape == (65537,))
    assert shrunk(case, lambda candidate: candidate.numel >= limit).numel == limit


@pytest.mark.slow
@seeded(20)
@given(cases())
def test_shrinking_stops_when_told_to(case):
    assert shrunk(case, pytest.fail, go_on=lambda: False) == case
    assert shrunk(case, lambda _: False) == case


def test_random_cases_stay_small_even_beside_an_empty_dim():
    op = Workspace().op("add")
    cases = itertools.islice(levels.random_cases(op, "cpu", (), 1), 5000)
    assert max(case.numel for case in cases) <= 100_000


def test_a_saved_cases_seeds_give_the_values_that_they_always_gave():
    """A saved case holds only seeds, so how values are drawn is a part of its format."""
    digest = hashlib.sha256()
    dtypes = (
        "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"
    )
    for seed in range(7):
        for dtype, fill in itertools.product(dtypes.split(), get_args(ValueFill)):
            digest.update(repr(values.table(Storage(dtype, 1, seed, fill)).tolist()).encode())
        for fill in ("ordinary", *get_args(IndexFill)):
            digest.update(repr(_index_table(View(0, (9,), (2,)), fill, seed, 13).tolist()).encode())
    assert digest.hexdigest()[:16] == "041b1b8f711ffeeb"
    assert [turn_of(block, 251) for block in (0, 1, 2, 10**7)] == [0, 52, 106, 88]
