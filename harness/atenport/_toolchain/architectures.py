"""Which GPU architectures to compile for, and whether the result runs on a given GPU."""

import os
import re
from collections.abc import Collection, Iterable
from typing import NamedTuple, Self

from atenport._base.errors import SetupError

VARIABLE = "TORCH_CUDA_ARCH_LIST"
OLDEST = 70  # A kernel's large constant parameters need Volta.
_WITHOUT_GPU = "8.0+PTX"
_NAMED = {
    "Kepler+Tesla": "3.7",
    "Kepler": "3.5+PTX",
    "Maxwell+Tegra": "5.3",
    "Maxwell": "5.0 5.2+PTX",
    "Pascal": "6.0 6.1+PTX",
    "Volta+Tegra": "7.2",
    "Volta": "7.0+PTX",
    "Turing": "7.5+PTX",
    "Ampere+Tegra": "8.7",
    "Ampere": "8.0 8.6+PTX",
    "Ada": "8.9+PTX",
    "Hopper": "9.0+PTX",
    "Blackwell+Tegra": "11.0",
    "Blackwell": "10.0 10.3 12.0 12.1+PTX",
    "Rubin": "10.7+PTX",
}


class Architecture(NamedTuple):
    number: int  # 86 for compute capability 8.6.
    suffix: str = ""  # With "a" the code runs on that architecture alone, with "f" on its family.
    with_ptx: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := re.fullmatch(r"(\d+)\.(\d)([af]?)(\+PTX)?", text)):
            raise SetupError(
                f"Cannot read {text!r} in {VARIABLE}. Write it like '8.0;9.0+PTX' or 'Ampere'."
            )
        return cls(int(found[1] + found[2]), found[3], bool(found[4]))

    @property
    def flags(self) -> list[str]:
        code = f"{self.number}{self.suffix}"
        targets = [f"sm_{code}", *([f"compute_{code}"] if self.with_ptx else [])]
        return [f"-gencode=arch=compute_{code},code={target}" for target in targets]

    def runs_on(self, gpu: int) -> bool:
        if gpu < self.number or self.suffix == "a":
            return gpu == self.number
        return gpu // 10 == self.number // 10 or (self.with_ptx and not self.suffix)


def chosen(gpus: Iterable[str], known: Collection[int]) -> list[Architecture]:
    """Of the `known` ones, those that the user lists, or else those for these GPUs."""
    usable = sorted(number for number in known if number >= OLDEST)
    if words := os.environ.get(VARIABLE, "").replace(";", " ").split():
        listed = (Architecture.parse(t) for word in words for t in _NAMED.get(word, word).split())
        found = [_closest(each, usable) for each in listed]
    else:
        found = [_closest(Architecture.parse(gpu), usable) for gpu in sorted(gpus)]
    if words and not any(found):
        raise SetupError(
            f"{VARIABLE} has only architectures that are too old for this nvcc. "
            f"Unset it, or add {as_text(min(usable, default=OLDEST))} or newer."
        )
    return list(dict.fromkeys(filter(None, found))) or [Architecture.parse(_WITHOUT_GPU)]


def as_text(number: int) -> str:
    return f"{number // 10}.{number % 10}"


def _closest(wanted: Architecture, usable: list[int]) -> Architecture | None:
    """For one that is newer than nvcc, the driver compiles an earlier one's PTX."""
    if wanted.number in usable:
        return wanted
    earlier = [number for number in usable if number < wanted.number]
    return Architecture(earlier[-1], with_ptx=True) if earlier else None
