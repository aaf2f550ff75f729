"""Stores calls and their answers, makes a stored call again, and compares what it gives.

An archive is a zip of one JSON header and raw bytes, so reading one runs no code.
"""

# An exported test is this file and a few lines more, so it may import only torch and the standard
# library.

import io
import json
import math
import numbers
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch

Json = dict[str, Any]
Function = Callable[..., Any]
GRADIENT_OF = "the gradient of "
_ALIGNMENT = 16


class Unstorable(Exception):
    pass


def pack(header: Json, values: Json, max_bytes: float = math.inf) -> bytes:
    """Keeps each tensor's strides, and which tensors overlap."""
    packer = _Packer()
    encoded = {name: packer.encode(value, name) for name, value in values.items()}
    blocks = packer.blocks()
    if (size := sum(map(len, blocks))) > max_bytes:
        raise Unstorable(f"its tensors take {size / 2**20:.1f} MiB")
    text = json.dumps(header | {"values": encoded, "tensors": packer.views}, indent=1)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:  # ZipInfo has a fixed date.
        archive.writestr(zipfile.ZipInfo("header.json"), text)
        for number, block in enumerate(blocks):
            data = bytearray(len(block))
            _as_tensor(data).copy_(block)
            archive.writestr(zipfile.ZipInfo(f"{number}.bin"), data)
    return packed.getvalue()


def _as_tensor(data: bytearray) -> torch.Tensor:
    if not data:
        return torch.empty(0, dtype=torch.uint8, device="cpu")
    return torch.frombuffer(data, dtype=torch.uint8)


def _span(shape: Any, strides: Any) -> int:
    """Elements from a view's first to its last."""
    last = sum((size - 1) * step for size, step in zip(shape, strides, strict=True))
    return int(last) + 1 if math.prod(shape) else 0


class _Packer:
    def __init__(self) -> None:
        self.tensors: list[torch.Tensor] = []
        self.views: list[Json] = []

    def encode(self, value: Any, name: str) -> Any:
        if value is None or isinstance(value, bool | str):
            return value
        if isinstance(value, torch.Tensor):
            return {"tensor": self._add(value, name)}
        if isinstance(value, numbers.Integral):
            return int(value)
        if isinstance(value, numbers.Real):
            return {"float": repr(float(value))}  # JSON has no NaN or infinity.
        if isinstance(value, torch.dtype):
            return {"dtype": str(value).removeprefix("torch.")}
        if isinstance(value, torch.device):
            return {"device": value.type}
        if type(value) in (list, tuple, torch.Size):
            items = [self.encode(item, f"{name}[{i}]") for i, item in enumerate(value)]
            return {type(value).__name__: items}
        if type(value) is dict and all(isinstance(key, str) for key in value):
            return {"dict": {k: self.encode(item, f"{name}[{k}]") for k, item in value.items()}}
        raise Unstorable(f"{name} is a {type(value).__name__}")

    def _add(self, tensor: torch.Tensor, name: str) -> int:
        plain = tensor.layout == torch.strided and not (tensor.is_quantized or tensor.is_nested)
        if not plain or tensor.device.type not in ("cpu", "cuda"):
            raise Unstorable(f"{name} is not a dense tensor on the CPU or a GPU")
        for index, known in enumerate(self.tensors):
            if known is tensor:
                return index
        self.tensors.append(tensor.resolve_conj().resolve_neg())
        self.views.append(
            {
                "name": name,
                "dtype": str(tensor.dtype).removeprefix("torch."),
                "device": tensor.device.type,
                "shape": list(tensor.shape),
                "strides": list(self.tensors[-1].stride()),
                "requires_grad": tensor.requires_grad,
            }
        )
        return len(self.views) - 1

    def blocks(self) -> list[torch.Tensor]:
        """The bytes that the tensors span. Gives each view its block, and its offset there."""
        spans: list[tuple[torch.Tensor, int, int]] = []
        pairs = zip(self.tensors, self.views, strict=True)
        for tensor, view in sorted(pairs, key=lambda pair: pair[0].data_ptr()):
            storage, width = tensor.untyped_storage(), tensor.element_size()
            start = int(tensor.storage_offset()) * width if tensor.numel() else 0
            end = start + _span(tensor.shape, tensor.stride()) * width
            last = spans[-1] if spans and tensor.numel() else None
            if last and last[0].data_ptr() == storage.data_ptr() and start < last[2]:
                spans[-1] = last[0], last[1], max(last[2], end)
            else:
                whole = torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(storage)
                spans.append((whole, start - start % _ALIGNMENT, end))
            view |= {"block": len(spans) - 1, "offset": (start - spans[-1][1]) // width}
        return [whole[start:end] for whole, start, end in spans]


def _dtype(name: str) -> torch.dtype:
    dtype = vars(torch).get(name)
    if not isinstance(dtype, torch.dtype):
        raise ValueError(f"{name} is no dtype")
    return dtype


def _view(block: torch.Tensor, view: Json) -> torch.Tensor:
    tensor = torch.empty(0, dtype=_dtype(view["dtype"]), device=block.device)
    if (view["offset"] + _span(view["shape"], view["strides"])) * tensor.itemsize > len(block):
        raise ValueError(f"{view['name']} does not fit in its block")
    return tensor.set_(block.untyped_storage(), view["offset"], view["shape"], view["strides"])


class Archive:
    def __init__(self, path: Path) -> None:
        with zipfile.ZipFile(path) as archive:
            self.header: Json = json.loads(archive.read("header.json"))
            self._blocks = {
                view["block"]: _as_tensor(bytearray(archive.read(f"{view['block']}.bin")))
                for view in self.header["tensors"]
            }

    def tensors(self, variant: Json | None = None) -> list[torch.Tensor]:
        """Fresh copies. A variant gives some of them another layout, or fills them with a byte."""
        views, blocks = self.header["tensors"], {}
        for view in views:
            if view["block"] not in blocks:
                stored = self._blocks[view["block"]]
                blocks[view["block"]] = torch.empty_like(stored, device=view["device"]).copy_(
                    stored
                )
        tensors = [_view(blocks[view["block"]], view) for view in views]
        for index, strides, offset in (variant or {}).get("layouts", ()):
            old = tensors[index]
            size = (offset + _span(old.shape, strides)) * old.itemsize
            block = torch.zeros(size, dtype=torch.uint8, device=old.device)
            tensors[index] = _view(block, views[index] | {"strides": strides, "offset": offset})
            tensors[index].copy_(old)
        for index, byte in (variant or {}).get("fills", ()):
            tensor = tensors[index]
            pattern = torch.full((tensor.itemsize,), byte, dtype=torch.uint8, device=tensor.device)
            tensor.fill_(pattern.view(tensor.dtype)[0])
        return tensors

    def values(self, tensors: list[torch.Tensor]) -> Json:
        def decode(value: Any) -> Any:
            if not isinstance(value, dict):
                return value
            [(kind, content)] = value.items()
            return decoders[kind](content)

        decoders: dict[str, Function] = {
            "tensor": tensors.__getitem__,
            "float": float,
            "dtype": _dtype,
            "device": torch.device,
            "list": lambda items: list(map(decode, items)),
            "tuple": lambda items: tuple(map(decode, items)),
            "Size": lambda items: torch.Size(map(decode, items)),
            "dict": lambda items: {key: decode(item) for key, item in items.items()},
        }
        return {name: decode(value) for name, value in self.header["values"].items()}


@dataclass
class Outputs:
    values: Json  # By name: results, gradients, and every argument as the call left it.
    changed: list[str]  # The arguments that differ from the recorded ones.


class _Interior(torch.autograd.Function):
    """Ties a tensor to a leaf. It keeps its layout, and may still be changed in place."""

    @staticmethod
    def forward(ctx: Any, leaf: torch.Tensor, held: list[torch.Tensor]) -> torch.Tensor:
        return held[0]

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return gradient, None


def tie(tensor: torch.Tensor) -> torch.Tensor:
    """Makes the tensor require a gradient, and returns the leaf that gets it."""
    leaf = torch.zeros(tensor.shape, dtype=tensor.dtype, device=tensor.device, requires_grad=True)
    apply: Callable[..., Any] = _Interior.apply
    apply(leaf, [tensor])
    return leaf


def flatten(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Unlike torch's pytree it opens subclasses, and numbers a named tuple's items."""
    if isinstance(value, list | tuple | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from flatten(item, f"{name}[{key}]")
    else:
        yield name, value


def ends_of(result: Any) -> dict[str, torch.Tensor]:
    """The parts of a result that a gradient can come in by."""
    tensors = {n: each for n, each in flatten(result, "result") if isinstance(each, torch.Tensor)}
    return {n: each for n, each in tensors.items() if each.is_floating_point() or each.is_complex()}


def incoming_gradients(ends: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Odd 128ths are exact in every dtype, and integers are drawn alike on every machine."""
    random, drawn = torch.Generator().manual_seed(0), {}
    for name, end in ends.items():
        real, imaginary = (torch.randint(-64, 64, (2, *end.shape), generator=random) + 0.5) / 64
        drawn[name] = (torch.complex(real, imaginary) if end.is_complex() else real).to(end.dtype)
    return drawn


def gradients(
    ends: Mapping[str, Any], incoming: Mapping[str, Any], leaves: Mapping[str, Any]
) -> Json:
    """None for a leaf that nothing reaches."""
    names = [name for name, end in ends.items() if end.requires_grad]
    if not names or not leaves:
        return dict.fromkeys(leaves)
    outputs, weights = [ends[n] for n in names], [incoming[n].to(ends[n].device) for n in names]
    found = torch.autograd.grad(outputs, list(leaves.values()), weights, allow_unused=True)
    # Autograd may give a sparse tensor, or one of zeros that has no memory at all.
    dense = (g if g is None else (g.clone() if g._is_zerotensor() else g.to_dense()) for g in found)
    return dict(zip(leaves, dense, strict=True))


def prepare(header: Json, function: Function, values: Json) -> tuple[Function, Json]:
    """The call, ready to make, and a module's parameters. For a module, `function` is its class."""

    def bound(target: Function, arguments: Json) -> Function:
        keywords = {key: values[name] for key, name in arguments["keywords"].items()}
        return partial(target, *(values[name] for name in arguments["positional"]), **keywords)

    parameters = {}
    if instance := header["instance"]:
        torch.manual_seed(0)
        module = bound(function, instance["constructor"])().to(header["device"])
        module.load_state_dict(values["state"], assign=True)
        function = module.train(instance["training"])
        parameters = {name: p for name, p in module.named_parameters() if p.requires_grad}
    return bound(function, header["arguments"]), parameters


def outputs_of(result: Any, found: Mapping[str, Any], tensors: Mapping[str, Any]) -> Json:
    named = {GRADIENT_OF + name: each for name, each in found.items()}
    return {**dict(flatten(result, "result")), **named, **tensors}


def observe(call: Archive, function: Function, variant: Json) -> Outputs:
    """Makes a stored call with no guards. The variant's `gradients` names the inputs for those."""
    names = [view["name"] for view in call.header["tensors"]]
    tensors = dict(zip(names, call.tensors(variant), strict=True))
    wanted = variant.get("gradients")
    leaves = {name: tie(tensors[name]) for name in wanted or ()}
    run, parameters = prepare(call.header, function, call.values(list(tensors.values())))
    torch.manual_seed(0)
    with torch.set_grad_enabled(wanted is not None):
        result = run()
    ends = ends_of(result)
    found = {} if wanted is None else gradients(ends, incoming_gradients(ends), leaves | parameters)
    triples = zip(names, tensors.values(), call.tensors(), strict=True)
    changed = [name for name, after, before in triples if not _same_bits(after, before)]
    return Outputs(outputs_of(result, found, tensors), changed)


def _same_bits(a: torch.Tensor, b: torch.Tensor) -> bool:
    def bits(tensor: torch.Tensor) -> torch.Tensor:
        dense = torch.empty(tensor.shape, dtype=tensor.dtype, device=tensor.device)
        return dense.copy_(tensor.detach()).view(-1).view(torch.uint8)

    return (a.shape, a.dtype) == (b.shape, b.dtype) and torch.equal(bits(a), bits(b))


def describe(value: Any) -> str:
    if not isinstance(value, torch.Tensor):
        return "a float" if isinstance(value, float) else repr(value)
    dtype = str(value.dtype).removeprefix("torch.")
    return f"{dtype} of shape {tuple(value.shape)} on {value.device.type}"


def widened(value: torch.Tensor | float) -> torch.Tensor:
    if not isinstance(value, torch.Tensor):
        return torch.tensor(value, dtype=torch.float64)
    if value.is_complex():
        return value.detach().to(torch.complex128)
    return value.detach().double() if value.is_floating_point() else value


def distance(found: torch.Tensor, expected: torch.Tensor) -> torch.Tensor:
    """Infinite where integers differ, or where only one side is NaN."""
    same = (found == expected) | (found.isnan() & expected.isnan())
    if found.is_floating_point() or found.is_complex():
        apart = (found - expected).abs().nan_to_num(math.inf, math.inf)
        return apart.masked_fill(same, 0)
    return torch.where(same, 0.0, math.inf)


class Answer:
    """What the original gave for a call, and how closely each part must be matched."""

    def __init__(self, path: Path) -> None:
        archive = Archive(path)
        values = archive.values(archive.tensors())
        self.header = archive.header
        self.values: Json = values["outputs"]
        self.free: dict[str, torch.Tensor] = values["free"]  # Elements that may hold anything.

    def bounds(self, name: str) -> torch.Tensor:
        """How far from the answer each element may be."""
        tolerance, expected = self.header["tolerances"][name], widened(self.values[name])
        if not tolerance["relative"]:
            return torch.zeros(expected.shape, device=expected.device)
        scale = expected.abs().nan_to_num(0, 0) + tolerance["typical"]
        noise = (tolerance["noise_share"] * scale).clamp(max=tolerance["noise"])
        return torch.as_tensor(tolerance["relative"] * scale + noise)

    def errors(self, outputs: Outputs) -> dict[str, torch.Tensor]:
        """Each element's error as a multiple of its bound, for outputs of the right form."""
        errors = {}
        for name in self.header["tolerances"]:
            if describe(outputs.values.get(name)) == describe(self.values[name]):
                apart = distance(widened(outputs.values[name]), widened(self.values[name]))
                apart = torch.where(apart > 0, apart / self.bounds(name), 0)
                errors[name] = apart.masked_fill(self.free[name], 0) if name in self.free else apart
        return errors

    def differences(self, outputs: Outputs) -> Iterator[tuple[str, str]]:
        """The name of each wrong output, and what is wrong with it."""
        errors = self.errors(outputs)
        for name in dict.fromkeys([*self.values, *outputs.values]):
            found, expected = outputs.values.get(name), self.values.get(name)
            if name not in self.values and name in self.header["untouched"]:
                if name in outputs.changed:
                    yield name, f"{name} should end with its recorded values, and does not"
            elif describe(found) != describe(expected):
                yield name, f"{name} is {describe(found)}, and should be {describe(expected)}"
            elif name in errors:
                count = int((errors[name] > 1).sum())
                if count > self.header["tolerances"][name]["spare"]:
                    yield name, _wrong(name, count, errors[name], found, expected)


def _wrong(name: str, count: int, errors: torch.Tensor, found: Any, expected: Any) -> str:
    worst = errors.argmax()
    index = tuple(map(int, torch.unravel_index(worst, errors.shape))) if errors.dim() else ()
    is_now, should_be = (widened(each)[index].item() for each in (found, expected))
    return (
        f"{name} has {count} of {errors.numel()} elements wrong: "
        f"at {list(index)} it is {is_now:.9g}, and should be {should_be:.9g}"
    )
