"""Numbers as text, since JSON has no NaN, infinity or complex."""

from functools import lru_cache

from atenport._base.dtypes import DTYPES


class DtypeName(str):
    """The value of a ScalarType argument."""

    def __repr__(self) -> str:
        return f"torch.{self}"


Number = bool | int | float | complex | DtypeName | None

_WORDS: dict[str, Number] = {"none": None, "null": None, "true": True, "false": False}


@lru_cache(maxsize=4096)
def parse_number(text: str) -> Number:
    """The inverse of repr."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if text.startswith("torch.") and (name := text.removeprefix("torch.")) in DTYPES:
        return DtypeName(name)
    for number_type in (int, float, complex):
        try:
            return number_type(text)
        except ValueError:
            continue
    raise ValueError(f"{text!r} is not a number")
