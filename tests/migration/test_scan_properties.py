"""Seeded fuzzing of the rewriter and of its diffs."""

import ast
import operator
import re
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from atenport._migration.scan.diff import unified_diff
from atenport._migration.scan.engine import changes_and_left, rewrite, scan
from atenport._migration.scan.rules import RULES
from atenport._migration.scan.tree import FileChange, read_tree
from scan_support import contents, tree, write_tree
from support import ROOT

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)

# A ~ marks where any space or comment may go, and the two sides must keep it alike.
STATEMENTS = [
    ("AT_CHECK~(~a~,~TEXT~)~;", "TORCH_CHECK~(~a~,~TEXT~)~;"),
    ("p~=~x~.~data~<~float~>~(~)~;", "p~=~x~.~data_ptr~<~float~>~(~)~;"),
    (
        "AT_DISPATCH_ALL_TYPES(~x.~type~()~,TEXT,g);",
        "AT_DISPATCH_ALL_TYPES(~x.~scalar_type~()~,TEXT,g);",
    ),
    ("THCudaCheck~(~g(TEXT)~);", "C10_CUDA_CHECK~(~g(TEXT)~);"),
    ('THArgCheck(~a~,1,"%d!",n~);', 'TORCH_CHECK(~a~, n, "!"~);'),
    ("d~=~x.device().type();", "d~=~x.device().type();"),
    ("s~=~TEXT~;", "s~=~TEXT~;"),
]
GAPS = ["", " ", "\t", "\n", " \\\n", "/* AT_CHECK(WORD) */", "// it's THError(WORD\n"]
# The second byte of 乗 in GBK, and of 表 in Shift JIS, is a backslash.
ENCODINGS = {"utf-8": "é乗", "utf-8-sig": "é", "latin-1": "é ÿ", "gbk": "中乗", "cp932": "表"}


@seeded
@given(
    st.lists(st.sampled_from(STATEMENTS), min_size=1, max_size=6),
    st.sampled_from(sorted(ENCODINGS)),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.data(),
)
def test_only_the_legacy_tokens_change(statements, encoding, newline, data):
    before, after = ("".join(side) for side in zip(*statements, strict=True))
    count = before.count("~")
    gaps = data.draw(st.lists(st.sampled_from(GAPS), min_size=count, max_size=count))

    def saved(code):
        filling = iter(gaps)
        code = re.sub("~", lambda _: next(filling), code).replace("TEXT", '"AT_CHECK(\\" WORD"')
        text = f"#include <ATen/cuda/CUDAContext.h>\nvoid f() {{\n{code}\n}}"
        return text.replace("WORD", ENCODINGS[encoding]).replace("\n", newline).encode(encoding)

    assert rewrite(tree({"op.cu": saved(before)})).tree.files == {"op.cu": saved(after)}


EXAMPLES = [
    read_tree(folder).files for folder in sorted((ROOT / "examples").iterdir()) if folder.is_dir()
]
SAMPLES = EXAMPLES + [{rule.example.file: rule.example.before.encode()} for rule in RULES.values()]
PIECES = [
    *"(){}[],;*#\\\"'\n\r=.",
    "/*",
    "//",
    "THCState",
    "state",
    "\xe9",
    "#else\n",
    "else",
    "<<<",
]


@pytest.mark.slow
@settings(seeded, max_examples=150)
@given(st.sampled_from(EXAMPLES) | st.sampled_from(SAMPLES), st.randoms(use_true_random=False))
def test_damaged_sources_are_rewritten_once_or_left(files, random):
    name = random.choice(sorted(files))
    words = re.findall(rb"(?s)\w+|\s+|.", files[name]) or [b""]
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(words))
        piece = random.choice([b"", random.choice(words), random.choice(PIECES).encode("latin-1")])
        words[at] = piece + random.choice([b"", words[at]])
    damaged = tree(files | {name: b"".join(words)})
    findings, result = scan(damaged), rewrite(damaged)
    assert bool(result.changes) == any(finding.automatic for finding in findings)
    assert rewrite(result.tree).changes == []
    unparsed = {finding.file for finding in findings if finding.rule == "unparsed"}
    assert all(result.tree.files[path] == damaged.files[path] for path in unparsed)
    assert {finding.file for finding in scan(result.tree) if finding.rule == "unparsed"} == unparsed


@pytest.mark.parametrize("files", EXAMPLES)
def test_what_is_left_is_what_a_second_scan_finds(files):
    shown = operator.attrgetter("file", "line", "rule", "message")
    # A call for a person in each function keeps THCState, whose finding then cites a moved line.
    blas = {
        name: data.replace(b") {\n", b") {\nTHCudaBlas_Sdot(state);\n")
        for name, data in files.items()
    }
    for before in map(tree, (files, blas)):
        result = rewrite(before)
        changes, left = changes_and_left(before)
        assert changes == result.changes
        again = [finding for finding in scan(result.tree) if not finding.automatic]
        assert left and sorted(map(shown, left)) == sorted(map(shown, again))


@pytest.mark.parametrize("files", EXAMPLES)
@pytest.mark.parametrize(("old", "new"), [(b"\n", b"\r\n"), (b"    ", b"\t")])
def test_line_ends_and_indentation_carry_through(files, old, new):
    saved = rewrite(tree({name: data.replace(old, new) for name, data in files.items()})).tree.files
    for name, data in rewrite(tree(files)).tree.files.items():
        if name in files and not name.endswith(("setup.py", ".sh")):
            assert saved[name] == data.replace(old, new), name
        if name.endswith(".py"):
            assert ast.dump(ast.parse(saved[name])).count("(") == ast.dump(ast.parse(data)).count(
                "("
            )


LINES = [b"a\n", b"b\r\n", b"\n", b"}\n", b"\xe9\x81\\\n", b"-- x\n", b"c\rd\n", b"no end"]
TEXTS = st.lists(st.sampled_from(LINES), max_size=30).map(b"".join)


@pytest.mark.parametrize(
    "tool", [["git", "apply"], ["patch", "-p1", "--batch"]], ids=["git", "patch"]
)
@settings(seeded, max_examples=60)
@given(st.lists(TEXTS, min_size=6, max_size=6), st.sampled_from(["x", "a b", 'é"\t']))
def test_a_diff_applies(tool, texts, name):
    changes = [
        FileChange(f"{name}1", f"{name}1", texts[0], texts[1]),
        FileChange(f"{name}2", f"new/{name}2", texts[2], texts[3]),
        FileChange(f"{name}3", None, texts[4], b""),
        FileChange(None, f"new/{name}4", b"", texts[5]),
    ]
    with tempfile.TemporaryDirectory() as folder:
        root = write_tree(Path(folder), {c.old_path: c.before for c in changes if c.old_path})
        done = subprocess.run(tool, input=unified_diff(changes), cwd=root, capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert contents(root) == {c.new_path: c.after for c in changes if c.new_path}


@pytest.mark.parametrize("start", ["return ", "auto y = "])
def test_a_type_from_the_global_namespace_leaves_what_precedes_it(start):
    source = f"at::Tensor f() {{ {start}::at::CPU(at::kFloat).zeros({{2}}); }}\n"
    after = rewrite(tree({"op.cpp": source.encode()})).tree.files["op.cpp"].decode()
    assert f"{{ {start}at::zeros({{2}}, ::at::CPU(at::kFloat)); }}" in after
