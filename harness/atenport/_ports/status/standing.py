"""Whether what was last seen of an implementation holds for today's sources."""

import shlex
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from atenport._base.files import BUNDLED
from atenport._base.names import PORTED, Device
from atenport._ports.manifest.model import Op
from atenport._ports.status.records import LastParity, LastTiming, last
from atenport._ports.status.sources import sources_hash


@dataclass
class Standing:
    op: Op
    device: Device
    implementation: str

    @cached_property
    def sources(self) -> str:
        return sources_hash(self.op, self.device, self.implementation)

    @cached_property
    def parity(self) -> LastParity | None:
        return last(LastParity, self.op, self.device, self.implementation)

    @cached_property
    def timing(self) -> LastTiming | None:
        return last(LastTiming, self.op, self.device, self.implementation)

    @property
    def verdict(self) -> Literal["none", "stale", "pass", "fail"]:
        if self.parity is None:
            return "none"
        if self.parity.sources != self.sources:
            return "stale"
        return "pass" if self.parity.passed else "fail"

    @property
    def parity_command(self) -> str:
        """The run that could give a pass. After a failure, it has to meet the same cases."""
        words = ["atenport", "parity", "--op", self.op.name, "--device", self.device]
        if self.op.family.workspace != BUNDLED:
            words += ["--workspace", str(self.op.family.workspace)]
        if self.implementation != PORTED:
            words += ["--implementation", self.implementation]
        if self.verdict == "fail" and (failed := self.parity):
            words += ["--level", failed.level] * (failed.level != "default")
            words += ["--seed", str(failed.seed)] * bool(failed.seed)
            if failed.level == "full":  # With time to spare, for a machine that is busier now.
                words += ["--budget", f"{2 * failed.budget:g}"]
            words += ["--sanitize"] * failed.sanitize
        return shlex.join(words)
