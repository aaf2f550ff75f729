"""A workbench for porting PyTorch kernels from TH and THC to ATen.

The public modules are this one, `atenport.ops`, `atenport.spec` and `atenport.testing`.
"""

import os
from collections.abc import Iterable

from atenport import ops
from atenport._base.errors import AtenportError
from atenport._kernels.call import example
from atenport._ports.check import Report, check
from atenport._ports.enable import Enabled, disable, enable

__all__ = [
    "AtenportError",
    "Enabled",
    "Report",
    "check",
    "disable",
    "enable",
    "example",
    "load",
    "ops",
]


def load(
    workspace: str | os.PathLike[str] | None = None,
    ops: Iterable[str] | None = None,
    *,
    devices: Iterable[str] | None = None,
) -> None:
    """Builds what is missing, and registers the ops with torch. The default is all bundled ops.

    They appear under `torch.ops.atenport_legacy`, `torch.ops.atenport_ported` and, routed as the
    manifest says, `torch.ops.atenport`. Loading an op again does nothing. An implementation that
    does not build is an error if an op dispatches to it, and otherwise a warning.

    CUDA code is built at the first call with a CUDA tensor, or now if `devices` has "cuda".
    """
    from atenport._ports import load as _load

    _load.load(workspace, ops, devices)
