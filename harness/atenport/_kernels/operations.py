"""What a reference's ATen operations do to rounding, and where torch leaves their answer open."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch._ops import OpOverload


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


UNINITIALISED = _names("empty empty_like empty_strided empty_permuted new_empty new_empty_strided")
_BLANKS = UNINITIALISED | _names(
    "zeros zeros_like new_zeros ones ones_like new_ones full full_like new_full clone _to_copy"
)
_SELECTIONS = _names("topk sort argmax argmin max min kthvalue median nanmedian mode")
# These move, pick or compare. An operation that is missing here only gets more room than it needs.
_EXACT = (_BLANKS | _SELECTIONS) | _names(
    """
    _local_scalar_dense _unique2 _unsafe_view abs all amax amin aminmax any as_strided_scatter
    bucketize cat ceil clamp clamp_max clamp_min constant_pad_nd copy copysign count_nonzero
    diag_embed diagonal_scatter embedding eq equal eye fill flip floor fmax fmin gather ge gt
    hardtanh index index_copy index_fill index_select isin isinf isnan isneginf isposinf le
    logical_and logical_not logical_or logical_xor lt masked_fill masked_scatter masked_select
    maximum minimum nan_to_num ne neg nonzero pixel_shuffle pixel_unshuffle reflection_pad1d
    reflection_pad2d relu repeat repeat_interleave replication_pad1d replication_pad2d resize roll
    rot90 round scalar_tensor searchsorted select_scatter set sgn sign signbit slice_scatter stack
    take threshold tril triu trunc unique_consecutive unique_dim where zero
    """
)
# A kernel for one of these works through its formula, so the terms of that have to be disturbed.
_FUSED = _names(
    """
    _fused_rms_norm _fused_rms_norm_backward _log_softmax _log_softmax_backward_data _safe_softmax
    _softmax _softmax_backward_data binary_cross_entropy_with_logits gelu gelu_backward logsumexp
    mish_backward native_batch_norm_backward native_group_norm native_group_norm_backward
    native_layer_norm native_layer_norm_backward sigmoid_backward silu_backward tanh_backward
    """
)
_PRODUCTS = _names(
    "mm addmm bmm baddbmm addbmm mv addmv convolution convolution_backward _addmm_activation"
)
_MAY_DRAW = re.compile("attention|rnn|rrelu")


@dataclass(frozen=True)
class Operation:
    name: str  # That of its functional form.
    parameters: tuple[str, ...]
    written: frozenset[str]
    is_view: bool
    is_exact: bool
    is_pointwise: bool
    is_foreign: bool
    is_random: bool
    selects: bool
    default_dim: int | None

    @property
    def is_fused(self) -> bool:
        return self.name in _FUSED and not self.written

    @property
    def is_product(self) -> bool:
        return self.name in _PRODUCTS

    @property
    def convolves(self) -> bool:
        return self.name.startswith("convolution")

    @property
    def may_be_a_blank(self) -> bool:
        return self.name in _BLANKS

    @property
    def leaves_torch(self) -> bool:
        return self.name in ("lift_fresh", "_local_scalar_dense")

    def written_in(self, given: dict[str, Any]) -> frozenset[str]:
        """Batch norm's schemas do not say that it updates its statistics."""
        updates = "batch_norm" in self.name and "backward" not in self.name
        return self.written | {"running_mean", "running_var"} if updates else self.written


@cache
def kind_of(op: OpOverload) -> Operation:
    schema, name = op._schema, op.overloadpacket.__name__.removesuffix("_")
    written = frozenset(each.name for each in schema.arguments if each.is_write)
    dims = [each.default_value for each in schema.arguments if each.name == "dim"]
    is_aten = op.namespace == "aten"
    return Operation(
        name=name if is_aten else "",
        parameters=tuple(each.name for each in schema.arguments),
        written=written,
        is_view=op.is_view or torch.Tag.inplace_view in op.tags and "resize" not in name,
        is_exact=is_aten and name in _EXACT,
        is_pointwise=torch.Tag.pointwise in op.tags or name in _BLANKS or name == "copy",
        is_foreign=op.namespace not in ("aten", "prims", "prim", "profiler"),
        # Fused operations have this tag for a dropout that they may not do.
        is_random=torch.Tag.nondeterministic_seeded in op.tags and not _MAY_DRAW.search(name),
        selects=is_aten and name in _SELECTIONS and bool(dims) and not written,
        default_dim=dims[0] if dims else None,
    )


def even_split(name: str, tensor: torch.Tensor, *others: Any) -> dict[int, int]:
    """The size of a dim that `split` or `slice` cuts into a few equal parts, and how many."""
    if name == "split" and isinstance(others[0], int):
        size, part = tensor.shape[others[1] if others[1:] else 0], others[0]
        return {size: size // part} if size in (2 * part, 3 * part, 4 * part) and part else {}
    if name == "slice" and others:
        size = tensor.shape[others[0]]
        is_halved = size % 2 == 0 and (size // 2 in others[1:3] or others[3:] == (2,))
        return {size: 2} if is_halved and size > 2 else {}
    return {}


def why_undefined(name: str, given: dict[str, Any]) -> str:
    """For a call that torch has just served without complaint."""
    if name.lstrip("_") in ("linalg_eig", "linalg_eigvals"):
        return "eigenvalues come in any order"
    if name in ("searchsorted", "bucketize") and given.get("sorter") is None:
        sequence = given["sorted_sequence" if name == "searchsorted" else "boundaries"]
        if not (sequence[..., 1:] >= sequence[..., :-1]).all():
            return "it searches a sequence that is not sorted"
    elif not (given.get("accumulate") or given.get("reduce")) and _writes_twice(name, given):
        return "it writes two values to one place"
    return ""


def _writes_twice(name: str, given: dict[str, Any]) -> bool:
    if name in ("max_unpool2d", "max_unpool3d"):
        planes = given["indices"].flatten(-int(name[-2]))
        return bool((planes.sort().values.diff() == 0).any())
    if name not in ("scatter", "index_put", "_index_put_impl", "index_copy", "put"):
        return False
    target = given["self"]
    source = given.get("src", given.get("values", given.get("source")))
    if source is None or source.numel() <= 1 or not target.dim():
        return False
    counts = torch.zeros(target.shape, dtype=torch.int32, device=target.device)
    if name == "scatter":
        counts.scatter_add_(
            given["dim"], given["index"], torch.ones_like(given["index"], dtype=torch.int32)
        )
    elif "indices" in given:
        torch.ops.aten.index_put_(counts, given["indices"], counts.new_ones(()), True)
    else:
        places = given["index"] % (target.numel() if name == "put" else target.shape[given["dim"]])
        return bool(len(places.unique()) < places.numel())
    return bool((counts > 1).any())
