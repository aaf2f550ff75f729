"""Turns several runs of a trusted party into an answer: its values, and their bounds."""

from typing import Any

import torch

from atenport._engine.recordings.portable import (
    Answer,
    Json,
    Outputs,
    describe,
    distance,
    pack,
    widened,
)

FORMAT = "atenport-answer/1"
_NOISE_FACTOR = 4  # A few runs seldom show the worst order of a sum.
_MOST_NOISE = 1 / 32  # Of an element's size and a typical one's. No noise excuses more.
_WIDEST_TERMS = 1000  # Times a typical element. Anything larger is taken for a sentinel.
_HALF_ULPS = 1 / 32  # Half types compute in float32, and are rounded only a few times.


class Spread:
    """How far the original's runs lie from its first."""

    def __init__(self, first: Outputs, arguments: list[str]) -> None:
        self._first, self._arguments = first, arguments
        self.written = list(first.changed)
        self.erratic = ""  # Why the runs cannot even be compared.
        self.mostly_noise = False  # Set by answer().
        self._apart: dict[str, torch.Tensor] = {}

    def add(self, run: Outputs) -> None:
        self.written += [name for name in run.changed if name not in self.written]
        for name, first in self._outputs().items():
            if (found := describe(run.values.get(name))) != describe(first):
                self.erratic = f"{name} is {describe(first)} in one run and {found} in another"
            elif isinstance(first, torch.Tensor | float):
                apart = distance(widened(run.values[name]), widened(first))
                self._apart[name] = torch.maximum(apart, self._apart.get(name, apart))

    def _outputs(self) -> Json:
        return {
            name: value
            for name, value in self._first.values.items()
            if name in self.written or name not in self._arguments
        }

    @property
    def varies(self) -> bool:
        return any(bool(apart.any()) for apart in self._apart.values())

    def answer(self, ulps: float, facts: Json) -> tuple[bytes, float, str]:
        """The archive, the largest rounding noise, and what varies by more than rounding.

        `facts` go into its header."""
        outputs, tolerances, free, unstable, noises = self._outputs(), {}, {}, [], [0.0]
        for name, apart in self._apart.items():
            relative, typical, limit = _rounding(outputs[name], ulps)
            scale = widened(outputs[name]).abs().nan_to_num(0, 0) + typical if relative else 1
            racing = (apart > limit) | (apart / scale > _MOST_NOISE / 2)
            noise = apart.masked_fill(racing, 0)
            noises.append(_largest(noise))
            # A race that reached these elements may reach as many others next time.
            spare = int(racing.sum())
            self.mostly_noise |= 2 * spare > apart.numel()
            tolerances[name] = {
                "relative": relative,
                "typical": typical,
                "noise": _NOISE_FACTOR * noises[-1],
                "noise_share": min(_NOISE_FACTOR * _largest(noise / scale), _MOST_NOISE),
                "spare": spare,
            }
            if spare:
                free[name] = racing
                unstable.append(f"{name} varies in {spare} of {apart.numel()} elements")
        untouched = [name for name in self._arguments if name not in self.written]
        header = {"format": FORMAT, "untouched": untouched, "written": self.written, **facts}
        values = {"outputs": {name: _dense(v) for name, v in outputs.items()}, "free": free}
        return pack(header | {"tolerances": tolerances}, values), max(noises), "; ".join(unstable)


def _largest(values: torch.Tensor) -> float:
    return float(values.max()) if values.numel() else 0.0


def _dense(value: Any) -> Any:
    return value.detach().contiguous() if isinstance(value, torch.Tensor) else value


def _rounding(
    value: torch.Tensor | float, ulps: float
) -> tuple[float, float, torch.Tensor | float]:
    """The relative error that rounding explains, a typical size, and the noise that it cannot.

    An element may be small because its terms cancelled, so it is also allowed the error of a
    typical element. The median of the distinct sizes is typical even among sentinels such as 1e10.
    """
    dtype = value.dtype if isinstance(value, torch.Tensor) else torch.float32
    if not (dtype.is_floating_point or dtype.is_complex):
        return 0, 0, 0
    info = torch.finfo(dtype)
    relative = ulps * info.eps * (_HALF_ULPS if info.bits < 32 else 1)
    sizes = widened(value).abs().nan_to_num(0, 0)
    distinct = sizes[sizes > 0].unique()
    typical, largest = (float(distinct.median()), float(distinct[-1])) if len(distinct) else (0, 0)
    scale = (sizes + _WIDEST_TERMS * typical).clamp(max=largest)
    return relative, max(typical, info.tiny), max(1e-3, 32 * info.eps) * scale


def excusing(answer: Answer, outputs: Outputs) -> bytes:
    """The same answer, but for the elements that are wrong in `outputs`."""
    free = dict(answer.free)
    for name, errors in answer.errors(outputs).items():
        if (wrong := errors > 1).any():
            free[name] = wrong | free.get(name, wrong)
    return pack(answer.header, {"outputs": answer.values, "free": free})
