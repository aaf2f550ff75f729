"""A run as plain data, so that it can be done here or in a container."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, TypeVar

from msgspec import Struct, convert

from atenport._base.errors import AtenportError, UsageError
from atenport._base.names import Progress
from atenport._container.mounts import SCRATCH, Mounts, sources_for
from atenport._engine.cases.model import Case
from atenport._engine.recordings.header import Recording
from atenport._kernels.request import settle_kernel
from atenport._kernels.run import run_kernel
from atenport._migration.results import Checked
from atenport._migration.workspace import Migration, find
from atenport._ports.bench.regressions import require_same_hardware
from atenport._ports.bench.run import run_bench
from atenport._ports.parity import run_parity
from atenport._ports.request import select_ops
from atenport._report.environment import own_version
from atenport._report.model import Arguments, Container, Result

T = TypeVar("T", covariant=True)


class AnyJob(Protocol[T]):
    arguments: Arguments

    def prepare(self) -> None:
        """On this machine, and first: a mistake should not cost the building of an image."""

    def sources(self) -> Mounts: ...

    def perform(self, progress: Progress) -> T: ...

    def received(self, outcome: Any, image: Container) -> T:
        """What `perform` gave in a container of that image, from its JSON."""


class Job(Struct, tag=True):
    """A parity, replay or bench run."""

    arguments: Arguments
    only: Case | None = None  # The case to replay.
    same_hardware_as: Result | None = None

    def prepare(self) -> None:
        (settle_kernel if self.arguments.is_of_any_kernel else select_ops)(self.arguments)

    def sources(self) -> Mounts:
        arguments = self.arguments
        others = filter(None, (arguments.reference, arguments.examples, arguments.where))
        mounts = [
            sources_for(arguments.workspace, address, with_current=False)
            for address in (arguments.candidate, *others)
        ]
        in_a_folder = next((each for each in mounts if each.working_folder != SCRATCH), mounts[0])
        return replace(
            in_a_folder, mounts={k: v for each in mounts for k, v in each.mounts.items()}
        )

    def perform(self, progress: Progress) -> Result:
        arguments = self.arguments
        if arguments.is_of_any_kernel:
            return run_kernel(arguments, progress, not self.only, self.only, self._check_hardware)
        if arguments.command != "bench":
            return run_parity(arguments, progress, timed=self.only is None, only=self.only)
        return run_bench(arguments, progress, self._check_hardware)

    def received(self, outcome: Any, image: Container) -> Result:
        return _from_image(convert(outcome, Result), image)

    def _check_hardware(self, new: Result) -> None:
        if self.same_hardware_as:
            require_same_hardware(self.same_hardware_as, new)


class MigrationJob(Struct, tag=True):
    """A check of a migration, which it only reads. Its `ops` are patterns of entry points."""

    arguments: Arguments
    only: Case | None = None  # The case to replay.
    timed: bool = False

    @property
    def migration(self) -> Migration:
        return Migration(find(Path(self.arguments.workspace or ".")))

    def prepare(self) -> None:
        migration = self.migration
        # These restore a deleted tree, which a container could not.
        migration.pinned()
        migration.working_copy()
        on_cuda = any(call.header.device == "cuda" for call in self._calls())
        if self.arguments.sanitize and not on_cuda:
            raise UsageError("--sanitize watches CUDA kernels, so record a call on a GPU first.")

    def sources(self) -> Mounts:
        """With the current folder, where the user's code may open a data file."""
        root, against = self.migration.root, self.arguments.against
        if against and Path(against).is_dir():
            return sources_for(None, None, with_current=True, trees=[root, Path(against)])
        return sources_for(None, against, with_current=True, trees=[root])

    def perform(self, progress: Progress) -> Checked:
        from atenport._migration.workbench import workbench

        with workbench(self.migration, progress) as bench:
            bench.asked, bench.replayed = self.arguments, self.only
            bench.timed = self.timed and not self.arguments.sanitize
            try:
                if self.arguments.against:
                    bench.against(self.arguments.against, self._calls())
                else:
                    bench.working_copy(self._calls())
            except AtenportError:
                if not bench.checked.no_build:  # That is a verdict, which the caller has to get.
                    raise
            return bench.checked

    def received(self, outcome: Any, image: Container) -> Checked:
        checked = convert(outcome, Checked)
        if checked.summary and checked.summary.run:
            _from_image(checked.summary.run, image)
        return checked

    def _calls(self) -> list[Recording]:
        from atenport._migration.steps import select

        calls = self.migration.calls()
        if not self.only:
            return select(calls, self.arguments.ops)
        if own := [call for call in calls if call.path.name == self.only.recording]:
            return own
        raise UsageError(f"The case takes its values from {self.only.recording}, which is gone.")


def _from_image(result: Result, image: Container) -> Result:
    result.environment.container, result.environment.atenport = image, own_version()
    return result
