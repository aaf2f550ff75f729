"""Three small models in plain PyTorch, run with and without `atenport.enable()`.

python examples/enabled_models.py [--device cuda]
"""

import argparse
import statistics
import time
from contextlib import nullcontext

import torch
from torch import Tensor, nn

import atenport


class Transformer(nn.Module):
    """A causal decoder. Its results are the logits, and the odds of sampling each next token."""

    def __init__(self, size: int, width: int = 128, heads: int = 8, words: int = 512) -> None:
        super().__init__()
        self.heads = heads
        self.tokens = nn.Buffer(torch.randint(words, (4, 32 * size)))
        self.embedding = nn.Embedding(words, width)
        self.attention = nn.ModuleList(nn.Linear(width, 3 * width) for _ in range(2))
        self.mixing = nn.ModuleList(nn.Linear(width, 2 * width) for _ in range(2))
        self.head = nn.Linear(width, words)

    def forward(self) -> tuple[Tensor, ...]:
        x = self.embedding(self.tokens)
        length = x.shape[1]
        future = torch.ones(length, length, dtype=torch.bool, device=x.device).triu(1)
        for attention, mixing in zip(self.attention, self.mixing, strict=True):
            heads = attention(normalised(x)).unflatten(-1, (3, self.heads, -1))
            query, key, value = heads.permute(2, 0, 3, 1, 4)
            scores = (query @ key.mT * key.shape[-1] ** -0.5).masked_fill(future, -torch.inf)
            x = x + (scores.softmax(-1) @ value).transpose(1, 2).flatten(2)
            gate, up = mixing(normalised(x)).chunk(2, -1)
            x = x + gate.sigmoid() * up
        logits = self.head(normalised(x))
        odds = logits[:, -1].topk(50).values.softmax(-1)
        return logits, odds.masked_fill(odds.cumsum(-1) - odds > 0.9, 0)


class MixtureOfExperts(nn.Module):
    """Sends each token to its two best experts, as long as they have room."""

    def __init__(self, size: int, width: int = 64, experts: int = 64) -> None:
        super().__init__()
        self.tokens = nn.Buffer(torch.randn(1024 * size, width))
        self.router = nn.Linear(width, experts)
        self.experts = nn.Parameter(torch.randn(experts, width, width) / width**0.5)

    def forward(self) -> tuple[Tensor, ...]:
        x, (count, width, _) = self.tokens, self.experts.shape
        room = 5 * len(x) // (2 * count)
        weights, chosen = self.router(x).softmax(-1).topk(2)
        expert = chosen.reshape(-1, 1)
        queues = nn.functional.one_hot(expert[:, 0], count).cumsum(0)
        place = queues.gather(1, expert) - 1
        is_dropped = place >= room
        spare = count * room + torch.arange(len(place), device=x.device)[:, None]
        slot = torch.where(is_dropped, spare, expert * room + place)[:, 0]
        slots = x.new_zeros(count * room + len(slot), width)
        slots = slots.index_copy(0, slot, x.repeat_interleave(2, 0))[: count * room]
        answers = (slots.view(count, room, width) @ self.experts).relu().flatten(0, 1)
        returned = answers.index_select(0, slot.clamp_max(count * room - 1))
        returned = returned.masked_fill(is_dropped, 0).view(-1, 2, width)
        return (x + (returned * weights[..., None]).sum(1),)


class GraphNetwork(nn.Module):
    """Passes gated messages along the edges of a cloud of points."""

    def __init__(self, size: int, width: int = 32) -> None:
        super().__init__()
        nodes = 1024 * size
        self.edges = nn.Buffer(torch.randint(nodes, (2, 8 * nodes)))
        self.points = nn.Parameter(torch.randn(nodes, 3))
        self.features = nn.Parameter(torch.randn(nodes, width))
        self.gates = nn.ModuleList(nn.Linear(3, width) for _ in range(2))
        self.updates = nn.ModuleList(nn.Linear(width, width) for _ in range(2))

    def forward(self) -> tuple[Tensor, ...]:
        x = self.features
        normals = torch.linalg.cross(*(self.points.index_select(0, ends) for ends in self.edges))
        sources, targets = self.edges[..., None].expand(-1, -1, x.shape[1])
        is_loop = (self.edges[0] == self.edges[1])[:, None]
        for gate, update in zip(self.gates, self.updates, strict=True):
            messages = (x.gather(0, sources) * gate(normals).sigmoid()).masked_fill(is_loop, 0)
            received = torch.zeros_like(x).scatter_add(0, targets, messages)
            x = x.lerp(update(received.renorm(2, 0, 5)).tanh(), 0.5)
        return (x,)


MODELS = (Transformer, MixtureOfExperts, GraphNetwork)


def normalised(x: Tensor) -> Tensor:
    return x * (x * x).mean(-1, keepdim=True).add(1e-6).rsqrt()


def step(model: nn.Module) -> list[Tensor]:
    """One forward and backward pass. Returns the results, and then the gradients."""
    results = model()
    loss = sum((result * result).mean() for result in results)
    return [*results, *torch.autograd.grad(loss, list(model.parameters()))]


def largest_difference(ours: list[Tensor], theirs: list[Tensor]) -> float:
    """As a share of each tensor's largest element."""
    pairs = zip(ours, theirs, strict=True)
    return float(
        torch.stack([(a - b).abs().max() / b.abs().max() for a, b in pairs]).max().detach()
    )


def milliseconds(model: nn.Module, device: str) -> float:
    synchronize = torch.get_device_module(device).synchronize
    step(model)
    synchronize()
    start = time.perf_counter()
    step(model)
    synchronize()
    return 1000 * (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--size", type=int, help="Default: 16 on a CPU, and 128 on a GPU")
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    for kind in MODELS:
        torch.manual_seed(0)
        model = kind(options.size or (16 if options.device == "cpu" else 128)).to(options.device)
        expected = step(model)
        with atenport.enable(devices=[options.device]) as ports:
            difference = largest_difference(step(model), expected)
        calls = ", ".join(f"{op} {count}" for op, count in ports.ported_calls.most_common())
        before: list[float] = []
        after: list[float] = []
        for _ in range(options.rounds):
            for times, context in ((before, nullcontext()), (after, ports)):
                with context:
                    times.append(milliseconds(model, options.device))
        gains = sorted(old / new for old, new in zip(before, after, strict=True))
        print(
            f"{kind.__name__}: {statistics.median(before):.1f} ms -> "
            f"{statistics.median(after):.1f} ms, {statistics.median(gains):.2f} times as fast "
            f"(rounds from {gains[0]:.2f} to {gains[-1]:.2f})\n"
            f"  results and gradients differ by at most {difference:.0e}\n"
            f"  calls on the ports: {calls}"
        )


if __name__ == "__main__":
    main()
