"""The names that old torch had and today's lacks, from the table in removed.tsv."""

import csv
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

Kind = Literal["header", "macro", "name", "member", "th", "module", "python", "method"]


class Removed(NamedTuple):
    last: str  # The last of the compared versions that had it.
    cover: tuple[str, ...]  # Of "finding", "rewrite" and "stand-in".

    @property
    def note(self) -> str:
        return f"last seen in PyTorch {self.last}"


@cache
def removed(kind: Kind) -> dict[str, Removed]:
    with Path(__file__).with_suffix(".tsv").open(newline="") as file:
        rows = csv.reader((line for line in file if line.startswith(f"{kind}\t")), delimiter="\t")
        return {name: Removed(last, tuple(cover.split())) for _, name, last, cover in rows}
