"""The legacy side against answers recorded from the torch 1.0.0 wheel on CPU.

Each line of a file in th-1.0/ has `op`, `args` and `kwargs` in today's schema, and `result` or
`raises`. A tensor is its dtype, storage values, size, stride and offset. Of an op with several
results, `result` lists those that torch showed.
"""

import json
from pathlib import Path

import pytest
import torch

import atenport

pytestmark = pytest.mark.compiles

FILES = sorted((Path(__file__).parents[1] / "th-1.0").glob("*.jsonl"))
LINES = {path.stem: path.read_text().splitlines() for path in FILES}
RECORDS = {
    f"{record['op']}-line{number}": record
    for lines in LINES.values()
    for number, record in enumerate(map(json.loads, lines), 1)
}


def argument(value):
    if not isinstance(value, dict):
        return value
    storage = torch.tensor(value["storage"], dtype=getattr(torch, value["dtype"]))
    return storage.as_strided(value["size"], value["stride"], value["offset"])


def test_every_line_is_used():
    assert len(RECORDS) == sum(map(len, LINES.values())) and len(LINES["cases"]) == 609


@pytest.mark.parametrize("record", RECORDS.values(), ids=RECORDS)
def test_legacy_gives_the_recorded_answer(record):
    atenport.load(ops=[record["op"].rstrip("_")])
    op = getattr(torch.ops.atenport_legacy, record["op"])
    args = [argument(value) for value in record["args"]]
    kwargs = {name: argument(value) for name, value in record["kwargs"].items()}
    if "raises" in record:
        with pytest.raises(RuntimeError):
            op(*args, **kwargs)
        return
    result = op(*args, **kwargs)
    if isinstance(record["result"], list):
        for each, recorded in zip(result, record["result"], strict=False):
            assert_as_recorded(each, recorded)
    else:
        assert_as_recorded(result, record["result"])
    assert not record["op"].endswith("_") or result is args[0]


def assert_as_recorded(result, recorded):
    expected = torch.tensor(recorded["values"], dtype=getattr(torch, recorded["dtype"]))
    # Integers match exactly. A fused multiply-add may change the last bit of a float.
    eps = torch.finfo(expected.dtype).eps if expected.is_floating_point() else 0
    expected = expected.view(recorded["size"])
    torch.testing.assert_close(result, expected, rtol=2 * eps, atol=8 * eps, equal_nan=True)
