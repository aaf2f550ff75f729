"""In the prober: checks an op's schema and fake kernel against one real call, and compiles it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
import torch._dynamo
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from atenport._base.errors import first_line
from atenport._engine.recordings.portable import flatten
from atenport._engine.workers.fakes import _difference, _has_fake
from atenport._migration.stable.proof.observations import Sighting

Run = Callable[[dict[str, Any]], Any]
Fresh = Callable[[], dict[str, Any]]


class _Watch(TorchDispatchMode):
    """Ends a call at its first op that is not torch's own."""

    op: Any = None
    marked: tuple[Any, ...] = ()  # The tensors that its schema says it writes.

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op.namespace in ("aten", "prim"):
            return op(*args, **(kwargs or {}))
        declared = op._schema.arguments
        given = dict(zip((each.name for each in declared), args, strict=False)) | (kwargs or {})
        self.op = op
        self.marked = tuple(tree_leaves([given.get(a.name) for a in declared if a.is_write]))
        raise InterruptedError


def verify(sighting: Sighting, run: Run, fresh: Fresh, real: Any) -> None:
    arguments = fresh()
    with suppress(InterruptedError), _Watch() as watch:  # type: ignore[no-untyped-call]
        run(arguments)
    if watch.op is None:
        return
    for name in sighting.written:
        if not any(
            x is marked for x in tree_leaves(arguments[f"${name}"]) for marked in watch.marked
        ):
            sighting.fault = f"it writes argument {name}, which its schema does not mark with (a!)"
            return
    sighting.has_fake = _has_fake(watch.op) and not sighting.resizes
    if not sighting.has_fake:
        return
    mode = FakeTensorMode(shape_env=ShapeEnv(), static_shapes=True)
    fakes = tree_map_only(torch.Tensor, mode.from_tensor, fresh())
    try:
        with torch.no_grad():
            with mode:
                faked = run(fakes)
            sighting.fault = _compared("its fake kernel", faked, real, sighting)
            if sighting.change == "recorded" and not sighting.fault:
                torch._dynamo.reset()
                compiled = torch.compile(run, fullgraph=True, backend="aot_eager")(fresh())
                sighting.fault = _compared("torch.compile", compiled, real, sighting)
    except Exception as error:
        if sighting.change == "recorded":
            sighting.fault = f"it does not compile: {type(error).__name__}: {first_line(error)}"
        else:  # To refuse a call that nobody made gives no wrong answer.
            sighting.has_fake = False


def _compared(what: str, found: Any, real: Any, sighting: Sighting) -> str:
    ours, theirs = dict(flatten(found, "the result")), dict(flatten(real, "the result"))
    for name in theirs | ours:
        if difference := _difference(ours.get(name), theirs.get(name)):
            shapes = ", ".join(str(form.shape) for form in sighting.tensors.values())
            return f"for tensors of {shapes}, {what} gives {name} {difference}"
    return ""
