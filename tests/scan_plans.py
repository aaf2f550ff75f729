"""Gives the scans' planner the limits of several cards. compile_cuda.py runs this."""

import ctypes
import itertools

from atenport._toolchain.builder import build
from atenport._toolchain.units import Library, Unit
from support import ROOT

SHARED_BYTES = {"T4": 64 << 10, "A10": 99 << 10, "H100": 227 << 10}
THREADS = 256
MOST_EXCHANGE_BYTES = 16 << 10  # scan.cuh asserts it.
SIZES = (*range(1, 36), 47, 63, 64, 65, 100, 129, 255, 257, 1000, 4096, 70_001)


def layouts(length, chains):
    """The strides along a chain and between chains."""
    for gap in (0, 1, 5):
        yield 1, length + gap
        yield chains + gap, 1
    yield 2, 2 * length


def check_scan_plans(toolchain):
    sources = ROOT / "tests/scan_plans.cu", ROOT / "ported/common/layout.cpp"
    units = tuple(Unit(source, (ROOT / "ported",)) for source in sources)
    planner = ctypes.CDLL(str(*build([Library("plans", units)], toolchain))).plan_scan

    def plan(item_size, dims, offset, room):
        found, number = (ctypes.c_int64 * 4)(), ctypes.c_int64
        planner(number(item_size), (number * 9)(*dims), number(offset), number(room), found)
        return tuple(found)

    # In place along the rows of half x[4096, 23][:, :18], beside 2 KiB of totals.
    narrowed = (18, 1, 1, 4096, 23, 23, 1, 0, 0)
    assert plan(2, narrowed, 0, 1 << 30)[0] + 2048 > SHARED_BYTES["T4"]
    assert plan(2, narrowed, 0, SHARED_BYTES["T4"] - 2048)[0] + 2048 <= SHARED_BYTES["T4"]

    count, replanned = 0, dict.fromkeys(SHARED_BYTES, 0)
    for size, length, chains in itertools.product((1, 2, 4, 8, 16), SIZES, (1, 3, 18, 300, 4096)):
        pairs = itertools.product(layouts(length, chains), repeat=2)
        for (out, given), offset in itertools.product(pairs, (0, 1)):
            dims = (length, out[0], given[0], chains, out[1], given[1], 1, 0, 0)
            unlimited, count = plan(size, dims, offset, 1 << 30), count + 1
            for card, limit in SHARED_BYTES.items():
                room = limit - MOST_EXCHANGE_BYTES
                needed, along, across, threads = found = plan(size, dims, offset, room)
                assert needed <= room and along and across and threads <= THREADS, (card, dims)
                assert found == unlimited or unlimited[0] > room, (card, dims)
                replanned[card] += found != unlimited
    assert replanned["T4"] and not replanned["H100"], replanned
    print(f"{count} scans fit each card. Those with smaller tiles than with no limit: {replanned}")
