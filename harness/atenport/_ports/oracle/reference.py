"""The right values of a valid call, and how far from them a right kernel can land."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any

import numpy as np

from atenport._base import dtypes as _dtypes
from atenport._base.dtypes import DTYPES, Kind
from atenport._engine.cases import values
from atenport._engine.cases.model import Case, View
from atenport._engine.cases.values import Array
from atenport._engine.picture import picture_of_tensor
from atenport._engine.problems import WrongElement, wrong_element
from atenport._ports.manifest.model import Op
from atenport._ports.manifest.specs import spec_error, spec_of
from atenport._ports.oracle.inputs import call_info, converted_values, input_values
from atenport.spec import Call, Spec, TensorInfo

_WIDER = {"float64": "longdouble", "complex128": "clongdouble", "complex64": "complex128"}


@dataclass
class Reference:
    op: Op
    case: Case
    result: TensorInfo
    written_before: Mapping[View, Array] = field(default_factory=dict)  # By earlier members.

    def __post_init__(self) -> None:
        self._spec, self._schema = spec_of(self.op), self.op.schemas[self.case.overload]
        self._info = call_info(self._schema, self.case)
        self._last_right: object = None
        self._raw = {name: self._input(name) for name in self._schema.inputs}
        written = self._schema.written
        self.dtype = self.case.storage(written).dtype if written else self.result.dtype
        # complex32 arises only by promotion. Its parts are halves.
        self._limits = [
            DTYPES["float16" if dtype == "complex32" else dtype]
            for dtype in (self.result.dtype, self.dtype)
        ]
        self._computes = _dtypes.compute_type(self.result.dtype.replace("complex32", "complex64"))
        self._rounds = _dtypes.kind(self._computes) >= Kind.FLOAT and not self._spec.selects

    @property
    def stored(self) -> Array:
        """The right values, as the written tensor holds them."""
        with np.errstate(all="ignore"):
            return values.cast(self._expected, self.dtype)

    def _input(self, name: str) -> Array:
        if self.case.is_chunked:
            return converted_values(self.op, self.case, name, np.asarray)
        known = self.written_before.get(self.case.tensors[name])
        return input_values(self.op, self.case, name) if known is None else known

    def first_wrong(self, actual: Array) -> WrongElement | None:
        bits = actual.dtype, actual.shape, actual.tobytes()
        if bits == self._last_right:  # Most parties give the same bits.
            return None
        with np.errstate(all="ignore"):
            wrong = ~self._accepted(actual)
            if not wrong.any():
                self._last_right = bits
                return None
            index = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
            bound = self._bounds[1][index] if self._rounds else 0
            sizes = np.abs(self._expected[np.isfinite(self._expected)])
        picture = picture_of_tensor(self._schema.written or "the result", wrong)
        roundoff = self._limits[-1].eps * float(sizes.max(initial=0))
        expected, got, bound = (_number(x) for x in (self._expected[index], actual[index], bound))
        counts = int(wrong.sum()), wrong.size
        return wrong_element(index, expected, got, bound, counts, picture, roundoff)

    def of(self, inputs: Mapping[str, Array]) -> Array:
        """The reference's float64 values where some of the tensors hold these instead."""
        changed = {**inputs, "raw": Call(**self._raw | dict(inputs))}
        with np.errstate(all="ignore"):
            found = self._spec.reference(Call(**vars(self._exact_call) | changed))
        return np.array(self._shaped(found), np.float64)

    def _call(self, convert: Callable[[Array], Array]) -> Call:
        numbers = {name: getattr(self._info, name) for name in self._schema.of_type("Scalar")}
        converted = {n: convert(np.array(v)) for n, v in numbers.items() if v is not None}
        for name, array in self._raw.items():
            is_lazy = self.case.is_chunked
            converted[name] = (
                converted_values(self.op, self.case, name, convert) if is_lazy else convert(array)
            )
        return Call(**vars(self._info) | converted, info=self._info, raw=Call(**self._raw))

    def _shaped(self, array: Array | bool) -> Array:
        if isinstance(array, np.ndarray) and array.shape == self.result.shape:
            return array
        try:
            return np.broadcast_to(array, self.result.shape)
        except ValueError:
            shapes = f"{np.shape(array)}, where result() gives {self.result.shape}"
            raise spec_error(self.op, f"a method returns the shape {shapes}") from None

    @cached_property
    def _exact_call(self) -> Call:
        if not self._rounds:
            return self._call(lambda array: values.cast(array, self.result.dtype))
        return self._call(lambda array: array.astype(_WIDER.get(self._computes, "float64")))

    @cached_property
    def _expected(self) -> Array:
        expected = self._shaped(self._spec.reference(self._exact_call))
        if self._rounds:
            return expected
        expected = values.cast(values.cast(expected, self.result.dtype), self.dtype)
        fills = self._spec.fills_repeats and self._schema.form == "in-place"
        return self._through_repeats(expected) if fills else expected

    def _through_repeats(self, expected: Array) -> Array:
        """In an expanded tensor, an element changes if any of its repeats does."""
        name = self._schema.written or ""
        view, before = self.case.tensors[name], self._raw[name]
        for dim, stride in enumerate(view.strides if view.is_expanded else ()):
            if stride == 0:
                kept = _identical(expected.real, before.real)
                kept = kept & _identical(expected.imag, before.imag)
                changed = np.take_along_axis(expected, kept.argmin(dim, keepdims=True), dim)
                expected = np.broadcast_to(changed, view.shape)
        return expected

    @cached_property
    def _bounds(self) -> tuple[Array, Array]:
        """What rounding can do, and the same but for where a law allows none."""
        call = self._exact_call
        casts = sum(
            self.case.storage(name).dtype != self.result.dtype
            for name in self.case.tensors
            if name not in self.case.auxiliary
        )
        k = self._spec.tolerance + casts / 2
        if _dtypes.kind(self._computes) == Kind.COMPLEX:
            k *= 2  # Each part is itself a sum of products.
        eps = max(limits.eps for limits in self._limits)
        # Vector units may flush what is below the smallest normal number of the compute type.
        flushed = DTYPES[self._computes].smallest / DTYPES[self._computes].eps
        underflow = k * max(limits.smallest for limits in self._limits) + flushed
        bound = k * eps * self._shaped(self._spec.magnitude(call)) + underflow
        lawful = self._shaped(not casts and self._spec.exact(call))
        rounding = np.where(np.isfinite(bound), bound, underflow)
        return rounding, np.where(lawful, underflow, rounding)

    @cached_property
    def _conditioning(self) -> Array:
        """How far the result moves when each input is off by a rounding of the compute type, times
        what the roundings of a sum of that many terms can add up to."""
        call, random = self._exact_call, np.random.default_rng(0)
        names = [name for name in self._schema.inputs if name not in self.case.auxiliary]
        arrays = {name: np.asarray(getattr(call, name)) for name in names}

        def shift(moved: Mapping[str, Array]) -> Array:
            other = self._shaped(self._spec.reference(Call(**vars(call) | dict(moved))))
            return np.asarray(np.nan_to_num(np.abs(other - self._expected), nan=0, posinf=0))

        def smooth_shift() -> Array:
            """At a step, such as floor's, only one way makes a jump. That is no rounding error."""
            eps = DTYPES[self._computes].eps
            steps = {n: a * eps * random.uniform(-1, 1, a.shape) for n, a in arrays.items()}
            up, down = (
                shift({n: a + way * steps[n] for n, a in arrays.items()}) for way in (1, -1)
            )
            return np.asarray(np.minimum(up, down))

        name, largest = max(arrays.items(), key=lambda item: item[1].size)
        first_moved = largest.copy()
        first_moved.flat[:1] += 1
        reached = int(np.count_nonzero(shift({name: first_moved})))
        terms = max(largest.size / max(self._expected.size, 1), reached, 1)
        largest_shift = reduce(np.maximum, (smooth_shift() for _ in range(6)))
        return np.asarray(2 * terms**0.5 * largest_shift)

    def _accepted(self, actual: Array) -> Array:
        expected = self._expected
        if not self._rounds:
            return _identical(actual.real, expected.real) & _identical(actual.imag, expected.imag)
        rounding, strict = self._bounds
        accepted = self._near(actual, expected, strict)
        if accepted.all():
            return accepted
        if not _states_its_bound(self._spec):
            accepted = self._near(actual, expected, strict + self._conditioning)
        accepted = accepted | self._shaped(self._spec.unconstrained(self._exact_call))
        call = self._call(lambda array: values.cast(array, self._computes))
        relative = self._spec.tolerance * max(limits.eps for limits in self._limits)
        for order in map(self._shaped, self._spec.orders(call)):
            # Mere rounding does not part an order from the reference, so it excuses no broken law.
            parted = ~self._near(order, expected, rounding / 2)
            bound = strict + np.where(np.isfinite(order), relative * np.abs(order), 0)
            accepted = accepted | parted & self._near(actual, order, bound)
        return accepted

    def _near(self, actual: Array, expected: Array, bound: Array) -> Array:
        """Written so that NaN fails every test but the one meant for it."""
        near = np.asarray(np.abs(actual - expected) <= bound)
        if near.all():
            return near
        near = near | (actual == expected)
        largest = min(limits.high for limits in self._limits)
        if np.iscomplexobj(actual):  # Formulas disagree on which part is infinite and which NaN.
            return np.asarray(near | ~np.isfinite(actual) & ~(np.abs(expected) + bound < largest))
        overflows = np.isinf(actual) & (np.sign(actual) * expected + bound >= largest)
        return np.asarray(near | overflows | np.isnan(actual) & np.isnan(expected))


def _states_its_bound(spec: Spec) -> bool:
    owners = [spec, *type(spec).__mro__[: type(spec).__mro__.index(Spec)]]
    return any("tolerance" in vars(each) or "magnitude" in vars(each) for each in owners)


def _identical(actual: Array, expected: Array) -> Array:
    if expected.dtype.kind != "f":
        return np.asarray(actual == expected)
    same = (actual == expected) & (np.signbit(actual) == np.signbit(expected))
    return np.asarray(same | np.isnan(actual) & np.isnan(expected))


def _number(number: object) -> Any:
    array = np.asarray(number)
    if array.dtype.kind in "fc":
        array = array.astype(complex if array.dtype.kind == "c" else float)
    return array.item()
