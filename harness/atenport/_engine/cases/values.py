"""The short table of values that a storage draws from its seed.

Tables have prime lengths, so operands are never in step and no power-of-two slip goes unseen.
Arrays hold each dtype as NumPy's own, and bfloat16 as float32.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from atenport._base.dtypes import DTYPES, Kind
from atenport._base.numbers import parse_number
from atenport._engine.cases.model import Fill, Storage, View

Array = NDArray[Any]

_PERIODS = (251, 257, 263, 269, 271, 277, 281)


def table(storage: Storage) -> Array:
    if storage.values:
        return cast(np.array([parse_number(text) for text in storage.values]), storage.dtype)
    return _drawn(storage.dtype, storage.fill, storage.seed).copy()


def spike(dtype: str) -> Array:
    """One value that outweighs a long slice of ordinary ones, and that the dtype can scale."""
    limits = DTYPES[dtype]
    return cast(np.array([min(3 * 2.0**24, limits.high * 3 / 16)]), dtype)


@lru_cache(maxsize=1024)
def _drawn(dtype: str, fill: Fill, seed: int) -> Array:
    period = _PERIODS[seed % len(_PERIODS)]
    # NumPy promises that this raw stream never changes; its distributions may.
    bits = np.random.PCG64(seed).random_raw((6, period))
    draws = (bits >> np.uint64(11)) / 2.0**53
    match DTYPES[dtype].kind:
        case Kind.BOOL:
            return np.asarray(draws[0] < 0.7)
        case Kind.INTEGER:
            return _integers(dtype, fill, bits[0], draws)
        case Kind.FLOAT:
            return cast(_floats(dtype, fill, draws), dtype)
    values = np.empty(period, dtype)
    # ATen promises nothing of complex arithmetic near the ends of the range.
    fill = "ordinary" if fill in ("extreme", "tiny") else fill
    values.real = _floats(dtype, fill, draws)
    values.imag = _floats(dtype, "close" if fill == "close" else "ordinary", draws[3:])
    return values


def _pick(choices: Array, draws: Array) -> Array:
    return np.asarray(choices[(draws * len(choices)).astype(int)])


def _integers(dtype: str, fill: Fill, bits: Array, draws: Array) -> Array:
    limits = DTYPES[dtype]
    if fill == "extreme":
        edges = np.array([limits.low, limits.low + 1, limits.high, -1, 0, 1]).astype(dtype)
        return np.where(draws[1] < 0.4, _pick(edges, draws[2]), bits.astype(dtype))
    sign = np.where(draws[1] < 0.5, -1, 1) if limits.low else 1
    return np.asarray((sign * (1 + draws[0] * 99)).astype(dtype))


def _floats(dtype: str, fill: Fill, draws: Array) -> Array:
    limits = DTYPES[dtype]
    sign = np.where(draws[1] < 0.5, -1.0, 1.0)
    ordinary = sign * (0.5 + 7.5 * draws[0])
    top = math.frexp(limits.high)[1]
    match fill:
        case "special":
            specials = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0])
            return np.where(draws[2] < 0.6, _pick(specials, draws[2] / 0.6 % 1), ordinary)
        case "extreme":  # Sums overflow near the top, and products near its square root.
            exponents = np.array([top - 3, top - 3, top // 2 - 2, top // 2 - 1, 0, -top // 4])
            return np.asarray(np.ldexp(ordinary * 0.98, _pick(exponents, draws[2])))
        case "tiny":
            exponents = np.array([-top - 2, -top + 2, -top // 2 - 3, 0])
            return np.asarray(np.ldexp(ordinary, _pick(exponents, draws[2])))
        case "close":
            return np.asarray(sign * 300 * (1 + np.floor(draws[0] * 8) * limits.eps))
    return np.asarray(ordinary)


def cast(values: Array, dtype: str) -> Array:
    """Converts as ATen does: floats round to nearest, and integers wrap."""
    if DTYPES[dtype].kind not in (Kind.COMPLEX, Kind.BOOL):
        values = values.real
    with np.errstate(all="ignore"):
        if dtype != "bfloat16":
            return values.astype(dtype)
        single = values.astype(np.float32)
        bits = single.view(np.uint32)
        rounded = (bits + np.uint32(0x7FFF) + (bits >> 16 & 1)) & np.uint32(0xFFFF0000)
        return np.where(np.isnan(single), np.float32("nan"), np.asarray(rounded).view(np.float32))


def to_memory(values: Array, dtype: str) -> Array:
    """The same elements with the bytes that torch stores."""
    return (values.view(np.uint32) >> 16).astype(np.uint16) if dtype == "bfloat16" else values


def from_memory(data: Array, dtype: str) -> Array:
    """Reads bytes, or the output of to_memory. Bools come back as bytes: they may not be 0 or 1."""
    if dtype == "bfloat16":
        return (data.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return data.view("uint8" if dtype == "bool" else dtype)


def word_type(size: int) -> str:
    return f"V{size}" if size > 8 else f"u{size}"


def strided(line: Array, view: View, first: int) -> Array:
    """The view's elements in `line`, where the first of them is at the index `first`."""
    if not view.numel:
        return np.empty(view.shape, line.dtype)
    strides = [stride * line.itemsize for stride in view.strides]
    return np.ndarray(view.shape, line.dtype, line, first * line.itemsize, strides)


def positions(view: View) -> Array:
    """The place in the storage of each element, in the view's shape."""
    places = np.array(view.offset, np.int64)
    for size, stride in zip(view.shape, view.strides, strict=True):
        places = places[..., None] + np.arange(size, dtype=np.int64) * stride
    return places


def resolve(values: Array, view: View) -> Array:
    """Applies the view's lazy conjugation and negation."""
    values = np.conj(values) if view.conj else values
    return np.asarray(-values if view.neg else values)
