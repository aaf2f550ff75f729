"""`atenport new` starts what it can, and says why where it cannot. The guide's test has clamp."""

import pytest

from atenport._base.errors import UsageError
from atenport._ports.manifest.specs import spec_of
from atenport._ports.manifest.workspace import Workspace
from atenport._ports.new.skeleton import start
from support import cli, write


@pytest.mark.compiles
def test_awkward_schemas_give_a_skeleton_that_builds_and_fails(tmp_path):
    """`fill` is also a TH function, `default` a keyword, and a `dim` makes it not pointwise."""
    schemas = [
        "fill(Tensor self, Tensor result, int dim, SymInt? n=None, bool default=False) -> Tensor",
        "fill_.by(Tensor(a!) self, Scalar real, float rate=0.5) -> Tensor(a!)",
    ]
    cli("new", "fill", *(f"--schema={each}" for each in schemas), cwd=tmp_path, status=0)
    output = cli("parity", "--device=cpu", "--dtype=float32", "--workspace", tmp_path, status=1)
    for overload in ("fill", "fill_.by"):
        assert f"left to write: the CPU kernel of {overload}\n" in output
    assert "spec.py" in cli("status", "--workspace", tmp_path, status=0)


def test_ops_of_each_origin_share_a_workspace(tmp_path):
    assert not start("torch.hypot", [], tmp_path).left_out
    assert not start("my_scale(Tensor x, Scalar by) -> Tensor", [], tmp_path).left_out
    start("tril", [], tmp_path)
    ops = Workspace(tmp_path).ops
    assert list(ops["hypot"].schemas) == ["hypot", "hypot_", "hypot.out"]
    assert list(ops["my_scale"].schemas) == ["my_scale"]
    for op in ops.values():
        assert op.dispatch == {"cpu": "legacy", "cuda": "legacy"}
        assert spec_of(op).casts_output == (op.name != "tril")


@pytest.mark.parametrize(
    ("name", "schemas", "message"),
    [
        ("clmap", [], "ATen has no op 'clmap'. Did you mean clamp?"),
        ("cat", [], r"(?s)serves no overload of cat:.*cat\.out: .*Tensor\[\]"),
        ("sort", [], "sort.stable: it returns Tensor, Tensor, and not one Tensor"),
        ("equal", [], "equal: it returns bool"),
        ("../up", [], "cannot name an op"),
        ("clamp_", [], "cannot name an op"),
        ("common", ["common(Tensor self) -> Tensor"], "has a meaning to the build"),
        ("f", ["f(Tensor self, Tensor? mask) -> Tensor"], r"Tensor\?"),
        ("f", ["f(Scalar a, Tensor b) -> Tensor"], "input tensor as its first"),
        ("f", ["f(Tensor(a!) out, Tensor self) -> Tensor(a!)"], "input tensor as its first"),
        ("f", ["g(Tensor self) -> Tensor"], "name it f"),
        ("f", ["f(Tensor self) -> Tensor", "f(Tensor a, int b) -> Tensor"], "Two schemas"),
        ("f", ["f(Tensor self"], "Cannot start from"),
    ],
)
def test_what_cannot_be_started_gets_the_cause_and_no_file(name, schemas, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        start(name, schemas, tmp_path / "ports")
    assert not any(tmp_path.iterdir())


def test_a_results_name_is_dropped(tmp_path):
    start("cudnn_grid_sampler", [], tmp_path)
    [schema] = Workspace(tmp_path).op("cudnn_grid_sampler").schemas.values()
    assert schema.text == "cudnn_grid_sampler(Tensor self, Tensor grid) -> Tensor"


def test_nothing_is_overwritten(tmp_path):
    own = write(tmp_path / "ported/hypot/hypot.cpp", "// Mine.\n")
    with pytest.raises(UsageError, match="ported/hypot exists already"):
        start("hypot", [], tmp_path)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [own]
    assert own.read_text() == "// Mine.\n" and not (tmp_path / "legacy/hypot").exists()
