"""What this door's run and its workers tell each other."""

from msgspec import Struct

from atenport._base.names import Device
from atenport._engine.cases.model import Shape

WORKER, SCOUT = "atenport._kernels.parties", "atenport._kernels.scout"
DIGESTED = 1 << 16  # A result with more elements is left out of a digest.
TUNED_KINDS = ("tuned", "benchmark")  # An autotuner chooses their config, as it would for a user.


class Errand(Struct, frozen=True):
    """For a scout: to store these examples, or else OpInfo's for the reference or for `op`."""

    reference: str | None = None
    candidate: str | None = None
    examples: str | None = None
    op: str | None = None
    device: Device = "cpu"
    dtypes: tuple[str, ...] = ()


class Pair(Struct, frozen=True):
    """A kernel and its reference, each as FILE.py:NAME or MODULE:NAME."""

    reference: str
    candidate: str
    examples: tuple[str, ...]
    in_place: str | None = None  # The kernel's in-place form.
    has_out: bool | None = None  # As OpInfo says of the reference.

    @property
    def is_self_check(self) -> bool:
        return self.reference == self.candidate


class Offer(Struct, frozen=True):
    """What a worker finds that the kernel has."""

    in_place: str | None
    has_out: bool
    has_fake: bool


class Habits(Struct, frozen=True):
    """What the reference showed of itself on an example."""

    is_opaque: bool = False  # It may trust its arguments blindly, so it gets no doubtful call.
    can_be_watched: bool = True
    runs_on_cpu: bool = False
    is_pointwise: bool = False
    is_random: bool = False
    gives_nan: bool = False
    written: frozenset[str] = frozenset()
    # It may take an odd size of a dim that it halves, but only by accident.
    split_sizes: tuple[tuple[int, int], ...] = ()


class Sight(Struct, frozen=True):
    """What the reference did with one case."""

    habits: Habits
    results: dict[str, tuple[Shape, str]]  # The shape and dtype of each tensor that it returned.
    largest: int  # The most elements in one of its tensors, intermediates included.
    seconds: float
    digest: int
    doubt: str = ""  # Why the case lies outside its domain.
    left_on_cpu: frozenset[str] = frozenset()  # The results that a GPU's call makes on the host.
    skipped_tuning: bool = False  # An earlier call in this worker did.
