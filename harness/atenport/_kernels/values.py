"""The values of a case's tensors: an example's own, or others that are drawn like them.

They depend on a tensor's name, shape, seed and fill, and never on its layout. This needs no torch.
"""

import itertools
import math
import zlib
from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np

from atenport._base.dtypes import DTYPES, HALF_TYPES, ITEM_SIZES, Kind
from atenport._engine.cases import values
from atenport._engine.cases.contents import Contents, holding
from atenport._engine.cases.model import Case, Fill, Shape, View
from atenport._engine.cases.values import Array
from atenport._engine.recordings.cases import recorded_words
from atenport._kernels.examples import OUT, stored_example

_QUANTILES = 1024
_FEW = 4  # Floats with no more distinct values than this are taken for flags or masks.
_MOSTLY_GAPS = 1 << 24  # No table is made for a storage with more gaps than this.
_SCALES: dict[Fill, float] = {"large": 2**5, "vast": 2**10, "small": 2**-10, "tiny": 2**-20}


def contents_of(case: Case, storage: int) -> Contents:
    recipe, names = case.storages[storage], case.users[storage]
    size = recipe.size
    if size - sum(case.tensors[name].numel for name in names) > _MOSTLY_GAPS:
        return Contents(_folded(case, names))
    table = np.zeros(max(size, 1), values.word_type(ITEM_SIZES[recipe.dtype]))
    for name in names:
        if not name.startswith(OUT):
            holding(case.tensors[name], words_of(case, name), table)
    return Contents(table)


def _folded(case: Case, names: list[str]) -> Array:
    """A short table that merely repeats, with a length at which no two elements meet."""
    places = np.concatenate([values.positions(case.tensors[name]).reshape(-1) for name in names])
    words = np.concatenate([words_of(case, name).reshape(-1) for name in names])
    count = len(np.unique(places))
    length = next(n for n in itertools.count(count) if len(np.unique(places % n)) == count)
    table = np.zeros(length, words.dtype)
    table[places % length] = words
    return table


def elements_of(case: Case, name: str) -> Array:
    """As words, and as the tensor holds them: with the repeats of a view that overlaps itself."""
    view: View = case.tensors[name]
    if view.is_expanded or len(case.users[view.storage]) > 1:
        return contents_of(case, view.storage).of(view)
    return words_of(case, name)


def words_of(case: Case, name: str) -> Array:
    storage, shape = case.storage(name), case.tensors[name].shape
    if name.startswith(OUT):
        return np.zeros(shape, values.word_type(ITEM_SIZES[storage.dtype]))
    model = model_of(case.recording, name)
    limit = model.limit(case, storage.fill == "spanning") if model.is_integer else 0
    return _words(model, shape, storage.dtype, storage.seed, storage.fill, limit)


@lru_cache(maxsize=8)
def _words(model: "Model", shape: Shape, dtype: str, seed: int, fill: Fill, limit: int) -> Array:
    is_own = not seed and fill == "ordinary"
    if is_own and (shape, dtype) == (model.words.shape, model.dtype) and limit >= model.end:
        return model.words
    random = np.random.default_rng([seed, zlib.crc32(model.name.encode())])
    if dtype not in DTYPES or not model.words.size or not math.prod(shape):
        is_picked = model.words.size and dtype == model.dtype
        empty = np.zeros(shape, values.word_type(ITEM_SIZES[dtype]))
        return random.choice(model.words.reshape(-1), shape) if is_picked else empty
    if model.kind == Kind.BOOL:
        numbers = model.flags(shape, fill, random)
    elif model.is_integer:
        numbers = model.integers(shape, is_own, fill, limit, random)
    else:
        numbers = model.floats(shape, is_own, random)
        numbers = _changed(numbers, fill, model.size, dtype, random)
        numbers = numbers * (1 if DTYPES[dtype].eps else 8 / model.size)
    stored = values.to_memory(values.cast(np.reshape(numbers, -1), dtype), dtype)
    return stored.view(values.word_type(stored.itemsize)).reshape(shape)


class Model:
    """What an example shows of one tensor."""

    def __init__(self, recording: str, name: str) -> None:
        self.example, self.name = stored_example(recording), name
        self.dtype, self.words = recorded_words(self.example.path)[name]
        self.kind = DTYPES[self.dtype].kind if self.dtype in DTYPES else None
        self.is_integer = self.kind == Kind.INTEGER and bool(self.words.size)
        self.end = int(self.numbers.max()) + 1 if self.is_integer else 0

    @cached_property
    def numbers(self) -> Array:
        flat = np.ascontiguousarray(self.words).reshape(-1)
        return values.from_memory(flat, self.dtype).reshape(self.words.shape)

    @cached_property
    def _sample(self) -> Array:
        flat = self.numbers.reshape(-1)
        picked = flat if len(flat) <= 1 << 16 else np.random.default_rng(0).choice(flat, 1 << 16)
        return np.asarray(picked.astype(complex if self.kind == Kind.COMPLEX else float))

    @property
    def is_constant(self) -> bool:
        return self.kind == Kind.FLOAT and len(np.unique(self._sample)) == 1

    @cached_property
    def size(self) -> float:
        """Of a typical element."""
        sizes = np.abs(self._sample)
        sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
        return 1.5 * float(np.median(sizes)) if len(sizes) else 1

    @cached_property
    def structure(self) -> tuple[str, Callable[[Array], Array]] | None:
        """What its rows have in common that is no accident, and how to give it to other rows."""
        if self.kind != Kind.FLOAT or not self.words.size or self.words.shape[-1:] < (3,):
            return None
        rows = self.numbers.reshape(-1, self.words.shape[-1])[:64].astype(float)
        if (rows == rows[:, :1]).all():
            return None
        with np.errstate(all="ignore"):
            for description, repair in _STRUCTURES.items():
                near = 0 if "repeat" in description else 4 * max(DTYPES[self.dtype].eps, 1e-6)
                if np.allclose(repair(rows), rows, rtol=near, atol=near * near):
                    return description, repair
        return None

    def floats(self, shape: Shape, is_own: bool, random: np.random.Generator) -> Array:
        if is_own and shape == self.words.shape:
            return self.numbers
        sample = self._sample
        distinct = np.unique(sample)
        if len(distinct) == 1 and np.isfinite(sample[0]) and not is_own:  # Ones hide a factor.
            spread = sample[0] * random.uniform(0.5, 1.5, shape)
            return np.asarray(spread if sample[0] else random.standard_normal(shape))
        is_discrete = len(distinct) == 1 or (len(distinct) <= _FEW and len(sample) > 2 * _FEW)
        if is_discrete or not np.isfinite(sample).all():
            return np.asarray(random.choice(sample, shape))
        drawn = _between(sample.real, shape, random)
        if self.kind == Kind.COMPLEX:
            return drawn + 1j * _between(sample.imag, shape, random)
        return self.structure[1](drawn) if self.structure else drawn

    def flags(self, shape: Shape, fill: Fill, random: np.random.Generator) -> Array:
        usual = min(max(float(self._sample.mean()), 0.2), 0.8)
        share = {"zero": 0, "positive": 1}.get(fill, usual)
        return np.asarray(random.random(shape) < share)

    def limit(self, case: Case, spans: bool) -> int:
        """What its values stay below. They may index any dim that they fitted in the example."""
        given, sizes, own = self.example.given, [], []
        for name, view in given.tensors.items():
            for old, new in zip(view.shape, case.tensors[name].shape, strict=True):
                if old >= self.end - self._are_offsets and old > 1:
                    sizes.append((old, new + self._are_offsets))
                    own += [old] * (name == self.name)
        for name, text in self.example.outline.numbers.items():
            if text.isdecimal() and int(text) >= max(self.end, 2):
                sizes.append((int(text), int(case.arguments.get(name) or text)))  # type: ignore[arg-type]
        if self._are_offsets:
            return next((new for old, new in sizes if old == self.end - 1), self.end)
        if spans:
            return min((new for old, new in sizes if old not in own), default=self.end) or 1
        return max(min([self.end, *(new for _, new in sizes)]), min(self.end, 1))

    @cached_property
    def is_sorted(self) -> bool:
        """Such as segment ids or offsets. A plain count is rather a handy index."""
        if not self.is_integer or self.numbers.ndim != 1 or len(self.numbers) < 3:
            return False
        steps = np.diff(self.numbers.astype(np.int64))
        is_ordered = (steps >= 0).all() and steps.any() and not (steps == 1).all()
        return bool(is_ordered and (len(self.numbers) > 5 or self._ends_at_a_size))

    @cached_property
    def _ends_at_a_size(self) -> bool:
        sizes = {size for view in self.example.given.tensors.values() for size in view.shape}
        return bool(self.numbers.flat[0] == 0 and self.end - 1 in sizes)

    @cached_property
    def _are_offsets(self) -> bool:
        return self.is_sorted and self._ends_at_a_size

    @property
    def fills_its_dtype(self) -> bool:
        """As quantised values do."""
        dtype = DTYPES[self.dtype]
        return self.is_integer and dtype.size <= 2 and self.end > dtype.high / 2

    @cached_property
    def is_distinct(self) -> bool:
        return self.is_integer and len(np.unique(self.numbers)) == self.numbers.size

    def integers(
        self, shape: Shape, is_own: bool, fill: Fill, limit: int, random: np.random.Generator
    ) -> Array:
        own, count = self.numbers.reshape(-1).astype(np.int64), math.prod(shape)
        if is_own and shape == self.words.shape and limit >= self.end:
            return own
        limit = min(limit, int(DTYPES[self.dtype].high) + 1)
        # One negative value among others is a mark, such as an ignored label.
        marks = np.unique(own[own < 0]) if self.end > 0 else own[:0]
        low = 0 if len(marks) == 1 or fill == "spanning" else int(own.min())
        low = min(low, limit - 1)
        if fill == "extreme":
            low, top = DTYPES[self.dtype].low, int(DTYPES[self.dtype].high)
            return np.asarray(random.choice([low, top, *random.integers(low, top, 6)], count))
        if fill == "repeated":
            drawn = random.choice(random.integers(low, limit, 2), count)
        elif self.is_distinct and count <= limit - low < 1 << 62:
            drawn = low + random.choice(limit - low, count, replace=False)
        elif is_own:
            drawn = np.minimum(random.choice(own, count), limit - 1)
        else:
            drawn = random.integers(low, limit, count)
        for place, end in ((0, limit - 1), (-1, low)) if fill == "spanning" else ():
            drawn[place] = drawn[place] if end in drawn else end
        if len(marks) == 1:
            drawn[random.random(count) < min((own < 0).mean(), 0.5)] = marks[0]
        if self.is_sorted:
            drawn.sort()
        if self._are_offsets:
            drawn[0], drawn[-1] = 0, limit - 1
        return np.asarray(drawn)


model_of = lru_cache(maxsize=64)(Model)


def has_new_repeats(case: Case, name: str) -> bool:
    """Of integers that were all distinct in the example."""
    model, count = model_of(case.recording, name), case.tensors[name].numel
    if not model.is_distinct or model.words.size < 2 or model.is_sorted or model.fills_its_dtype:
        return False
    spans = case.storage(name).fill == "spanning"
    is_crowded = count > model.limit(case, spans) - min(int(model.numbers.min()), 0)
    return is_crowded or len(np.unique(elements_of(case, name))) < count


def _between(sample: Array, shape: Shape, random: np.random.Generator) -> Array:
    """New values with the sample's distribution, which never leave its range."""
    knots = np.quantile(sample, np.linspace(0, 1, min(len(sample), _QUANTILES) + 1))
    places = np.asarray(random.random(shape) * (len(knots) - 1))
    below = places.astype(np.intp)
    return np.asarray(knots[below] + (places - below) * np.diff(knots)[below])


def _changed(
    drawn: Array, fill: Fill, size: float, dtype: str, random: np.random.Generator
) -> Array:
    if fill == "ordinary":
        return drawn
    shape = drawn.shape
    drawn = np.array(drawn, complex if np.iscomplexobj(drawn) else float, order="C")
    rows = drawn.reshape(-1, shape[-1] if shape else 1)
    with np.errstate(all="ignore"):
        match fill:
            case "signed":
                return np.asarray(random.standard_normal(shape) * size)
            case "positive":
                return np.asarray(np.abs(drawn) + size / 4)
            case "below-zero":
                return np.asarray(-np.abs(drawn) - size)
            case "close":
                shift = 8 if dtype in HALF_TYPES else 2**10 if DTYPES[dtype].eps > 1e-9 else 2**22
                return np.asarray(drawn + shift * size)
            case "zero":
                return np.zeros(shape)
            case "tied":  # Halves and small whole numbers are also where thresholds lie.
                return np.asarray(np.round(drawn * 4 / size) / 2)
            case "sparse":
                rows[random.random(rows.shape) < 0.3] = rows[: len(rows) > 1] = 0
            case "nan" | "infinite":
                special = math.nan if fill == "nan" else math.inf
                rows[0, rows.shape[1] // 3] = rows[-1, -1] = special
            case "masked":  # Whole blocks of a row, but no whole row.
                rows[:, :-1][random.random(rows[:, :-1].shape) < 0.25] = -math.inf
                rows[0, : rows.shape[1] * 3 // 4] = -math.inf
            case "first-decides" | "last-decides" if shape:
                place = 0 if fill == "first-decides" else -1
                _along_longest(drawn)[place] = np.abs(_along_longest(drawn)[place]) + 16 * size
            case "swamped" | "swamped-squares" if shape:  # A sum in this dtype stops growing.
                drawn, factor = np.abs(drawn) + size / 4, 4 / (DTYPES[dtype].eps or 1)
                _along_longest(drawn)[:64] *= factor if fill == "swamped" else math.sqrt(factor)
    return np.asarray(drawn * _SCALES.get(fill, 1))


def _along_longest(array: Array) -> Array:
    return np.moveaxis(array, max(range(array.ndim), key=lambda d: (array.shape[d], d)), 0)


def _normalised(rows: Array) -> Array:
    return np.asarray(np.abs(rows) / np.abs(rows).sum(-1, keepdims=True))


def _log_normalised(rows: Array) -> Array:
    return np.asarray(rows - np.logaddexp.reduce(rows, -1, keepdims=True))


def _halves_repeated(rows: Array) -> Array:
    return np.asarray(rows[..., np.arange(rows.shape[-1]) % max(rows.shape[-1] // 2, 1)])


def _pairs_repeated(rows: Array) -> Array:
    return np.asarray(rows[..., np.arange(rows.shape[-1]) // 2 * 2])


_STRUCTURES: dict[str, Callable[[Array], Array]] = {
    "rows that sum to 1": _normalised,
    "rows of log-probabilities": _log_normalised,
    "rows whose halves repeat": _halves_repeated,
    "rows in which each value repeats": _pairs_repeated,
}
