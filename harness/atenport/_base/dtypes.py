"""ATen's standard dtypes and promotion rules, without torch."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import reduce


class Kind(IntEnum):
    BOOL = 0
    INTEGER = 1
    FLOAT = 2
    COMPLEX = 3


@dataclass(frozen=True)
class Dtype:
    kind: Kind
    size: int
    low: int = 0
    high: float = 1
    eps: float = 0
    smallest: float = 0


def _integer(size: int) -> Dtype:
    return Dtype(Kind.INTEGER, size, -(2 ** (8 * size - 1)), 2 ** (8 * size - 1) - 1)


def _floating(kind: Kind, size: int, fraction_bits: int, max_exponent: int) -> Dtype:
    eps = 2.0**-fraction_bits
    return Dtype(kind, size, 0, (2 - eps) * 2.0**max_exponent, eps, eps * 2.0 ** (1 - max_exponent))


DTYPES = {
    "bool": Dtype(Kind.BOOL, 1),
    "uint8": Dtype(Kind.INTEGER, 1, 0, 255),
    "int8": _integer(1),
    "int16": _integer(2),
    "int32": _integer(4),
    "int64": _integer(8),
    "float16": _floating(Kind.FLOAT, 2, 10, 15),
    "bfloat16": _floating(Kind.FLOAT, 2, 7, 127),
    "float32": _floating(Kind.FLOAT, 4, 23, 127),
    "float64": _floating(Kind.FLOAT, 8, 52, 1023),
    "complex64": _floating(Kind.COMPLEX, 8, 23, 127),
    "complex128": _floating(Kind.COMPLEX, 16, 52, 1023),
}
# A recording may also hold these. They are stored and compared, but never drawn or converted.
_OPAQUE_SIZES = {
    **{"uint16": 2, "uint32": 4, "uint64": 8, "complex32": 4, "float4_e2m1fn_x2": 1},
    **{f"float8_{name}": 1 for name in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")},
}
ITEM_SIZES = {name: dtype.size for name, dtype in DTYPES.items()} | _OPAQUE_SIZES
HALF_TYPES = ("float16", "bfloat16")

_ALIASES = {
    **{"byte": "uint8", "u8": "uint8", "char": "int8", "i8": "int8"},
    **{"short": "int16", "i16": "int16", "int": "int32", "i32": "int32"},
    **{"long": "int64", "i64": "int64", "half": "float16", "fp16": "float16", "f16": "float16"},
    **{"bf16": "bfloat16", "float": "float32", "fp32": "float32", "f32": "float32"},
    **{"double": "float64", "fp64": "float64", "f64": "float64"},
    **{"cfloat": "complex64", "c64": "complex64", "cdouble": "complex128", "c128": "complex128"},
}
_COMPLEX_OF = {"float16": "complex32", "float64": "complex128"}
_NUMBER_DTYPES = {bool: "bool", int: "int64", float: "float32", complex: "complex64"}


def canonical(spelling: str) -> str:
    name = spelling.strip().lower().removeprefix("torch.")
    name = _ALIASES.get(name, name)
    if name not in DTYPES:
        raise ValueError(f"unknown dtype {spelling!r}; the dtypes are {', '.join(DTYPES)}")
    return name


def kind(dtype: str) -> Kind:
    return Kind.COMPLEX if dtype == "complex32" else DTYPES[dtype].kind


def of_number(number: complex) -> str:
    return _NUMBER_DTYPES[type(number)]


def compute_type(dtype: str) -> str:
    return "float32" if dtype in HALF_TYPES else dtype


def promote(a: str, b: str) -> str:
    low, high = sorted((a, b), key=lambda dtype: (kind(dtype), DTYPES[dtype].size))
    if {a, b} == {"uint8", "int8"}:
        return "int16"
    if {a, b} == set(HALF_TYPES):
        return "float32"
    return "complex128" if (low, high) == ("float64", "complex64") else high


def result_type(*ranks: Iterable[str]) -> str:
    """Promotes within each rank. A later rank only counts if it is of a higher kind."""
    result, *others = [reduce(promote, dtypes) for rank in ranks if (dtypes := list(rank))]
    for other in others:
        if (kind(result), kind(other)) == (Kind.FLOAT, Kind.COMPLEX):
            result = _COMPLEX_OF.get(result, "complex64")
        elif kind(other) > kind(result):
            result = other
    return result
