"""What the run and the workers of such an op tell each other."""

import math

from msgspec import Struct

from atenport._base.names import Device, Form
from atenport._engine.cases.model import Shape
from atenport._kernels.messages import Pair
from atenport._ports.door import Loadable

WORKER, SCOUT = "atenport._ports.referenced.parties", "atenport._ports.referenced.scout"
INVALID = "invalid"  # The kind of a case that the reference refuses.


class Inquiry(Struct, frozen=True):
    """For a scout: to find the reference and the examples of each of these overloads."""

    manifest: str
    op: str
    leads: tuple[str, ...]
    device: Device
    dtypes: tuple[str, ...]


class Basis(Struct, frozen=True):
    """What one overload is checked against, and on."""

    reference: str
    is_builtin: bool
    examples: tuple[str, ...]


class Cast(Struct, frozen=True):
    """The parties that a worker is to load."""

    loadable: Loadable
    op: str
    pair: Pair


class Making(Struct, frozen=True):
    """A large call, which the function `example` in `file` makes in the worker."""

    file: str
    op: str
    example: str
    name: str
    shape: Shape
    dtype: str
    form: Form
    args: dict[str, str]
    is_huge: bool

    @property
    def numel(self) -> int:
        return math.prod(self.shape)


class Refusal(Struct, frozen=True):
    """The truth about an invalid call."""

    message: str
    written: frozenset[str]
