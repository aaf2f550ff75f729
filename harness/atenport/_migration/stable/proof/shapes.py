"""Finds the fake kernel that accounts for every call that was seen, or says why there is none."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import permutations

from atenport._migration.stable.facts import Fake
from atenport._migration.stable.proof.observations import Sighting, TensorForm

_MAX_FACTORS = 7  # That one size may depend on.
_LINE = 60  # Characters of sizes. More go on a line each.
_SMALL = (2, 3, 4, 8, 16, 32, 64)
_FORMULAS: dict[str, Callable[..., int]] = {
    "{} * {}": lambda a, b: a * b,
    "{} + {}": lambda a, b: a + b,
    "{} - {}": lambda a, b: a - b,
    "{} // {}": lambda a, b: a // b,
    "({0} + {1} - 1) // {1}": lambda a, b: -(-a // b),
    "torch.sym_min({}, {})": min,
    "torch.sym_max({}, {})": max,
    "{} + 2 * {}": lambda a, b: a + 2 * b,
    "{0} * {1} * {1}": lambda a, b: a * b * b,
    "{0} // ({1} * {1})": lambda a, b: a // (b * b),
    "{} * {} * {}": lambda a, b, c: a * b * c,
    "{} * {} // {}": lambda a, b, c: a * b // c,
    "{} // ({} * {})": lambda a, b, c: a // (b * c),
    "({} - {}) // {}": lambda size, window, step: (size - window) // step,
    "{} + 2 * {} - {}": lambda size, pad, window: size + 2 * pad - window,
    "{} * {} * {} * {}": lambda *sizes: math.prod(sizes),
    "({} + 2 * {} - {}) // {}": lambda size, pad, window, step: (size + 2 * pad - window) // step,
    "({} + 2 * {} - {} * ({} - 1) - 1) // {}": lambda size, pad, gap, window, step: (
        (size + 2 * pad - gap * (window - 1) - 1) // step
    ),
}


class Undetermined(Exception):
    pass


def fake_of(seen: Sequence[Sighting]) -> Fake:
    """Raises Undetermined, with the reason."""
    if not seen:
        raise Undetermined("no recorded call of it gives an answer here")
    if any(each.resizes for each in seen):
        raise Undetermined("it resizes an argument")
    if any(each.aliases for each in seen if each.change == "recorded"):
        raise Undetermined("a result shares memory with an argument")
    if len({tuple(form is None for form in each.results) for each in seen}) > 1:
        raise Undetermined("the number of its results varies")
    is_differentiable = any(each.is_differentiable for each in seen)
    if not any(seen[0].results):
        if seen[0].tensors:
            return Fake((), (), False)
        raise Undetermined("it takes no tensor")
    if not all(seen[0].results):
        raise Undetermined("it returns a number or None beside its tensors")
    if not any(each.change in ("sizes", "one size") for each in seen):
        raise Undetermined("it refuses every other size, so nothing shows what its results' are")
    try:
        return _fitted(seen, [], is_differentiable)
    except Undetermined:  # It may still hold for the rank that was recorded.
        usual = [each for each in seen if each.change != "rank"]
        checks = []
        for name in _tensors(seen):
            ranks, known = ({len(s.tensors[name].shape) for s in each} for each in (seen, usual))
            checks += [f"{name}.dim() == {min(known)}"] if len(known) == 1 < len(ranks) else []
        if not checks:
            raise
        return _fitted(usual, checks[:1], is_differentiable)


def _fitted(seen: Sequence[Sighting], checks: list[str], is_differentiable: bool) -> Fake:
    checks = list(checks)
    results = tuple(_result(seen, index, checks) for index in range(len(seen[0].results)))
    return Fake(tuple(dict.fromkeys(checks)), results, is_differentiable)


def _tensors(seen: Sequence[Sighting]) -> list[str]:
    return [name for name in seen[0].tensors if all(name in each.tensors for each in seen)]


def _result(seen: Sequence[Sighting], index: int, checks: list[str]) -> str:
    forms = [form for each in seen if (form := each.results[index])]
    pairs, names = list(zip(seen, forms, strict=True)), _tensors(seen)

    def sharing(part: Callable[[TensorForm], object]) -> list[str]:
        return [n for n in names if all(part(s.tensors[n]) == part(form) for s, form in pairs)]

    base = pairs[0][1].shape
    if any(
        form.shape != base for s, form in pairs if s.change == "values" and _is_near(s, seen[0])
    ):
        raise Undetermined("the size of a result depends on the values in its arguments")
    typed, placed = sharing(lambda form: form.dtype), sharing(lambda form: form.device)
    if not typed and len({form.dtype for form in forms}) > 1:
        raise Undetermined("the dtype of a result follows no one argument")
    if not placed:
        raise Undetermined("a result is on the device of no argument")

    def dtype(like: str) -> str:
        return (
            "" if like in typed else f", dtype={f'{typed[0]}.dtype' if typed else forms[0].dtype}"
        )

    for name in placed:
        if all(name in form.is_like for form in forms):
            return f"torch.empty_like({name}{dtype(name)})"
    if not all(form.is_contiguous for form in forms):
        raise Undetermined("the strides of a result follow no one argument")
    like = next((name for name in placed if name in typed), placed[0])
    if shaped := sharing(lambda form: form.shape):
        return f"{like}.new_empty({shaped[0]}.shape{dtype(like)})"
    if len({len(form.shape) for form in forms}) > 1:
        raise Undetermined("the number of a result's dims varies")
    factors = _factors(seen)
    sizes = [_size(factors, [form.shape[d] for form in forms], checks) for d in range(len(base))]
    listed = ", ".join(sizes) + "," * (len(sizes) == 1)
    if len(listed) > _LINE:
        listed = "".join(f"\n    {size}," for size in sizes) + "\n"
    return f"{like}.new_empty(({listed}){dtype(like)})"


def _is_near(one: Sighting, other: Sighting) -> bool:
    shapes = [[form.shape for form in each.tensors.values()] for each in (one, other)]
    return shapes[0] == shapes[1] and one.numbers == other.numbers


def _factors(seen: Sequence[Sighting]) -> dict[str, list[int]]:
    """Each size and integer that all the calls have, with its value in each."""
    factors = {}
    for name in _tensors(seen):
        shapes = [each.tensors[name].shape for each in seen]
        for dim in range(min(map(len, shapes))):
            factors[f"{name}.size({dim})"] = [shape[dim] for shape in shapes]
    for name in seen[0].numbers:
        if all(name in each.numbers for each in seen):
            factors[name] = [each.numbers[name] for each in seen]
    return factors


def _size(factors: dict[str, list[int]], sizes: list[int], checks: list[str]) -> str:
    if same := [name for name, values in factors.items() if values == sizes]:
        return same[0]
    if len(set(sizes)) == 1:
        return str(sizes[0])
    for text, values in _candidates(factors, sizes):
        offset = sizes[0] - values[0]
        text += f" {'+-'[offset < 0]} {abs(offset)}" if offset else ""
        wrong = [v + offset for v, size in zip(values, sizes, strict=True) if v + offset != size]
        # C rounds a negative quotient up, so the two part where a window is larger than its input.
        if abs(offset) <= _SMALL[2] and (not wrong or ("//" in text and max(wrong) <= 0)):
            checks += [f"{text} > 0"] if wrong else []
            return text
    raise Undetermined("no simple formula of its arguments gives the size of a result")


def _candidates(factors: dict[str, list[int]], sizes: list[int]) -> Iterator[tuple[str, list[int]]]:
    for name, values in factors.items():
        yield name, values
    for number in _SMALL:
        for name, values in factors.items():
            yield f"{number} * {name}", [number * value for value in values]
            yield f"{name} // {number}", [value // number for value in values]
            yield f"({name} + {number - 1}) // {number}", [-(-value // number) for value in values]
    # The calls that change the fewest factors tell best which ones matter.
    changes = [
        [name for name, values in factors.items() if values[call] != values[0]]
        for call, size in enumerate(sizes)
        if size != sizes[0]
    ]
    pool: list[str] = []
    for changed in sorted(changes, key=len):
        pool += [] if set(changed) & set(pool) else changed
    pool += [name for name in factors if name not in pool]
    for text, formula in _FORMULAS.items():
        count = text.count("{}") or 2
        for names in permutations(pool[:_MAX_FACTORS], count):
            try:
                values = list(map(formula, *(factors[name] for name in names)))
            except ZeroDivisionError:
                continue
            yield text.format(*names), values
