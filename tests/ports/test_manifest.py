"""op.yaml as people type it."""

import codecs

import pytest

from atenport._base.errors import UsageError
from atenport._base.numbers import parse_number
from atenport._ports.manifest.dispatch import with_dispatch
from atenport._ports.manifest.specs import spec_of
from atenport._ports.manifest.workspace import Workspace
from support import ROOT, cli, write

MANIFEST = """\
format: 1
ops:
  scale:
    schemas:
      - scale(Tensor self, Scalar factor) -> Tensor
    dtypes: [float32, int64]
implementations:
  ported:
    runtime: aten
    sources: [ported/scale/*.cpp]
surveyed_torch: {cpu: [2.10]}
benchmarks:
  - name: no
    shape: [4, 1000]
    args: {factor: 0.00001}
"""


def read(folder, text):
    path = write(folder / "ported/scale/scale.cpp", "").with_name("op.yaml")
    path.with_name("spec.py").touch()
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return Workspace(folder).op("scale")


def meaning(op):
    [row] = op.benchmarks
    surveyed = op.family.surveyed_torch["cpu"]
    return (
        op.dtypes,
        list(op.schemas),
        surveyed,
        row.name,
        row.shape,
        parse_number(row.args["factor"]),
    )


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(MANIFEST, id="plain"),
        pytest.param(codecs.BOM_UTF8 + MANIFEST.encode(), id="byte-order mark"),
        pytest.param(MANIFEST.encode("utf-16"), id="UTF-16"),
        pytest.param(MANIFEST.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(MANIFEST.replace("\n", "  \n\n").rstrip(), id="blanks"),
        pytest.param(f"# Größe\n---\n{MANIFEST}...\n", id="document marks"),
        pytest.param(MANIFEST.replace("0.00001", "1e-5"), id="1e-5"),
        pytest.param(MANIFEST.replace("0.00001", "'1.0E-05'"), id="quoted number"),
        pytest.param(MANIFEST.replace("float32", "fp32"), id="fp32"),
        pytest.param(MANIFEST.replace("float32", "torch.float32"), id="torch.float32"),
        pytest.param(MANIFEST.replace("float32, int64", "Float, long"), id="TH's names"),
        pytest.param(MANIFEST.replace("- scale(", "- aten::scale("), id="namespace"),
        pytest.param(MANIFEST + "differences:\n", id="empty section"),
        pytest.param(MANIFEST.replace("\n", "\t# Why.\n\t# More.\n\t\n"), id="tab, comment"),
        pytest.param(MANIFEST.replace(": ", ":\t").replace(", ", ",\t"), id="tab between"),
        pytest.param(MANIFEST.replace("\n", "\t\r\n").encode("utf-16"), id="tab, UTF-16"),
        pytest.param(MANIFEST.replace("[4, 1000]", "[0x4, 1_000]"), id="1_000"),
        pytest.param(MANIFEST.replace("cpu", "CPU").replace("aten", "ATen"), id="capitals"),
        pytest.param(MANIFEST.replace("- name: no", "- <<: {name: no, shape: [9]}"), id="merge"),
        pytest.param(MANIFEST.replace("name: no", "<<: [{name: no}, {name: x}]"), id="merges"),
    ],
)
def test_spellings_read_the_same(text, tmp_path):
    expected = ("float32", "int64"), ["scale"], ("2.10",), "no", (4, 1000), 1e-5
    assert meaning(read(tmp_path, text)) == expected


def test_a_name_that_looks_like_a_number_stays_as_it_is(tmp_path):
    text = MANIFEST.replace("name: no", "name: 1_000").replace("[4, 1000]", "{CPU: [4_194_304]}")
    [row] = read(tmp_path, text).benchmarks
    assert (row.name, row.shape) == ("1_000", {"cpu": (4194304,)})


def test_a_switch_keeps_these_spellings_and_changes_one_op():
    text = "ops:\n  a: &a\n    dispatch: {CPU: ported}\t# Why.\n  b:\t# Like a.\n    <<: *a\n"
    edited = with_dispatch(text.encode(), "b", "cpu", "legacy").decode()
    assert edited.startswith(text) and "dispatch: {CPU: legacy}" in edited.removeprefix(text)
    with pytest.raises(ValueError, match="reach other keys"):
        with_dispatch(text.encode(), "a", "cpu", "legacy")


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        (
            "implementations:",
            "    dtypes: [bool]\nimplementations:",
            7,
            "repeated key 'dtypes'.* 6",
        ),
        ("benchmarks:", "ops: {}\nbenchmarks:", 12, "repeated key 'ops'"),
        ("    dtypes:", "    dtype:", 6, "unknown key 'dtype'"),
        ("benchmarks:", "benchmark:", 12, "unknown key 'benchmark'"),
        ("    args:", "    arg:", 15, "unknown key 'arg'"),
        ("    runtime", "\truntime", 9, "tab"),
        ("runtime: aten", "runtime: torch", 9, "unknown value 'torch'; there are: aten, th"),
        ("runtime: aten", "<<: aten", 9, "takes a mapping"),
        ("{cpu:", "{cpu: [], CPU:", 11, "unknown value 'CPU'"),
        ("[2.10]", "[2.10.0]", 11, "surveyed_torch"),
        ("  ported:", "  limit:", 8, "reserved"),
        ("Scalar factor", "Scalar info", 5, "cannot be named info"),
        ("{cpu:", "{gpu:", 11, "unknown value 'gpu'; there are: cpu, cuda"),
        ("runtime: aten", "runtime:\N{NO-BREAK SPACE}aten", 10, "line 9 has a no-break space"),
        ("float32", "float33", 6, "unknown dtype 'float33'"),
        ("[float32, int64]", "float32", 6, "dtypes"),
        ("Scalar factor", "str factor", 5, "a spec cannot take the parameter"),
        ("Scalar factor", "Scaler factor", 5, "cannot take the parameter"),
        ("- scale(", "- other(", 5, "must be named scale"),
        ("*.cpp", "*.cu", 10, "no file"),
        ("ported/scale/*.cpp", "ported/scale**/*.cpp", 10, r"no file|\*\*"),
        ("0.00001", "small", 15, "not a number"),
        ("{factor:", "{factr:", 15, "unknown parameter 'factr'"),
        ("1000]", "0]", 14, "shape"),
        ("format: 1", "format: 2", 1, "upgrade"),
        ("format: 1\n", "", 1, "format"),
    ],
)
def test_a_mistake_gets_file_line_and_cause(old, new, line, cause, newline, tmp_path):
    with pytest.raises(UsageError, match=rf"scale/op\.yaml:{line}: .*({cause})"):
        read(tmp_path, MANIFEST.replace(old, new).replace("\n", newline))


BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 20)
)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param(MANIFEST + "#" * 2**20, "larger than 1 MiB", id="large"),
        pytest.param("ops: " + "[" * 32 + "]" * 32, "deeper than 32", id="nested"),
        pytest.param("ops: " + "[" * 500_000, "deeper than 32", id="nested far"),
        pytest.param(BOMB, "aliases expand", id="alias bomb"),
        pytest.param("ops: &loop [*loop]", "aliases nest", id="alias loop"),
        pytest.param("", "is a mapping", id="empty"),
        pytest.param(MANIFEST.encode() + b"# caf\xe9\n", ":16: .*not UTF-8", id="Latin-1"),
        pytest.param(f"{MANIFEST}---\n{MANIFEST}", ":16: .*another document", id="two documents"),
    ],
)
def test_what_is_no_manifest_is_refused(text, cause, tmp_path):
    with pytest.raises(UsageError, match=cause):
        read(tmp_path, text)


def test_a_tag_runs_no_code(tmp_path):
    with pytest.raises(UsageError):
        read(tmp_path, f"format: !!python/object/apply:os.mkdir [{tmp_path}/made]")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("source", "cause"),
    [("\n1 / 0", r"spec\.py:2: ZeroDivisionError"), ("def (", "line 1"), ("", "must set SPECS")],
)
def test_a_broken_spec_is_blamed(source, cause, tmp_path):
    op = read(tmp_path, MANIFEST)
    (op.family.folder / "spec.py").write_text(source)
    with pytest.raises(UsageError, match=cause):
        spec_of(op)


def test_the_command_line_gives_one_line_and_status_2(tmp_path):
    write(tmp_path / "ported/scale/op.yaml", MANIFEST + "format: 1\n")
    [line] = cli("parity", "--workspace", tmp_path, status=2).splitlines()
    assert f"{tmp_path}/ported/scale/op.yaml:16: repeated key 'format'" in line


def test_the_bundled_manifests_are_read():
    families = {op.family.folder for op in Workspace().ops.values()}
    assert families == {path.parent for path in ROOT.glob("ported/*/op.yaml")}
