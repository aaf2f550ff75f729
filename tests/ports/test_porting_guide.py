"""docs/porting.md works as written, in a folder outside the checkout."""

import re

import pytest

from manual import follow

pytestmark = pytest.mark.compiles


def test_the_guide_takes_clamp_from_th_to_a_switched_port(tmp_path):
    transcript = follow("porting.md", tmp_path)

    def outputs(start):
        return [output for command, output in transcript if command.startswith(start)]

    [started] = outputs("atenport new")
    assert "left out: clamp.Tensor" in started

    skeleton, undeclared, finished = outputs("atenport parity")
    for stub in ("the TH code", "the CPU kernel", "the reference"):
        assert re.search(rf"clamp/\S+:\d+: left to write: {stub}", skeleton), skeleton
    assert "legacy gives wrong values, and op.yaml does not declare it" in undeclared
    assert "clamp on cpu: ported" not in undeclared and "left to write" not in undeclared
    assert re.search(r"when: \[.*crossed-bounds.*\n +legacy: \[wrong-values]", undeclared)
    assert "PASS" in finished

    refused, switched, rolled_back = outputs("atenport switch")
    assert "stays with legacy" in refused
    assert "legacy -> ported" in switched and "ported -> legacy" in rolled_back
    [status] = outputs("atenport status")
    assert re.search(r"clamp +cpu +ported +pass: \d+ cases.* [µm]s, legacy \d", status), status
    assert re.search(r"clamp +cuda +legacy", status), status
