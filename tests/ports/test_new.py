"""`atenport new` starts any op, and says why where it cannot. The guides' tests finish two."""

import pytest

from atenport._base.errors import UsageError
from atenport._ports.manifest.specs import spec_of
from atenport._ports.manifest.workspace import Workspace
from atenport._ports.new.aten import declarations
from atenport._ports.new.skeleton import Wishes, start
from atenport._ports.overloads import variants_of
from support import cli, python, write

WITH_SPEC = Wishes(with_spec=True)


def every_type():
    """A schema that takes each type that one of ATen's takes."""
    schemas = (each.schema() for each in declarations() if "Dimname" not in each.text)
    types = sorted({parameter.declared for schema in schemas for parameter in schema.parameters})
    return f"fill.all({', '.join(f'{each} p{n}' for n, each in enumerate(types))}) -> Tensor"


@pytest.mark.compiles
def test_awkward_schemas_give_a_skeleton_that_builds_and_fails(tmp_path):
    """`fill` is also a TH function, and `default` a keyword."""
    schemas = [
        "fill(Tensor self, Tensor result, int dim, SymInt? n=None, bool default=False) -> Tensor",
        "fill_.by(Tensor(a!) self, Scalar real, float rate=0.5) -> Tensor(a!)",
        "fill.into(Tensor(a!) out, Tensor x, *, str mode) -> ()",
        "fill.two(Tensor[] xs, int[2] size) -> (Tensor xs, Tensor indices)",
        "fill.two_out(Tensor[] xs, int[2] size, *, Tensor(a!) a, Tensor(b!) b)"
        " -> (Tensor(a!), Tensor(b!))",
        "fill.numbers(float rate, Tensor x, Tensor y) -> (Scalar, bool, int, float)",
        "fill.lists(Tensor x, Tensor? mask, Tensor y, Tensor z) -> (Tensor[], int[], str)",
        "fill.view(Tensor(a) x) -> Tensor(a)",
        "fill.made(SymInt[] size, *, ScalarType? dtype=None) -> Tensor",
        every_type(),
    ]
    cli("new", "fill", *(f"--schema={each}" for each in schemas), cwd=tmp_path, status=0)
    leads = [
        each.lead.name for each in variants_of(Workspace(tmp_path).op("fill").schemas.values())
    ]
    assert len(leads) == len(schemas) - 1
    leads.remove("fill.all")  # Python has no way to pass some of its types.
    write(
        tmp_path / "calls.py",
        f"""
        import atenport, runpy, torch
        atenport.load(".")
        for each in runpy.run_path("ported/fill/reference.py")["examples"]():
            call = each if not isinstance(each, tuple) else atenport.example(*each)
            for name in {leads}:
                function, _, overload = name.partition(".")
                for side in (torch.ops.atenport_legacy, torch.ops.atenport_ported):
                    kernel = getattr(getattr(side, function), overload or "default")
                    try:
                        kernel(*call.args, **call.kwargs)
                    except Exception as error:
                        print(error)
        """,
    )
    output = python("calls.py", cwd=tmp_path, status=0).stdout
    for lead in leads:
        has_kernel = lead not in ("fill.view", "fill.made")
        assert f"left to write: {'the CPU kernel of ' * has_kernel}{lead}\n" in output
        assert (f"the TH code of {lead}" in output) == (has_kernel and lead != "fill.lists")
    assert "reference.py" in cli("status", "--workspace", tmp_path, status=0)


@pytest.mark.parametrize(
    "name",
    ["topk", "nll_loss_forward", "nll_loss", "layer_norm", "softmax", "_softmax", "sum", "var"]
    + ["cat", "gelu", "equal", "narrow", "arange", "copy_", "__and__", "_foreach_add"],
)
def test_every_overload_is_started_and_needs_no_truth_of_its_own(name, tmp_path):
    started = start(name, [], tmp_path)
    declared = [each for each in declarations() if each.function in (started.op, f"{started.op}_")]
    op = Workspace(tmp_path).op(started.op)
    assert {each.text for each in op.schemas.values()} == {
        each.text for each in declared if "Dimname" not in each.text
    }
    assert not list(tmp_path.rglob("*.py"))


def test_a_port_can_have_no_legacy_side_and_only_some_overloads(tmp_path):
    cli("new", "var", "--no-legacy", "--overload=var.correction", cwd=tmp_path, status=0)
    op = Workspace(tmp_path).op("var")
    assert (list(op.schemas), list(op.family.implementations)) == (["var.correction"], ["ported"])
    assert op.dispatch == {"cpu": "ported", "cuda": "ported"}
    assert not (tmp_path / "legacy").exists()


def test_ops_of_each_origin_share_a_workspace(tmp_path):
    assert not start("torch.hypot", [], tmp_path, WITH_SPEC).left_out
    assert not start("my_scale(Tensor x, Scalar by) -> Tensor", [], tmp_path, WITH_SPEC).left_out
    start("tril", [], tmp_path, WITH_SPEC)
    ops = Workspace(tmp_path).ops
    assert list(ops["hypot"].schemas) == ["hypot", "hypot_", "hypot.out"]
    assert list(ops["my_scale"].schemas) == ["my_scale"]
    for op in ops.values():
        assert op.dispatch == {"cpu": "legacy", "cuda": "legacy"}
        assert spec_of(op).casts_output == (op.name != "tril")


@pytest.mark.parametrize(
    ("name", "schemas", "wishes", "message"),
    [
        ("clmap", [], Wishes(), "ATen has no op 'clmap'. Did you mean clamp?"),
        ("var", [], Wishes(("var.dims",)), "no overload 'var.dims'. There are: var, var.dim,"),
        ("sort", [], WITH_SPEC, "(?s)sort.stable: a spec describes one Tensor.*Leave out --spec"),
        ("../up", [], Wishes(), "cannot name an op"),
        ("common", ["common(Tensor self) -> Tensor"], Wishes(), "has a meaning to the build"),
        ("f", ["f(Tensor self, Tensor? mask) -> Tensor"], WITH_SPEC, r"Tensor\?"),
        ("f", ["f(Scalar a, Tensor b) -> Tensor"], WITH_SPEC, "an input tensor first"),
        ("f", ["f(Tensr self) -> Tensor"], Wishes(), "the types are Tensor"),
        ("f", ["g(Tensor self) -> Tensor"], Wishes(), "name it f"),
        ("f", ["f(Tensor a) -> Tensor", "f(Tensor a, int b) -> Tensor"], Wishes(), "Two schemas"),
        ("f", ["f(Tensor self"], Wishes(), "Cannot start from"),
    ],
)
def test_what_cannot_be_started_gets_the_cause_and_no_file(
    name, schemas, wishes, message, tmp_path
):
    with pytest.raises(UsageError, match=message):
        start(name, schemas, tmp_path / "ports", wishes)
    assert not any(tmp_path.iterdir())


def test_nothing_is_overwritten(tmp_path):
    own = write(tmp_path / "ported/hypot/hypot.cpp", "// Mine.\n")
    with pytest.raises(UsageError, match="ported/hypot exists already"):
        start("hypot", [], tmp_path)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [own]
    assert own.read_text() == "// Mine.\n" and not (tmp_path / "legacy/hypot").exists()
