"""What running a build shows, as plain data."""

from typing import Literal

from msgspec import Struct

Target = Literal["aten", "stable"]


class Fake(Struct, frozen=True):
    """A fake kernel's body. `$0` is the first argument, and `$name` one given by keyword."""

    checks: tuple[str, ...]
    results: tuple[str, ...]
    is_differentiable: bool  # Autograd follows the ATen calls in the real one.


class Learnt(Struct, frozen=True):
    """Of one native function of the original."""

    name: str
    sources: tuple[str, ...]  # Of its module. Empty if a rewrite makes its bindings.
    written: frozenset[str]  # Arguments, by position or keyword.
    resizes: bool  # It gives an argument another shape.
    fake: Fake | None


class CheckedOp(Struct):
    entry: str
    cases: int = 0  # In which its fake kernel was compared.
    no_fake: str = ""  # Why it has none.
    fault: str = ""
    not_run: str = ""


class OtherTorch(Struct):
    python: str
    torch: str = ""
    cases: int = 0
    faults: list[str] = []
    not_run: list[str] = []


class Proof(Struct):
    symbols: list[str]  # Of torch's C++ or of Python's full API. If there are any, nothing is run.
    is_due: bool  # No step is left that would remove them.
    ops: list[CheckedOp] = []
    torches: list[OtherTorch] = []

    @property
    def faults(self) -> list[str]:
        found = [f"{op.entry}: {op.fault}" for op in self.ops if op.fault]
        found += [f"torch {each.torch}: {f}" for each in self.torches for f in each.faults]
        if self.symbols and self.is_due:
            names = ", ".join(self.symbols[:3]) + ", ..." * (len(self.symbols) > 3)
            found.append(f"the binary needs {len(self.symbols)} unstable symbol(s): {names}")
        return found

    @property
    def missed(self) -> list[str]:
        found = [f"{op.entry}: {op.not_run}" for op in self.ops if op.not_run]
        return found + [f"{each.python}: {why}" for each in self.torches for why in each.not_run]
