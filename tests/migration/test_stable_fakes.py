"""Fake kernels that are fitted to Python functions, in place of native ones."""

import re

import pytest
import torch
from torch.nn import functional

from atenport._engine.recordings.portable import Archive, pack
from atenport._migration.stable.proof.prober import arguments_of, leaves_of, sighting_of
from atenport._migration.stable.proof.shapes import Undetermined, fake_of
from atenport._migration.stable.proof.trials import Variant, variants


def fitted(tmp_path, function, *arguments):
    values = {f"argument {number}": value for number, value in enumerate(arguments)}
    header = {"arguments": {"positional": list(values), "keywords": {}}}
    (tmp_path / "call.zip").write_bytes(pack(header, values))
    call, seen = Archive(tmp_path / "call.zip"), []
    for variant in (Variant("recorded"), *variants(dict(leaves_of(arguments_of(call))))):
        try:
            seen.append(sighting_of(function, call, variant, verifies=False))
        except (RuntimeError, IndexError, ValueError):
            continue
    return fake_of(seen)


def pooled(x, window, step, pad, gap):
    return functional.max_pool1d(x.contiguous(), window, step, pad, gap)


@pytest.mark.parametrize(
    ("function", "recorded", "unseen"),
    [
        (lambda x: x.exp(), [(3, 4)], [(2, 5, 7)]),
        (lambda a, b: a @ b, [(4, 4), (4, 4)], [(2, 30), (30, 7)]),
        (lambda x, k: x.contiguous().topk(min(k, x.size(1)))[1], [(3, 6), 3], [(2, 40), 50]),
        (lambda x, n: x.contiguous().repeat(1, n), [(2, 2), 2], [(3, 5), 7]),
        (lambda x, y: torch.cat([x, y]).double(), [(3,), (3,)], [(9,), (4,)]),
        (pooled, [(2, 3, 20), 4, 2, 1, 1], [(1, 5, 99), 7, 3, 2, 4]),
    ],
)
def test_a_fake_holds_for_a_call_that_was_never_seen(tmp_path, function, recorded, unseen):
    def made(arguments):
        return [torch.randn(each) if isinstance(each, tuple) else each for each in arguments]

    fake = fitted(tmp_path, function, *made(recorded))
    [result] = (re.sub(r"\$(\d)", r"given[\1]", text) for text in fake.results)
    given = made(unseen)
    faked, real = eval(result, {"torch": torch, "given": given}), function(*given)
    assert (faked.shape, faked.dtype, faked.stride()) == (real.shape, real.dtype, real.stride())


@pytest.mark.parametrize(
    ("function", "why"),
    [
        (lambda x: x[x > 0], "depends on the values"),
        (lambda x: x[:2], "shares memory"),
        (lambda x: x.resize_(9).sum(), "resizes an argument"),
        (lambda x: x.new_zeros(x.numel() ** 3 % 11), "no simple formula"),
    ],
)
def test_what_determines_no_fake_says_why(tmp_path, function, why):
    with pytest.raises(Undetermined, match=why):
        fitted(tmp_path, function, torch.linspace(-1, 1, 6))
