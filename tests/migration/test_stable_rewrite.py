"""The stable steps as text. test_stable_page.py compiles and runs what they write."""

import json

import pytest

from atenport._migration import steps, workspace
from atenport._migration.results import EntryRow, Summary
from atenport._migration.scan.tree import read_tree
from atenport._migration.stable import engine
from atenport._migration.stable.facts import Fake, Learnt, OtherTorch, Proof
from atenport._migration.stable.rules import STABLE_RULES
from scan_support import tree, write_tree
from support import ROOT, cli

ALL = tuple(engine.groups_of("stable"))
INCLUDE = "#include <torch/extension.h>\n"


def rewritten(files, groups=ALL, learnt=()):
    result = engine.rewrite(tree(files), groups, learnt)
    assert engine.rewrite(result.tree, groups).changes == []
    return {name: data.decode() for name, data in result.tree.files.items()}


def module(code, *lines):
    body = "".join(f"  {line}\n" for line in lines)
    return {"op.cpp": f"{INCLUDE}{code}\nPYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{\n{body}}}\n"}


def left(files):
    return [f for f in engine.scan(tree(files), "stable") if f.breaks and not f.automatic]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x.slice(0, 2, 5);", "stable_ops::slice(x, 0, 2, 5);"),
        ("x.select(0, 1) = y;", "stable_ops::assign(torch::stable::select(x, 0, 1), y);"),
        ("x = y.contiguous();", "x = torch::stable::contiguous(y);"),
        ("(x * y).sum().item<float>();", "stable_ops::item<float>(stable_ops::sum((x * y)));"),
        ("list[0].t(); list.data();", "stable_ops::t(list[0]); list.data();"),
        ("std::bitset<8> b; b.flip().any();", "std::bitset<8> b; b.flip().any();"),
        ("{ float* x = f(); x[0] = 1; } x[0];", "x[0] = 1; } torch::stable::select(x, 0, 0);"),
        ("const float* p = x.data<float>();", "const float* p = x.const_data_ptr<float>();"),
        ("x.template data_ptr<T>();", "x.template mutable_data_ptr<T>();"),
        ("at::empty({2}, x.options());", "torch::stable::new_empty(x, {2});"),
        ("x /* why */.abs();", "/* why */"),
        ("x.device().index(); x.sizes()[0];", "x.device().index(); x.sizes()[0];"),
        ("g(at::cuda::getCurrentCUDAStream().stream());", "g(stable_ops::current_stream());"),
        (
            "at::cuda::OptionalCUDAGuard guard(device_of(x));",
            "stable_ops::CUDAGuard guard(stable_ops::device_of(x));",
        ),
        (
            'AT_DISPATCH_FLOATING_TYPES_AND_HALF(x.type(), "f", [&] { g<scalar_t, 2>(); });',
            'THO_DISPATCH_V2(x.scalar_type(), "f", ([&] { g<scalar_t, 2>(); }), '
            "AT_EXPAND(AT_FLOATING_TYPES), torch::headeronly::ScalarType::Half);",
        ),
    ],
)
def test_a_statement(old, new):
    head = "void f(at::Tensor x, at::Tensor y, std::vector<at::Tensor> list)"
    assert new in rewritten({"op.cu": f"{INCLUDE}{head} {{\n  {old}\n}}\n"})["op.cu"]


@pytest.mark.parametrize(
    ("body", "is_written"),
    [
        ("x.data_ptr<float>()[0] = 1;", True),
        ("auto a = x.accessor<float, 2>(); auto row = a[0]; row[1] += 2;", True),
        ("kernel<<<1, 1>>>(nullptr, x.data_ptr<float>() + 4);", True),
        ("x.view({-1}).zero_();", True),
        ("unknown(x.data_ptr<float>());", True),
        ("kernel<<<1, 1>>>(x.data_ptr<float>(), nullptr);", False),
        ("auto a = x.accessor<float, 2>(); float sum = 0; sum += a[0][1];", False),
        ("auto y = x.clone(); y.add_(x);", False),
        ("float* p = x.data_ptr<float>(); float first = *p; first = p[1];", False),
    ],
)
def test_with_no_recording_the_source_shows_what_is_written(body, is_written):
    kernel = "__global__ void kernel(float* from, float* to) { atomicAdd(&to[0], from[0]); }"
    files = module(f"{kernel}\nvoid f(at::Tensor x) {{ {body} }}", 'm.def("f", &f);')
    assert f'"f(Tensor{"(a!)" * is_written} x) -> ()"' in rewritten(files)["op.cpp"]


def test_recordings_settle_what_the_source_leaves_open():
    code = "at::Tensor f(at::Tensor a, at::Tensor b) { return g(a.data_ptr(), b.data_ptr()); }"
    files = module(code, 'm.def("f", &f);')
    assert [f.rule for f in engine.scan(tree(files), "stable")].count("guessed-writes") == 2
    fake = Fake((), ("torch.empty_like($1)",), False)
    seen = Learnt("f", ("op.cpp",), frozenset({"1"}), False, fake)
    text = rewritten(files, learnt=[seen])["op.cpp"]
    assert "f(Tensor a, Tensor(a!) b)" in text and "return torch.empty_like(b)" in text
    of_a_namesake = Learnt("f", ("other.cpp",), frozenset(), False, fake)
    assert "register_fake" not in rewritten(files, learnt=[of_a_namesake])["op.cpp"]


def test_a_written_argument_that_is_returned_is_returned_by_python():
    code = """at::Tensor fill(int n, at::Tensor to) { to.fill_(n); return to; }
    at::Tensor f(at::Tensor out) { return fill(1, out); }"""
    text = rewritten(module(code, 'm.def("f", &f);'))["op.cpp"]
    assert "f(Tensor(a!) out) -> ()" in text and "    _ops.f(out)\n    return out\n" in text


@pytest.mark.parametrize("name", ["tensor-iterator", "cpp-autograd", "bound-class", "pybind"])
def test_what_has_no_stable_form_is_reported_and_nothing_is_made_half_stable(name):
    before = STABLE_RULES[name].example.before
    files = module("", before) if name == "bound-class" else {"op.cpp": INCLUDE + before}
    assert [finding.rule for finding in left(files)] == [name]
    assert rewritten(files) == files


def test_a_call_that_the_abi_cannot_make_is_reported_and_its_example_can_be_made():
    example = STABLE_RULES["aten"].example
    before, after = (
        {"op.cpp": f"{INCLUDE}void f(at::Tensor x) {{\n{code}}}\n"}
        for code in (example.before, example.after)
    )
    assert [(finding.rule, finding.line) for finding in left(before)] == [("aten", 3)]
    assert left(after) == []


def test_a_later_run_adds_to_the_header_and_keeps_its_edits():
    first = rewritten({"a.cpp": f"{INCLUDE}void f(at::Tensor x) {{ x.exp(); }}\n"})
    first["stable_ops.h"] += "// mine\n"
    second = rewritten(first | {"b.cpp": f"{INCLUDE}void g(at::Tensor x) {{ x.exp().log(); }}\n"})
    header = second["stable_ops.h"]
    assert header.startswith(first["stable_ops.h"])
    assert header.count("aten::exp") == header.count("aten::log") == 1


def test_a_mended_call_is_rewritten_in_a_file_that_is_stable_already():
    first = rewritten({"a.cpp": f"{INCLUDE}void f(at::Tensor x) {{ at::softplus(x); }}\n"})
    assert [finding.rule for finding in left(first)] == ["aten"]
    first["a.cpp"] = first["a.cpp"].replace("at::softplus(x)", "at::log1p(x.exp())")
    assert "stable_ops::log1p(stable_ops::exp(x))" in rewritten(first)["a.cpp"]


def test_a_tree_with_a_tensor_of_its_own_keeps_it():
    files = {"op.cpp": f"{INCLUDE}struct Tensor {{}};\nTensor f(at::Tensor x);\n"}
    result = rewritten(files)
    assert "\nTensor f(torch::stable::Tensor x);" in result["op.cpp"]
    assert "using torch::stable::Tensor" not in result["stable_ops.h"]


def test_a_file_as_windows_saves_it_reads_as_a_clean_one():
    clean = read_tree(ROOT / "examples/moving_sum").files
    saved = {n: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n") for n, text in clean.items()}
    expected = rewritten(clean)
    for name, text in rewritten(saved).items():
        assert text.removeprefix("\ufeff") == expected[name].replace("\n", "\r\n"), name


@pytest.mark.parametrize(
    "name", ["box_pool", "row_shift", "moving_sum", "../tests/migration/stable_ops"]
)
def test_each_example_needs_no_person(name):
    files = read_tree(ROOT / "examples" / name).files
    assert left(files) == []
    result = rewritten(files)
    assert not [f for f in engine.scan(tree(result), "stable") if f.breaks]
    assert not any("atenport" in text or "at::Tensor" in text for text in result.values())
    assert "py_limited_api" in result["setup.py"]


def test_the_default_target_is_as_it_was(tmp_path):
    example, found = ROOT / "examples/moving_sum", tmp_path / "found.json"
    cli("scan", example, "--target", "stable", "--json", found, status=1)
    findings = json.loads(found.read_text())["findings"]
    places = {(each["rule"], each["file"], each["line"]) for each in findings}
    assert {("pybind", "src/moving_sum.cpp", 44), ("aten", "src/moving_sum.cpp", 40)} <= places
    assert not STABLE_RULES.keys() & {f.rule for f in engine.scan(read_tree(example), "aten")}


def test_a_workspace_is_retargeted_and_a_bad_python_is_refused(tmp_path):
    source = write_tree(tmp_path / "ops", read_tree(ROOT / "examples/moving_sum").files)
    workspace.create(source, root := tmp_path / "ops-migration", None, [])
    assert steps.pending_groups(workspace.Migration(root)) == []
    output = cli("migrate", "init", source, "--target", "stable", status=0)
    assert "Rewrites to come: register, stable, wheel." in output
    for given, why in (("nowhere", "neither a Python nor"), ("2.9", "needs torch 2.10")):
        assert why in cli("migrate", "check", "--also-python", given, status=2, cwd=source)
    assert workspace.Migration(root).state.also_python == []


@pytest.mark.parametrize(
    ("proof", "status"),
    [
        (Proof(["at::empty"], is_due=False), 0),
        (Proof(["at::empty"], is_due=True), 1),
        (Proof([], True, torches=[OtherTorch("python", faults=["it differs"])]), 1),
        (Proof([], True, torches=[OtherTorch("python", not_run=["it sees no GPU"])]), 3),
    ],
)
def test_a_proof_that_fails_or_did_not_run_is_no_pass(proof, status):
    rows = [EntryRow("f", "cpu", verdict="pass")]
    assert Summary("", "", "", rows, [], [], proof=proof).exit_status(()) == status
