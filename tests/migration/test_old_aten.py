"""Code of ATen's first years builds as it is, with its era's meaning, and once it is rewritten."""

import pytest

from atenport._migration.extension.build import build_tree
from atenport._migration.extension.ffi import load_functions
from atenport._migration.scan.engine import mend, rewrite, scan
from atenport._migration.scan.rules import MENDS
from scan_support import contents, tree, write_tree
from support import ROOT, python

pytestmark = pytest.mark.compiles

TREE = ROOT / "tests/extensions/old_aten"
BOTH = """
import sys, pytest, torch
from pathlib import Path
from atenport._migration.extension.activate import activate
from atenport._migration.extension.build import build_tree

activate(build_tree(Path(sys.argv[1]), compat=sys.argv[2] == "original", cuda=False))
import old_aten

assert old_aten.factories(torch.ones(1)).tolist() == [4, 5, 6]
assert old_aten.members(torch.tensor([2.0, 5])) == 9
assert old_aten.halve(torch.tensor([3.0])).tolist() == [1.5]

import wrapper

x = torch.tensor([[-3.0, 1], [3, 5]]).t()
assert old_aten.flat(x).tolist() == [-3, 3, 1, 5]
assert old_aten.rows(x, 2).tolist() == [[-1, 1], [0, 2]]
# These are the answers of torch 1.0.0.
assert [each.flatten().tolist() for each in wrapper.as_it_was(x)] == [
    [1, 1, 1, 1], [1.5], [-1, 1, 0, 2], [1, 0, 0, 0], [0, 2, 1, 2], [9, 3, 1, 5], [5]
]
"""
ORIGINAL = """
assert old_aten.halve(torch.tensor([3, -3])).tolist() == [1, -1]
assert torch.tensor([7]).div_(torch.tensor([2])).tolist() == [3]
"""
MENDED = """
x, out = torch.arange(6.0).view(2, 3), torch.zeros(3, 2).t()
old_aten.add_into(x, out)
old_aten.add_into(torch.ones(1).expand(2, 3), out)
assert out.tolist() == (x + 1).tolist()
with pytest.raises(RuntimeError, match="add_into gave up, with status 3"):
    old_aten.add_into(x, out[0])
"""


def test_the_original_builds_and_has_the_meaning_of_its_era():
    python("-c", BOTH + ORIGINAL, TREE, "original", status=0)


def test_it_is_rewritten_and_mended_with_no_hand_edit(tmp_path):
    after = mend(rewrite(tree(contents(TREE))).tree, MENDS).tree
    assert scan(after) == []
    python("-c", BOTH + MENDED, write_tree(tmp_path, after.files), "plain", status=0)


def test_a_c_file_that_was_built_as_cpp(tmp_path):
    files = {
        "build.py": "from torch.utils.ffi import create_extension\n"
        'create_extension("_ext.op", ["op.h"], ["op.c"], relative_to=__file__).build()\n',
        "op.h": "long twice_first(const long* numbers);\n",
        "twice.hpp": "template <typename T> T twice(T x) { return 2 * x; }\n",
        "op.c": '#include "twice.hpp"\nlong twice_first(const long* n) { return twice(*n); }\n',
    }
    [module] = build_tree(write_tree(tmp_path, files), cuda=False).modules
    assert load_functions(module)["twice_first"]([21]) == 42
