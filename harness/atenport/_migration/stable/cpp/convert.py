"""The `stable` step: rewrites each file that uses ATen, and writes the header that they need."""

import posixpath
import re
from collections.abc import Iterator

from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.cpp.program import Program
from atenport._migration.scan.cpp.tokens import Directive
from atenport._migration.scan.helpers.files import unedited_helper
from atenport._migration.scan.project import Project
from atenport._migration.stable import headers
from atenport._migration.stable.cpp import syntax
from atenport._migration.stable.cpp.calls import CallRewriter
from atenport._migration.stable.cpp.declarations import Declarations
from atenport._migration.stable.cpp.draft import Draft
from atenport._migration.stable.cpp.kinds import Sorts
from atenport._migration.stable.cpp.libraries import modernize_registry, rewrite_libraries
from atenport._migration.stable.cpp.macros import rewrite_macros
from atenport._migration.stable.cpp.names import ATEN_NAMESPACES, STANDARD_HEADERS
from atenport._migration.stable.rules import Remarks

_UNSTABLE_HEADER = re.compile(
    r"(ATen|c10|pybind11|THC)/.*|torch/(?!headeronly/|csrc/stable/|csrc/inductor/aoti_torch/c/).*"
)
_CUDA_HEADERS = {
    "cuda_runtime.h": re.compile(
        r"cuda[A-Z]\w+|dim3|CUDAStream|MaybeSetDevice|set_device|(C10|AT)_CUDA_\w+"
    ),
    "cublas_v2.h": re.compile(r"cublas[A-Z]\w+|CUBLAS_\w+"),
    "cusparse.h": re.compile(r"cusparse[A-Z]\w+"),
}
_SHORT_NAMES = ("Tensor", "ScalarType")
_ITERATOR = ("TensorIterator", "TensorIteratorConfig", "TensorIteratorBase")


def convert(project: Project, remarks: Remarks) -> None:
    program = project.program
    for part in headers.parts_of(project):
        direct = [file for file in part.files if uses_aten(program, file) or _has_header(file)]
        if not direct:
            continue
        reached = program.compiled_with(direct)
        kinds = {file: unedited_helper(project.tree.files[file.path]) for file in part.files}
        helpers = {f: kind for f, kind in kinds.items() if kind in (headers.OLD_TH, headers.MENDS)}
        files = [file for file in part.files if file in reached and file not in helpers]
        files = [f for f in files if uses_aten(program, f) or not headers.is_library(f.path)]
        if [place for file in files for place in _without_stable_form(file, remarks)]:
            continue  # No binary is half stable, so these come first.
        declarations = Declarations(file for file in part.files if file in files)
        sorts, uses = Sorts(declarations), headers.Uses()
        path = part.place(headers.OPS, direct)
        opened = {f: spans for f in files if (spans := _using_directives(f))}
        short = [n for n in _SHORT_NAMES if _is_free(n, files, declarations, bool(opened))]
        for file in files:
            around = program.compiled_with([file])
            draft = Draft(file)
            calls = CallRewriter(draft, sorts, remarks, _is_open(file, around, opened))
            calls.short_names = short
            _replace_includes(program, file, path, remarks)
            for span in opened.get(file, []):
                file.remove(span.start, span.stop - 1)
            _remove_pybind(file, remarks)
            modernize_registry(draft, declarations, remarks)
            later = calls.find() + rewrite_macros(draft, declarations.names, remarks)
            for _, edit in sorted(later, key=lambda pair: pair[0]):
                edit()
            rewrite_libraries(draft, declarations, remarks)
            draft.commit()
            headers.uses_in(file.edited(0, len(file.text)), uses)
            uses |= {f"operator::{sign}": set() for sign in sorted(sorts.operators(file))}
        uses = {name: n for name, n in uses.items() if name[2:] not in declarations.names}
        uses |= {f"::using_{name}": set() for name in short if _is_used(name, files)}
        if helpers or any(file.edited(0, len(file.text)) != file.text for file in files):
            _write_headers(project, path, files, helpers, uses | _implied(program, files))


def uses_aten(program: Program, file: CppFile) -> bool:
    return any(_unstable_includes(program, file))


def _has_header(file: CppFile) -> bool:
    """Then an earlier run has rewritten it, and a person may have written more ATen since."""
    return any(posixpath.basename(each.header) == headers.OPS for each in file.tokens.directives)


def _unstable_includes(program: Program, file: CppFile) -> Iterator[Directive]:
    for directive in file.tokens.directives:
        if _UNSTABLE_HEADER.fullmatch(directive.header) and not program.resolve(file, directive):
            yield directive


def _without_stable_form(file: CppFile, remarks: Remarks) -> Iterator[int]:
    """Reports them too, but for a pybind11 module, which the step before has reported."""
    words = file.words
    modules = [each for each in file.functions if each.name == "PYBIND11_MODULE"]
    yield from (each.at for each in modules)
    found = [(at, "tensor-iterator") for at in file.tokens.where(_ITERATOR)]
    for at in file.tokens.where(["Function", "class_", "enum_"]):
        if words[at + 1] != "<" or any(at in each.body for each in modules):
            continue
        if words[at] != "Function":
            found.append((at, "bound-class"))
        elif "AutogradContext" in file.tokens.vocabulary:
            found.append((at, "cpp-autograd"))
    for at, rule in found:
        remarks.leave(file, at, rule, "autograd::Function" if rule == "cpp-autograd" else "")
        yield at


def _using_directives(file: CppFile) -> list[range]:
    words, found = file.words, []
    for at in file.tokens.where(["using"]):
        if words[at + 1] == "namespace" and words[at + 2] in ATEN_NAMESPACES:
            span = range(at, words.index(";", at) + 1)
            if {"stable", "headeronly", "indexing"}.isdisjoint(words[at : span.stop]):
                found.append(span)
    return found


def _is_open(file: CppFile, around: set[CppFile], opened: dict[CppFile, list[range]]) -> bool:
    inside = any(file.words[at + 1] in ATEN_NAMESPACES for at in file.tokens.where(["namespace"]))
    return inside or any(each in opened for each in around)


def _is_used(name: str, files: list[CppFile]) -> bool:
    return any(re.search(rf"(?<![:\w]){name}\b", f.edited(0, len(f.text))) for f in files)


def _is_free(name: str, files: list[CppFile], declarations: Declarations, is_open: bool) -> bool:
    """Whether the plain name means nothing of another library's, nor of the tree's own."""
    places = [(file.words, at) for file in files for at in file.tokens.where([name])]
    if any(words[at - 1] in ("struct", "class", "typename") for words, at in places):
        return False
    is_named = any(words[at - 3] == "using" for words, at in places) or bool(
        {name, "at", "torch"} & set(declarations.aliases.get(name, ()))
    )
    if name in declarations.aliases and not is_named:
        return False
    return is_open or is_named or all(words[at - 1] == "::" for words, at in places)


def _remove_pybind(file: CppFile, remarks: Remarks) -> None:
    """An op runs without Python's lock, and nothing else of pybind11 is left to it."""
    words = file.words
    for at in file.tokens.where(["py", "pybind11"]):
        start = at - (words[at - 1] == "namespace") - file.tokens.reads(at - 2, "using")
        is_idle = words[at - 1] == "namespace" or words[at + 2] == "gil_scoped_release"
        if at in file.gone:
            continue
        if is_idle:
            file.remove(start, words.index(";", at))
        elif words[at + 1] == "::":
            remarks.leave(file, at, "aten", "".join(words[at : at + 3]))


def _replace_includes(program: Program, file: CppFile, header: str, remarks: Remarks) -> None:
    """One include stands for all of torch's, in each branch of an #if that has none above it."""
    covered: dict[str, list[tuple[int, ...]]] = {}
    present = {directive.header for directive in file.tokens.directives}
    for directive in _unstable_includes(program, file):
        wanted = [f'"{headers.relative(header, file)}"']
        if re.search(r"cuda|THC", directive.header):
            words = {w for each in program.compiled_with([file]) for w in each.tokens.vocabulary}
            own = words if file.path.endswith((".h", ".cuh", ".hpp")) else file.tokens.vocabulary
            names = [name for name, use in _CUDA_HEADERS.items() if any(map(use.fullmatch, own))]
            is_implied = file.path.endswith(".cu")
            wanted += [f"<{n}>" for n in names if not (is_implied and n == "cuda_runtime.h")]
        branch, lines = directive.conditions, []
        for name in (each for each in wanted if each[1:-1] not in present):
            if not any(branch[: len(other)] == other for other in covered.setdefault(name, [])):
                covered[name].append(branch)
                lines.append(f"#include {name}")
        remarks.mend(file, directive.span.start, "aten", directive.header)
        first, last = directive.span.start, directive.span.stop - 1
        if lines:
            file.replace(first, last, file.newline.join(lines))
        else:
            file.remove(first, last)


def _implied(program: Program, files: list[CppFile]) -> headers.Uses:
    """What no name shows a need for."""
    uses = headers.Uses()
    for file in files:
        words = file.words
        if any("Atomic" in each.header for each in _unstable_includes(program, file)):
            uses["::atomics"] = set()
        for at in file.tokens.where(["sizes", "strides"]):
            if not file.tokens.reads(at + 1, "(", ")") or words[at - 1] not in (".", "->"):
                continue
            start = syntax.postfix_start(file, at)
            bracket = file.tokens.enclosing(start)
            macro = words[bracket - 1] if bracket else ""
            is_shown = words[at + 3] in ",)" and (macro.isupper() or macro == "str")
            if is_shown or {words[start - 1], words[at + 3]} & {"==", "!=", "<"}:
                uses["c10::sizes"] = set()
        if "IntArrayRef" in file.tokens.vocabulary:
            uses["c10::sizes"] = set()
    return uses


def _write_headers(
    project: Project,
    path: str,
    files: list[CppFile],
    helpers: dict[CppFile, str],
    uses: headers.Uses,
) -> None:
    qualified = {f.words[at + 2] for f in files for at in f.tokens.where(["std"])}
    words = {word for file in files for word in file.tokens.vocabulary}
    if any(
        f.tokens.reads(at, "namespace", "std")
        for f in files
        for at in f.tokens.where(["namespace"])
    ):
        qualified = words
    standard = {"cmath", "limits", "sstream", "tuple", "vector"}
    for header, names in STANDARD_HEADERS.items():
        if (words if header.startswith("c") and header != "chrono" else qualified).intersection(
            names
        ):
            standard.add(header)
    standard |= {"omp.h" for word in words if word.startswith("omp_")}
    if headers.MENDS in helpers.values():
        headers.uses_in(headers.mends_header(path), uses)
    for file, kind in helpers.items():
        ops = headers.relative(path, file)
        text = (
            headers.mends_header(ops) if kind == headers.MENDS else headers.old_th_header(uses, ops)
        )
        file.edit(0, len(file.text), text.replace("\n", file.newline))
    if present := project.program.by_path.get(path):
        if text := headers.ops_header(uses, standard, present.text):
            present.insert_lines(len(present.text), text)
    else:
        text = headers.ops_header(uses, standard, "")
        project.create(path, text.replace("\n", files[0].newline), files)
