"""A parity, replay or bench run as plain data, so that it can be done here or in a container."""

from msgspec import Struct

from atenport._base.names import Progress
from atenport._engine.cases.model import Case
from atenport._ports.bench.regressions import require_same_hardware
from atenport._ports.bench.run import run_bench
from atenport._ports.parity import run_parity
from atenport._report.model import Arguments, Result


class Job(Struct):
    arguments: Arguments
    only: Case | None = None  # The case to replay.
    same_hardware_as: Result | None = None

    def perform(self, progress: Progress) -> Result:
        arguments = self.arguments
        if arguments.command != "bench":
            return run_parity(arguments, progress, timed=self.only is None, only=self.only)
        return run_bench(arguments, progress, self._check_hardware)

    def _check_hardware(self, new: Result) -> None:
        if self.same_hardware_as:
            require_same_hardware(self.same_hardware_as, new)
