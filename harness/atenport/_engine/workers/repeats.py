"""Compares the results of several calls with the same arguments."""

import itertools
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from atenport._engine.problems import Problem
from atenport._engine.workers.tensors import same_bits


def _leaves(result: Any) -> list[Any]:
    return [result] if isinstance(result, torch.Tensor) else tree_leaves(result)


def same_results(a: Any, b: Any) -> bool:
    """Only tensors are compared."""
    ours, theirs = ([x for x in _leaves(each) if isinstance(x, torch.Tensor)] for each in (a, b))
    return len(ours) == len(theirs) and all(map(same_bits, ours, theirs))


def warm_up(call: Callable[[], Any], arguments: Iterable[torch.Tensor]) -> None:
    """Makes the call with other values, and puts the right ones back as an optimizer would."""
    floats = [x for x in set(arguments) if x.is_floating_point() and x.is_contiguous()]
    originals = [tensor.clone() for tensor in floats]
    with torch.no_grad():
        with suppress(Exception):
            for tensor in floats:
                tensor.mul_(0.5)
            call()
        for tensor, original in zip(floats, originals, strict=True):
            tensor.copy_(original)


def reuse(results: list[Any], arguments: Iterable[torch.Tensor]) -> Problem | None:
    """No two calls' results may share memory, but for an argument's."""
    given = {tensor.untyped_storage().data_ptr() for tensor in arguments}
    spans = sorted(
        (tensor.data_ptr(), tensor.data_ptr() + tensor.nbytes, call)
        for call, result in enumerate(results, 1)
        for tensor in _leaves(result)
        if isinstance(tensor, torch.Tensor) and tensor.layout == torch.strided and tensor.numel()
        if tensor.untyped_storage().data_ptr() not in given
    )
    for (_, end, first), (start, _, second) in itertools.pairwise(spans):
        if start < end and first != second:
            earlier, later = sorted((first, second))
            return Problem("reuses-result", f"call {later} overwrites the result of call {earlier}")
    return None
