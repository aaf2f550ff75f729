"""Traits: names for what is unusual about a case.

A declared difference picks its cases by them. A shrunk case keeps only those that its fault needs,
so they also group findings by cause, and suggest the kind of fault.
"""

from collections.abc import Collection, Iterator
from typing import get_args

from atenport._engine.cases.layouts import contiguous
from atenport._engine.cases.model import Case, IndexFill, View

# Each with the kind of fault that it suggests, the most telling first.
FAULT_OF_TRAIT = {
    "side-stream": "stream: the kernel does not run on the current stream",
    "graph": "stream: the call cannot be captured in a CUDA graph",
    "other-gpu": "device: there is no device guard",
    "invalid": "lost check",
    "warmed": "state: something is kept from an earlier call with the same tensors",
    "fake-call": "fake kernel: it does not describe the real result",
    "expanded-gradient": "gradient: an incoming one with zero strides",
    "strided-gradient": "gradient: the layout of the incoming one",
    "backward": "gradient: the backward formula, or what it reads",
    "poisoned": "unwritten output: what the memory held before shows through",
    "repeated-member": "lists: a tensor occurs twice",
    "mixed-devices": "lists: members are on different devices",
    "mixed-list": "lists: members have different dtypes",
    "long-list": "lists: more members than one launch holds",
    "repeated-indices": "index: one occurs twice",
    "negative-indices": "index: negative values",
    "cpu-operand": "device: a 0-dim CPU operand is mishandled",
    "lazy-bits": "metadata: the conjugate or negative bit is ignored",
    "huge": "32-bit index: the element count overflows",
    "wide-offsets": "32-bit index: an offset overflows",
    "expanded-output": "aliasing: the output overlaps itself",
    "partial-overlap": "aliasing: the output overlaps an input",
    "aliased": "aliasing: the output is an input",
    "resized-output": "output layout: out= of another shape is not resized",
    "empty": "empty tensor",
    "zero-dim": "0-dim tensor",
    "extreme-scalar": "extreme scalar",
    "special-values": "NaN, infinity or signed zero",
    "extreme-values": "precision: an intermediate overflows or is too narrow",
    "tiny-values": "precision: an intermediate underflows, or an epsilon is misplaced",
    "close-values": "precision: cancellation",
    "decisive-element": "reduction: an element is left out",
    "first-decides-values": "reduction: the first element is left out, or overflows",
    "last-decides-values": "tail: the last element is left out, or overflows",
    "nan-values": "NaN is not passed on, or spreads",
    "infinite-values": "infinity",
    "masked-values": "minus infinity, as in a mask",
    "large-values": "range: an intermediate overflows",
    "vast-values": "range: an intermediate overflows",
    "small-values": "small values: a misplaced epsilon, or cancellation",
    "zero-values": "zeros: a division by zero, or a threshold",
    "sparse-values": "zeros: a division by zero, or a threshold",
    "tied-values": "ties, or a threshold",
    "signed-values": "negative values",
    "below-zero-values": "negative values: a maximum that starts from zero, or padding",
    "swamped-values": "precision: an accumulator is too narrow, and loses small terms",
    "swamped-squares-values": "precision: an accumulator is too narrow, and loses small terms",
    "positive-values": "positive values: an accumulator that is too narrow, or padding",
    "spanning-values": "index: one at an end of its range",
    "other-argument": "formula: an argument is ignored",
    "mixed-dtypes": "promotion",
    "scalar-promotes": "promotion",
    "strided-output": "output layout",
    "expanded-input": "input layout: zero strides",
    "broadcast": "input layout: broadcasting",
    "strided-input": "input layout",
    "offset": "alignment or storage offset",
    "dtype-argument": "promotion",
    "several-members": "lists: a member other than the first",
    "default-argument": "formula: a default argument",
    "untied": "size: dims that are equal in the example are taken to be equal",
    "many-elements": "launch limit, tail or carry",
    "batched": "batch dims",
    "other-values": "formula: the example's own values hide it",
}


def _is_strided(view: View) -> bool:
    """Size-1 dims count too: a kernel can go wrong by trusting their strides."""
    return view.numel > 0 and view.strides != contiguous(view.shape)[0]


def plain_traits(
    case: Case, names: Collection[str], written: Collection[str], blank: Collection[str] = ()
) -> Iterator[str]:
    """Those that the recipe of the tensors `names` shows, whatever the op."""
    storages = [case.storage(name) for name in names]
    views = [case.tensors[name] for name in names]
    inputs = [case.tensors[name] for name in names if name not in blank]
    read_only = [case.tensors[name] for name in names if name not in written]
    outputs = [case.tensors[name] for name in names if name in written]
    layout = case.backward.layout if case.backward else "contiguous"
    holding = {
        "fake-call": case.fake,
        "warmed": case.warmed,
        "backward": case.backward,
        "expanded-gradient": layout.startswith("expanded"),
        "strided-gradient": layout != "contiguous",
        "lazy-bits": any(view.conj or view.neg for view in views),
        "huge": case.numel >= 2**31 or case.copies,
        "wide-offsets": any(view.end >= 2**31 for view in views),
        "expanded-output": any(view.is_expanded for view in outputs),
        "empty": any(not view.numel for view in inputs),
        "zero-dim": any(not view.shape for view in inputs),
        "decisive-element": any(storage.spikes for storage in storages),
        "strided-output": any(map(_is_strided, outputs)),
        "expanded-input": any(view.is_expanded for view in read_only),
        "strided-input": any(map(_is_strided, read_only)),
        "offset": any(view.offset for view in views),
        "many-elements": case.numel > 16,
        "batched": any(len(view.shape) > 2 for view in inputs),
    }
    yield from (trait for trait, holds in holding.items() if holds)
    for fill in {storage.fill for storage in storages} - {"ordinary"}:
        yield f"{fill}-indices" if fill in get_args(IndexFill) else f"{fill}-values"
    if case.context != "plain":
        yield case.context
