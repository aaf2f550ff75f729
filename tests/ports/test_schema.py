"""A manifest's schemas mean what they mean to torchgen, and may be written more freely."""

import pytest
from torchgen.model import FunctionSchema

from atenport._ports.new.aten import declarations
from atenport._ports.schema import parse_schema


def test_all_of_atens_schemas_are_read_as_torchgen_reads_them():
    for declaration in declarations():
        ours, theirs = parse_schema(declaration.text), FunctionSchema.parse(declaration.text)
        positional = [argument.name for argument in theirs.arguments.flat_positional]
        assert ours.name == str(theirs.name)
        assert [p.name for p in ours.parameters if not p.keyword_only] == positional
        assert [(p.name, p.declared, p.written, p.default) for p in ours.parameters] == [
            (a.name, str(a.type), a.is_write, a.default) for a in theirs.arguments.flat_all
        ]
        assert [(r.name, r.declared, r.written) for r in ours.results] == [
            (r.name or "", str(r.type), r.is_write) for r in theirs.returns
        ]
    assert len(declarations()) > 2000


@pytest.mark.parametrize(
    ("text", "form", "defaults"),
    [
        ("f( Tensor self,Scalar a=2 )->Tensor", "functional", ["2"]),
        ("drop_out(Tensor self) -> Tensor", "functional", []),
        ("f(Tensor self, Scalar? a=null, bool b=true) -> Tensor", "functional", ["null", "true"]),
        ("f(Tensor self, ScalarType t=torch.int8) -> Tensor", "functional", ["torch.int8"]),
        ("f_(Tensor(a!) x) -> Tensor(a!)", "in-place", []),
        ("f_(Tensor(A!) self) -> Tensor", "in-place", []),
        ("f.out(Tensor self, Tensor(a!) out) -> Tensor(a!)", "out", []),
        ("f.out(Tensor self, *, Tensor(a!) out, int k=0) -> Tensor(a!)", "out", ["0"]),
    ],
)
def test_format_1_takes_what_one_of_torchs_parsers_refuses(text, form, defaults):
    schema = parse_schema(text)
    assert (schema.form, [p.default for p in schema.parameters if p.default]) == (form, defaults)
