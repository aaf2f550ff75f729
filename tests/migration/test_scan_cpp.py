"""Rewrites and findings in C++ and CUDA."""

import pytest

from atenport._migration.scan.rules import GROUPS
from scan_support import found, rewritten

HEAD = "#include <ATen/ATen.h>\n#include <ATen/cuda/CUDAContext.h>\n"
ALLOCATOR = "c10::cuda::CUDACachingAllocator"


def body(code):
    """What becomes of statements in a function."""
    text = rewritten({"op.cu": f"{HEAD}void f() {{\n{code}\n}}\n"})["op.cu"]
    return text.partition("void f() {\n")[2].removesuffix("\n}\n")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('THError("no");', 'TORCH_CHECK(false, "no");'),
        ('THError("%d.", a, unused);', 'TORCH_CHECK(false, a, ".");'),
        ("THError(text);", "TORCH_CHECK(false, text);"),
        ('THError("100%% of %s", s);', 'TORCH_CHECK(false, "100% of ", s);'),
        ('THError("%ld%g\\n", a, g(b, c));', 'TORCH_CHECK(false, a, g(b, c), "\\n");'),
        ('THError("%5.2f", x);', 'TORCH_CHECK(false, old_th::format("%5.2f", x));'),
        ("THError(format, n);", "TORCH_CHECK(false, old_th::format(format, n));"),
        (
            "#define F(...) THError(__VA_ARGS__)",
            "#define F(...) TORCH_CHECK(false, old_th::format(__VA_ARGS__))",
        ),
        ("t = torch::CUDA(at::kFloat).zeros({1});", "t = at::zeros({1}, torch::CUDA(at::kFloat));"),
        (
            "t = at::ones(torch::CPU(at::kFloat), {3});",
            "t = at::ones({3}, torch::CPU(at::kFloat));",
        ),
        ("t = at::full(a[0].type(), {1}, 2);", "t = at::full({1}, 2, a[0].options());"),
        ("return f(x).type().tensor();", "return at::empty({0}, f(x).options());"),
        ("auto& k = x.type(); k.tensor({n, 2});", "auto& k = x.type(); at::empty({n, 2}, k);"),
        ("x.type().toScalarType(k).ones(s);", "at::ones(s, x.type().toScalarType(k));"),
        ("THCudaBlas_Dger(state, m, a);", "old_th::CudaBlas<double>::ger(m, a);"),
        ("THCudaBlas_SgemmBatched(state, m);", "old_th::gemmBatched<float>(m);"),
        ('THError("%c!", c);', 'TORCH_CHECK(false, static_cast<char>(c), "!");'),
        ('THError("n=%" PRId64 ".", n);', 'TORCH_CHECK(false, "n=", n, ".");'),
        ('THError("\\x1" "2 %d", n);', 'TORCH_CHECK(false, "\\x1" "2 ", n);'),
        ('THArgCheck(n, 1,\n  "a %d b", /* c */ n);', 'TORCH_CHECK(n,\n  "a ", /* c */ n, " b");'),
        ('THArgCheck(n, 2 /* second */, "a");', 'TORCH_CHECK(n, /* second */"a");'),
        (
            'THError("%d left", THCCeilDiv(a, b));',
            'TORCH_CHECK(false, at::ceil_div(a, b), " left");',
        ),
        ('if (a) AT_ERROR("x"); else g();', 'if (a) { TORCH_CHECK(false, "x"); } else g();'),
        ('AT_ERROR(\n  "x", n);', 'TORCH_CHECK(false,\n  "x", n);'),
        ("p = x.template data<Pair<int>>();", "p = x.template data_ptr<Pair<int>>();"),
        ("p = x->data<unsigned long>();", "p = x->data_ptr<unsigned long>();"),
        ("b = x . type ( ) . is_cuda();", "b = x . is_cuda();"),
        (
            'AT_DISPATCH_ALL_TYPES_AND(kHalf, (v[0].type()), "n", g);',
            'AT_DISPATCH_ALL_TYPES_AND(kHalf, (v[0].scalar_type()), "n", g);',
        ),
        (
            'AT_DISPATCH_ALL_TYPES_AND_HALF(x.type(), "n", g);',
            'AT_DISPATCH_ALL_TYPES_AND(at::ScalarType::Half, x.scalar_type(), "n", g);',
        ),
        (
            'auto& t = x.type(); AT_DISPATCH_ALL_TYPES(t, "n", g);',
            'auto& t = x.type(); AT_DISPATCH_ALL_TYPES(t.scalarType(), "n", g);',
        ),
        (
            "THCudaCheck(THCudaMalloc(state, (void**)&p, n));",
            f"*((void**)&p) = {ALLOCATOR}::raw_alloc(n);",
        ),
        ("THCudaCheck(THCudaFree(state, p));", f"{ALLOCATOR}::raw_delete(p);"),
        (
            "k<<<1, 2, 0, THCState_getCurrentStream(at::globalContext().lazyInitCUDA())>>>();",
            "k<<<1, 2, 0, at::cuda::getCurrentCUDAStream()>>>();",
        ),
        ("auto s = at::globalContext().lazyInitCUDA(); // why\ng();", "// why\ng();"),
        ("THCState *s;\ns = at::globalContext().getTHCState();\n(void)s;\ng();", "g();"),
    ],
)
def test_statement(before, after):
    assert body(before) == after


@pytest.mark.parametrize(
    "code",
    [
        "// AT_CHECK(x); \\\nAT_CHECK(y);",
        "/* THCState *state; */",
        's = "AT_CHECK(\\"x\\") THCudaCheck(y)";',
        's = R"end(")" AT_CHECK(x) )end";',
        "c = '\"'; n = 1'000; // \" AT_CHECK(x)",
        "#if 0\nAT_CHECK(x); don't (\n#endif",
        "#error AT_CHECK isn't here",
        "MY_AT_CHECK(x); AT_CHECKED(y); o.THError(z); int THREADS_PER_BLOCK, THE_END;",
        'AT_DISPATCH_ALL_TYPES(x.scalar_type(), "n", [&] { return x.device().type(); });',
        "DISPATCH(x.device().type(), g); b = x.device().type() == kCUDA;",
        "b = a.data < n && m > (k); p = v.data();",
    ],
)
def test_what_is_not_legacy_code(code):
    assert body(code) == code
    assert found({"op.cu": f"void f() {{\n{code}\n}}\n"}) == []


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ('THError("%d and %d", n);', "takes 2 values"),
        ('n = ok ? 1 : (THError("x"), 0);', "its value is used"),
        ("e = THCudaFree(state, p);", "error code is used"),
        ("s = THCState_getCurrentStream(next());", "may have an effect"),
        ('THArgCheck(a,\n#ifdef A\n1,\n#else\n2,\n#endif\n"x");', "not a plain call"),
    ],
)
def test_what_would_be_a_guess_is_left(code, reason):
    assert body(code) == code
    [finding] = found({"op.cu": f"void f() {{\n{code}\n}}\n"})
    assert reason in finding.message and not finding.automatic


def test_macros_and_both_branches_are_rewritten():
    code = "#ifdef A\nif (a) {\n#else\nif (b) {\n#endif\nAT_CHECK(x);\n}\n"
    code += "#define C(x) \\\n AT_CHECK(x)"
    assert body(code) == code.replace("AT_CHECK", "TORCH_CHECK")


def test_names_and_headers_of_the_projects_own_are_left():
    files = {
        "THC.h": "#define AT_CHECK TORCH_CHECK\nint THCCeilDiv(int a, int b) { return a; }\n",
        "op.cu": '#include "THC.h"\nvoid f() { AT_CHECK(THCCeilDiv(1, 2)); }\n',
        "old.h": "#ifndef TORCH_CHECK\n#define TORCH_CHECK AT_CHECK\n#endif\n",
    }
    assert found(files) == []
    other = {"other.cu": "#include <THC/THC.h>\nvoid g() { AT_CHECK(1); }\n"}
    assert [each.rule for each in found(files | other)] == ["th-header", "at-check"]


def test_a_cuda_header_stays_out_of_a_cpu_build():
    code = "#include <vector>\nvoid f() {\n#ifdef WITH_CUDA\nTHCudaCheck(g());\n#endif\n}\n"
    include = "#include <vector>\n#ifdef WITH_CUDA\n#include <c10/cuda/CUDAException.h>\n#endif\n"
    assert include in rewritten({"op.h": code})["op.h"]


def test_one_cuda_header_serves_every_block_with_the_same_condition():
    code = "#ifdef GPU\n#include <THC/THC.h>\n#endif\n#ifdef GPU\nTHCudaCheck(g());\n#endif\n"
    assert rewritten({"op.h": code})["op.h"].count("#include") == 1


def test_a_header_goes_before_macros_and_outside_extern_c():
    code = '#define real float\nextern "C" {\n#include <THC/THC.h>\n}\n'
    after = '#include <ATen/cuda/CUDAContext.h>\n#define real float\nextern "C" {\n}\n'
    assert rewritten({"op.cu": code}) == {"op.cu": after}


STATE = {
    "launch.h": """
        #include <THC/THC.h>
        template <class T> void launch(THCState *state, T *x);
        void wrap(int n, THCState*);
        void only(THCState *state);
        """,
    "launch.cu": """
        #include "launch.h"
        #define STREAM THCState_getCurrentStream(state)
        template <class T> void launch(THCState *state, T *x) { k<<<1, 1, 0, STREAM>>>(x); }
        void wrap(int n, THCState *s) { launch<float>(s, nullptr); }
        void only(THCState *state) { only(state); }
        __global__ void draw() { curandState state; curand(&state); }
        """,
    "op.cpp": """
        #include "launch.h"
        extern THCState *state;
        void op() {
          wrap(3, state);
          launch(
              state,
              p);
        }
        """,
}


def test_state_leaves_signatures_and_calls_across_files():
    after = rewritten(STATE)
    assert after["launch.h"].splitlines()[1:] == [
        "template <class T> void launch(T *x);",
        "void wrap(int n);",
        "void only();",
    ]
    assert "void wrap(int n) { launch<float>(nullptr); }" in after["launch.cu"]
    assert "curandState state; curand(&state);" in after["launch.cu"]
    assert after["op.cpp"].endswith("void op() {\n  wrap(3);\n  launch(\n      p);\n}\n")
    assert found(after) == []


def test_state_and_headers_stay_as_far_up_as_a_call_needs_them():
    needy = STATE["launch.cu"].replace("launch<float>(s, nullptr)", "THCudaBlas_Sgetrf(s, n)")
    after = rewritten(STATE | {"launch.cu": needy})
    assert "#include <THC/THC.h>" in after["launch.h"]
    assert "void launch(T *x);\nvoid wrap(int n, THCState*);" in after["launch.h"]
    assert "extern THCState *state;\nvoid op() {\n  wrap(3, state);" in after["op.cpp"]
    assert not any(finding.automatic for finding in found(after))
    after["launch.cu"] = after["launch.cu"].replace("THCudaBlas_Sgetrf(s, n)", "scale(n)")
    assert found(rewritten(after)) == []


@pytest.mark.parametrize(
    "code",
    [
        "void elsewhere(THCState *state, int n);\n",
        "void f(THCState *state) {}\nauto pointer = &f;\n",
        "void f(THCState *state) {}\nvoid g() { f(make()); }\n",
        "struct S { S(THCState *s) : state(s) {} THCState *state; };\n",
        "#define SCALE THCudaBlas_Sgetrf(state)\nvoid f(THCState *state) { SCALE; }\n",
    ],
)
def test_state_that_cannot_be_followed_stays(code):
    assert rewritten({"op.cu": code}) == {"op.cu": code}
    assert found({"op.cu": code}, "thc-state")


def test_groups_in_turn_end_where_one_run_does():
    files = STATE
    for group in GROUPS:
        files = rewritten(files, [group])
        uses_th = any("THCState" in text for text in files.values())
        assert "THC/THC.h" in files["launch.h"] or not uses_th
    assert files == rewritten(STATE)


def test_torchs_header_goes_though_the_project_has_one_of_its_name():
    files = {"THC/THC.h": "void f();\n", "host/op.cpp": '#include <THC/THC.h>\n#include "THC.h"\n'}
    assert (
        rewritten(files)["host/op.cpp"] == '#include <ATen/cuda/CUDAContext.h>\n#include "THC.h"\n'
    )


def test_c_with_no_build_script_stays_c():
    files = {"op.c": '#include "op.h"\n', "op.h": 'static void f() { THError("x"); }\n'}
    assert rewritten(files) == files
    assert [finding.automatic for finding in found(files)] == [False]


def test_hazards_follow_calls():
    code = """
        #define CHECK_INPUT(x) TORCH_CHECK(x.is_contiguous())
        void launch(float *x) { a<<<1, 1>>>(); b<T><<<g(1, 2), 1, 0, s>>>(); c<<<1, 1, 0, 0>>>(); }
        void bare(at::Tensor x, at::Tensor y) { CHECK_INPUT(y); launch(x.data_ptr(), y.data()); }
        void inner(at::Tensor x) { launch(x.data_ptr<float>()); }
        void outer(at::Tensor x) { c10::cuda::CUDAGuard guard(x.device()); inner(x.contiguous()); }
        void fail() { exit(1); log.exit(); }
        int main() { exit(0); }
        void hide() { auto m = zeros({3}, kByte); x.masked_fill_(m, 0); x.masked_fill_(k, 0); }
        """
    assert [(each.line, each.rule, each.message) for each in found({"op.cu": code})] == [
        (2, "launch-stream", "a<<<...>>>"),
        (2, "launch-stream", "c<<<...>>>"),
        (3, "device-guard", "bare"),
        (3, "contiguity", "x in bare"),
        (6, "exit", "exit()"),
        (8, "uint8-mask", "masked_fill_"),
    ]


@pytest.mark.parametrize(
    ("tail", "problem"),
    [
        ("void g() {", "{ is never closed"),
        ("}", "} closes nothing"),
        ("/* to do", "a comment is never closed"),
        ('char *s = "x;', "a quote is never closed"),
        ("#if A", "#if has no #endif"),
        ("#endif", "#endif has no #if"),
    ],
)
def test_a_file_that_does_not_parse_is_reported_and_left(tail, problem):
    files = {"op.cpp": f"void f() {{ AT_CHECK(x); }}\n{tail}\n"}
    assert rewritten(files) == files
    assert [(f.rule, f.line, f.message) for f in found(files)] == [("unparsed", 2, problem)]


def test_a_byte_mask_is_cast_where_it_is_a_mask():
    code = """
        void f(at::Tensor x, at::Tensor y) {
          auto m = at::zeros({3}, at::kByte);
          at::gt_out(m, x, y);
          at::masked_select_out(y, x, m);
          x.masked_fill_(m.t(), 0);
        }
        """
    after = rewritten({"op.cpp": code})["op.cpp"]
    assert "gt_out(m, x, y)" in after and "masked_select_out(y, x, m.to(at::kBool))" in after
    assert "masked_fill_(m.t().to(at::kBool), 0)" in after
    assert not found({"op.cpp": after}, "uint8-mask")
