"""In a worker of its own: finds a run's examples, and stores them."""

from dataclasses import dataclass
from typing import Any

import msgspec
import torch

from atenport._base.errors import AtenportError, UsageError, described
from atenport._engine.workers import callables
from atenport._engine.workers.protocol import Ready, Setup
from atenport._kernels import opinfo
from atenport._kernels.call import ExampleCall
from atenport._kernels.messages import Errand, Pair
from atenport._kernels.storing import as_examples, store_all


@dataclass
class Scouted:
    ready: Ready


def load(setup: Setup) -> Scouted:
    return Scouted(Ready(facts=_found(msgspec.convert(setup.sources, Errand))))


def _found(errand: Errand) -> Any:
    if errand.op:
        return opinfo.pair_for_op(errand.op, errand.device, errand.dtypes)
    if not (errand.reference and errand.candidate):
        return opinfo.op_names()
    pair = Pair(errand.reference, errand.candidate, ())
    reference = callables.find(pair.reference)[0]
    if not errand.examples:
        return opinfo.pair_for_function(pair, reference, errand.device, errand.dtypes)
    candidate = callables.find(pair.candidate)[0]
    examples = examples_at(errand.examples)
    return Pair(pair.reference, pair.candidate, tuple(store_all(examples, reference, candidate)))


def examples_at(address: str) -> list[ExampleCall]:
    torch.manual_seed(0)  # So that every shard, and a replay, gets the same examples.
    try:
        return as_examples(callables.find_object(address))
    except AtenportError:
        raise
    except Exception as error:
        raise UsageError(f"{address} raises {described(error)}") from None
