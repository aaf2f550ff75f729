"""The cost of a longer call is foreseen from the shorter ones."""

from types import SimpleNamespace as Stub

import pytest

from atenport._kernels.growth import Growth


@pytest.mark.parametrize(
    ("seconds", "is_allowed"),
    [((0.003, 0.05, 0.05), False), ((0.012, 0.05, 0.05), True), ((0.001, 0.004, 0.2), True)],
    ids=["squared", "linear", "stalled once"],
)
def test_the_references_time_limits_a_size_even_if_the_kernel_is_quick(seconds, is_allowed):
    taken = dict(zip((1025, 4096, 4097), seconds, strict=True))

    def sight(case):
        return Stub(largest=case.numel, seconds=taken[case.numel], habits=Stub(is_opaque=False))

    tester = Stub(check=lambda *_: "passed", seconds_of=lambda _: 0, door=Stub(sight=sight))
    growth = Growth(tester, Stub(size_in=lambda case: case.numel), 1 << 23, most_seconds=1)
    for size in taken:
        growth.check("sizes", Stub(numel=size))
    assert growth.allows(Stub(numel=65537)) == is_allowed
