"""Makes torch's own functions run on the ports, and undoes it. Importing this imports no torch."""

import os
import threading
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Self

from atenport._base.errors import UsageError
from atenport._base.names import Device

if TYPE_CHECKING:
    from atenport._ports.overrides import Key, Override

_lock = threading.RLock()
_active: list["Enabled"] = []  # Oldest first. Where two have one op, the newer serves it.
_installed: list[tuple["Enabled", "Override"]] = []


class Enabled:
    """What one call of `enable()` did. Printed, it is a table of its ops and their calls."""

    def __init__(self, overrides: list["Override"], reasons: dict["Key", str]) -> None:
        self._overrides = overrides
        self._earlier_calls: tuple[Counter[str], Counter[str]] = Counter(), Counter()
        self.ops: dict[str, tuple[str, ...]] = {}
        """The ops that it took, with their devices."""
        for op, device in dict.fromkeys((each.op, each.device) for each in overrides):
            self.ops[op] = (*self.ops.get(op, ()), device)
        self.skipped = reasons
        """For each op and device that it did not take, the reason."""

    @property
    def ported_calls(self) -> Counter[str]:
        """How often each op has run on its port."""
        return self._calls()[0]

    @property
    def builtin_calls(self) -> Counter[str]:
        """How often each op has been passed on to torch's kernel."""
        return self._calls()[1]

    def disable(self) -> None:
        """Undoes this call of `enable()`, and no other."""
        with _lock:
            if self in _active:
                _activate([each for each in _active if each is not self])

    def __enter__(self) -> Self:
        with _lock:
            if self not in _active:
                _activate([*_active, self])
        return self

    def __exit__(self, *_: object) -> None:
        self.disable()

    def __repr__(self) -> str:
        ported, builtin = self._calls()
        width = max(map(len, ["op", *self.ops]))
        lines = [f"{'op':{width}}  {'devices':9}  on the port  on torch's kernel"]
        for op, devices in self.ops.items():
            lines.append(f"{op:{width}}  {', '.join(devices):9}  {ported[op]:11}  {builtin[op]:17}")
        by_reason: dict[tuple[Device, str], list[str]] = {}
        for (op, device), reason in self.skipped.items():
            by_reason.setdefault((device, reason), []).append(op)
        for (device, reason), ops in by_reason.items():
            lines.append(f"Not taken on {device}: {', '.join(ops)} ({reason})")
        return "\n".join(lines)

    def _calls(self) -> tuple[Counter[str], Counter[str]]:
        from atenport._ports.overrides import count_calls

        with _lock:
            ported, builtin = (counter.copy() for counter in self._earlier_calls)
            for (owner, override), counts in zip(_installed, count_calls(), strict=True):
                if owner is self:
                    ported[override.op] += counts[0]
                    builtin[override.op] += counts[1]
        return +ported, +builtin


def enable(
    ops: Iterable[str] | None = None,
    *,
    workspace: str | os.PathLike[str] | None = None,
    devices: Iterable[str] | None = None,
    min_elements: int | None = None,
) -> Enabled:
    """Makes torch's functions, methods and operators run on the ports, in every thread.

    It builds what is missing. That lasts until `disable()`, or to the end of a `with` block. The
    default is every bundled op, on the CPU and on the GPUs if their code can be built. A call that
    does not suit a port goes to torch's kernel, as does one whose tensors all have fewer than
    `min_elements` elements. By default each op's manifest gives that number.
    """
    from atenport._ports.overrides import prepare

    if min_elements is not None and not (type(min_elements) is int and 0 <= min_elements < 1 << 63):
        raise UsageError(f"min_elements is a whole number, 0 or more, not {min_elements!r}.")
    return Enabled(*prepare(workspace, ops, devices, min_elements)).__enter__()


def disable() -> None:
    """Undoes every call of `enable()`."""
    with _lock:
        if _active:
            _activate([])


def _activate(wanted: list[Enabled]) -> None:
    from atenport._ports.overrides import install

    for each in _active:
        each._earlier_calls = each._calls()
    newest = {
        (override.builtin, override.overload, override.device): (each, override)
        for each in wanted
        for override in each._overrides
    }
    _active[:], _installed[:] = wanted, newest.values()
    install(override for _, override in _installed)
