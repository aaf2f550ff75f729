"""Works out which dims of a call can change, and which must change together.

Dims of one size are tried as one, and then in smaller sets. The reference has the last word.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from dataclasses import replace as changed
from typing import Protocol

from msgspec.structs import replace

from atenport._engine.cases import layouts
from atenport._engine.cases.edits import with_views
from atenport._engine.cases.model import Case, Shape, View
from atenport._kernels.examples import StoredExample, stored_example
from atenport._kernels.messages import Habits

Dim = tuple[str, int]

_STEPS = (1, 2, 3, 4, 8, 16, 32, 64, 128)
_MOST_SUBSETS = 48
_SMALL = 2048  # Elements of a case that is quick to check.
_TELLING = 4  # A smaller number that equals a size is more likely an axis or a stride.
WIDE = 2**31


@dataclass(frozen=True)
class Tie:
    """Dims and numbers that follow one size n, each as `factor * n + extra`."""

    dims: dict[Dim, tuple[int, int]]
    numbers: tuple[str, ...] = ()
    step: int = 1  # The reference takes only multiples of this.
    is_coarse: bool = field(default=False)  # It gets few sizes, as other ties cover its dims.

    def size_in(self, case: Case) -> int:
        name, axis = next(iter(self.dims))
        return case.tensors[name].shape[axis]

    def holds_in(self, case: Case) -> bool:
        return len({case.tensors[name].shape[axis] for name, axis in self.dims}) == 1

    def is_innermost(self, case: Case) -> bool:
        views = case.tensors
        return any(
            axis == len(views[name].shape) - 1 and views[name].numel == case.numel
            for name, axis in self.dims
        )

    def __str__(self) -> str:
        name, axis = next(iter(self.dims))
        return f"dim {axis} of {name}"


def resized(case: Case, tie: Tie, size: int) -> Case:
    """Each tensor keeps its kind of layout, and those that were one stay one."""
    shapes = {name: list(view.shape) for name, view in case.tensors.items()}
    for (name, axis), (factor, extra) in tie.dims.items():
        shapes[name][axis] = factor * size + extra
    views = {name: _reshaped(view, tuple(shapes[name])) for name, view in case.tensors.items()}
    example = stored_example(case.recording)
    numbers = case.numbers | dict.fromkeys(tie.numbers, repr(size))
    numbers |= {name: repr(views[of].numel) for name, of in _counts(example).items()}
    numbers = {
        name: text for name, text in numbers.items() if text != example.outline.numbers[name]
    }
    return replace(with_views(case, views), numbers=numbers)


def _reshaped(view: View, shape: Shape) -> View:
    if shape == view.shape:
        return view
    wide = (layouts.reaching(WIDE, dim) for dim in range(len(shape)))
    for layout in (*layouts.BY_NAME.values(), *wide):
        if layout(view.shape) == (view.strides, view.offset):
            strides, offset = layout(shape)
            return replace(view, shape=shape, strides=strides, offset=offset)
    new = replace(view, shape=shape)
    has_gaps = not (view.is_dense or view.is_expanded)
    return replace(new, strides=layouts.tight_strides(new, 2 if has_gaps else 1))


def _counts(example: StoredExample) -> dict[str, str]:
    """The numbers that give a tensor's element count."""
    views = example.given.tensors
    counts = {str(view.numel): name for name, view in views.items() if len(view.dims) > 1}
    sizes = {str(size) for view in views.values() for size in view.shape}
    numbers = example.outline.numbers.items()
    return {name: counts[text] for name, text in numbers if text in counts and text not in sizes}


def tied_numbers(example: StoredExample, ties: list[Tie]) -> set[str]:
    return {*_counts(example), *(name for tie in ties for name in tie.numbers)}


class Asker(Protocol):
    def accepts(self, case: Case) -> bool: ...

    def serves(self, case: Case) -> bool: ...

    def output_shapes(self, case: Case) -> dict[str, Shape]: ...


class DimSurvey:
    def __init__(self, case: Case, asker: Asker, habits: Habits) -> None:
        self.example, self.asker = stored_example(case.recording), asker
        self.habits, may_untie = habits, not habits.is_opaque
        self.small = case  # A call like the example that is quick to check.
        self.ties: list[Tie] = []
        self.fixed: list[Tie] = []
        by_size = self._by_size()
        wholes = {}
        for size, dims in sorted(by_size.items(), reverse=True):
            wholes[size] = self._first_free(self._alternatives(dims, size))
            self._shrink(wholes[size])
        for size in sorted(size for size, whole in wholes.items() if not whole and size > 1):
            stuck = {s: dims for s, dims in by_size.items() if s > size and not wholes[s]}
            if whole := self._first_free(self._with_relatives(by_size[size], size, stuck)):
                wholes |= {s: whole for s, dims in by_size.items() if dims[0] in whole.dims}
                self._shrink(whole)
        for size, dims in by_size.items():
            whole = wholes[size]
            if whole and next(iter(whole.dims)) != dims[0]:
                continue  # It follows another size.
            is_plain = not whole or len(whole.dims) == len(dims)
            parts = list(self._parts(dims, size)) if may_untie and is_plain and size > 1 else []
            parts = self._rejoined(parts)
            parts = [] if whole and len(parts) == 1 else parts
            self.ties += self._with_parts(whole, parts) if whole else parts
            if not (whole or parts) and size > 1:
                self.fixed.append(Tie(dict.fromkeys(dims, (1, 0))))
        for tie in self.ties:
            self._shrink(tie) if not tie.is_coarse else None
        self.ties = [self._with_step(tie) for tie in self.ties]

    def _with_parts(self, whole: Tie, parts: list[Tie]) -> list[Tie]:
        """A kernel may insist on equal sizes where its reference does not."""
        others = (self._other_size(part) for part in parts)
        if any(other and self.asker.serves(other) for other in others):
            return [*parts, changed(whole, is_coarse=True)]
        return [*(changed(part, is_coarse=True) for part in parts), whole]

    def _by_size(self) -> dict[int, list[Dim]]:
        views = {name: self.small.tensors[name] for name in self.example.arguments}
        by_size: dict[int, list[Dim]] = defaultdict(list)
        for name, view in views.items():
            for axis, size in enumerate(view.shape):
                if size > 1:
                    by_size[size].append((name, axis))
        # Other dims of size 1 are for broadcasting, but a leading one that all share is a batch.
        rank = max((len(view.shape) for view in views.values()), default=0)
        leaders = [name for name, view in views.items() if len(view.shape) == rank]
        if rank and all(views[name].shape[0] == 1 for name in leaders):
            by_size[1] = [(name, 0) for name in leaders]
        return by_size

    def _alternatives(self, dims: list[Dim], size: int) -> list[Tie]:
        plain = Tie(dict.fromkeys(dims, (1, 0)))
        numbers = self.example.outline.numbers
        equal = [name for name, text in numbers.items() if text == str(size) and size > 1]
        sets = dict.fromkeys([tuple(equal), *((name,) for name in equal[:4])]) if equal else ()
        tied = [changed(plain, numbers=names) for names in sets]
        return [*tied, plain] if size >= _TELLING else [plain, *tied]

    def _with_relatives(
        self, dims: list[Dim], size: int, stuck: dict[int, list[Dim]]
    ) -> Iterator[Tie]:
        """Such as a gate that is twice as wide, or offsets that are one longer."""
        relations = {
            s: (1, 1) if s == size + 1 else (s // size, 0)
            for s in stuck
            if s % size == 0 or s == size + 1
        }
        for count in range(1, min(len(relations), 3) + 1):
            for sizes in itertools.combinations(relations, count):
                others = {dim: relations[s] for s in sizes for dim in stuck[s]}
                yield from (
                    changed(t, dims=t.dims | others) for t in self._alternatives(dims, size)
                )

    def _first_free(self, ties: Iterator[Tie] | list[Tie]) -> Tie | None:
        return next(filter(self._other_size, ties), None)

    def _other_size(self, tie: Tie) -> Case | None:
        size = tie.size_in(self.small)
        others = (size // 2, size - 1) if size > 32 else (size + 1, 2 * size)
        return next(filter(self.asker.accepts, (resized(self.small, tie, n) for n in others)), None)

    def _parts(self, dims: list[Dim], size: int) -> Iterator[Tie]:
        """The smallest sets of these dims that can change without the others."""
        left, tried = list(dims), 0
        for count in range(1, len(dims)):
            for subset in itertools.combinations(list(left), count):
                is_rest = len(subset) == len(left)
                if not set(subset) <= set(left):
                    continue
                tried += 1
                is_tried = is_rest or tried <= _MOST_SUBSETS
                if is_tried and (tie := self._first_free(self._alternatives(list(subset), size))):
                    left = [dim for dim in left if dim not in subset]
                    yield tie

    def _rejoined(self, parts: list[Tie]) -> list[Tie]:
        """A reference may treat two tensors alike and apart, as a rotation does queries and keys.
        It then takes any two batch sizes, but only by accident."""
        usual, joined = self.asker.output_shapes(self.small), list[tuple[Tie, set[str]]]()
        for tie in parts:
            shapes = self.asker.output_shapes(self._other_size(tie) or self.small)
            outputs = {name for name in usual if shapes.get(name) != usual[name]}
            for place, (other, theirs) in enumerate(joined):
                are_apart = outputs and theirs and outputs.isdisjoint(theirs)
                if are_apart and {axis for _, axis in tie.dims} & {axis for _, axis in other.dims}:
                    both = Tie(other.dims | tie.dims, (*other.numbers, *tie.numbers))
                    joined[place] = both, outputs | theirs
                    break
            else:
                joined.append((tie, outputs))
        return [tie for tie, _ in joined]

    def _shrink(self, tie: Tie | None) -> None:
        """By halves, which keeps what a kernel may require of a size: to divide by 16, say."""
        if tie is None or self.small.numel <= _SMALL:
            return
        least = 32 if tie.is_innermost(self.small) else 4
        for size in (least << shift for shift in range(12)):
            if size < tie.size_in(self.small) and self.asker.serves(
                smaller := resized(self.small, tie, size)
            ):
                self.small = smaller
                return

    def _with_step(self, tie: Tie) -> Tie:
        size = tie.size_in(self.small)
        least = dict(self.habits.split_sizes).get(tie.size_in(self.example.given), 1)
        steps = (step for step in (*_STEPS, size) if step % least == 0)
        step = next((s for s in steps if self.asker.accepts(resized(self.small, tie, size + s))), 1)
        return changed(tie, step=step if size % step == 0 else least)
