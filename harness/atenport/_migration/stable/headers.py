"""The headers that a stable tree gains. Each holds only those parts of its template that are used.

In a template, `//: space::name more` starts a part that defines those names in that namespace.
A later name with `::` is a part that it needs, beside those that its code names.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.project import Project
from atenport._migration.stable.cpp import aten, syntax
from atenport._migration.stable.cpp.names import OPERATORS

OPS, MODULE, OLD_TH, MENDS = "stable_ops.h", "python_module.h", "old_th.h", "old_th_mends.h"
_MARK = re.compile(r"^//: (.*)\n", re.MULTILINE)
_MENDS = re.compile(r"(?:^|/)old_th_(?:mends|streams)(?:_\d+)?\.h$")
_IN_PLACE = """\
template <typename... Arguments>
Tensor {name}(const Tensor& self, const Arguments&... arguments) {{
  return stable_ops::copy_(self, stable_ops::{base}(self, arguments...));
}}"""
_OUT = """\
template <typename... Arguments>
Tensor {name}(const Tensor& out, const Arguments&... arguments) {{
  const Tensor result = stable_ops::{base}(arguments...);
  return stable_ops::copy_(stable_ops::resize_(out, result.sizes()), result);
}}"""

Uses = dict[str, set[int]]  # By qualified name: the numbers of arguments that it is called with.


@dataclass
class SourceGroup:
    """The sources under one setup.py. They are built together, and share the new headers."""

    folder: str
    files: list[CppFile]

    def place(self, name: str, users: Iterable[CppFile]) -> str:
        """Where that header is, or else the innermost folder that holds all its users."""
        folders = [posixpath.dirname(f"/{file.path}") for file in users]
        known = [file.path for file in self.files if posixpath.basename(file.path) == name]
        return known[0] if known else posixpath.join(posixpath.commonpath(folders), name)[1:]


@dataclass(frozen=True)
class _Snippet:
    namespace: str
    text: str
    needs: tuple[str, ...] = ()


def parts_of(project: Project) -> list[SourceGroup]:
    scripts = (path for path in project.tree.files if posixpath.basename(path) == "setup.py")
    folders = sorted({"", *map(posixpath.dirname, scripts)}, key=len, reverse=True)
    files = defaultdict(list)
    for file in project.program:
        files[next(f for f in folders if not f or file.path.startswith(f"{f}/"))].append(file)
    includes = project.program.includes
    if any(other not in own for own in files.values() for f in own for other in includes[f]):
        return [SourceGroup("", list(project.program))]  # Two copies of a header would clash.
    return [SourceGroup(folder, own) for folder, own in files.items()]


def is_library(path: str) -> bool:
    return posixpath.basename(path) in (OPS, MODULE, OLD_TH) or bool(_MENDS.search(path))


def relative(header: str, file: CppFile) -> str:
    return posixpath.relpath(f"/{header}", posixpath.dirname(f"/{file.path}"))


def _template(name: str) -> list[str]:
    """Its opening, and then each mark and its text in turn."""
    return _MARK.split((Path(__file__).with_name("templates") / name).read_text())


@cache
def _snippets() -> dict[str, _Snippet]:
    snippets: dict[str, _Snippet] = {}
    for template in (OPS, OLD_TH):
        _, *parts = _template(template)
        for mark, text in zip(parts[::2], parts[1::2], strict=True):
            first, *others = mark.split()
            namespace, _, name = first.rpartition("::")
            snippet = _Snippet(namespace, text.strip(), tuple(n for n in others if "::" in n))
            snippets |= {f"{namespace}::{n}": snippet for n in (name, *others) if "::" not in n}
    return snippets


def has(name: str, count: int) -> bool:
    """Whether `stable_ops` can have that function."""
    return bool(_find(f"stable_ops::{name}", {count}))


def global_names() -> set[str]:
    return {name[2:] for name in _snippets() if name.startswith("::")}


def _find(qualified: str, counts: Collection[int]) -> list[_Snippet]:
    namespace, _, name = qualified.rpartition("::")
    if qualified in _snippets():
        return [_snippets()[qualified]]
    if namespace == "operator":
        return [_Snippet("", _operator(name))]
    if namespace != "stable_ops":
        return []
    base = name.removesuffix("_out").removesuffix("_")
    if base != name and f"stable_ops::{base}" in _snippets() and aten.overloads(name):
        form = _OUT if name.endswith("_out") else _IN_PLACE
        return [_Snippet(namespace, form.format(name=name, base=base))]
    return [_Snippet(namespace, text) for text in aten.wrappers(name, counts)]


def _operator(sign: str) -> str:
    tensor = "const torch::stable::Tensor&"
    if sign in ("negative", "~"):
        sign, op = ("-", "neg") if sign == "negative" else (sign, "bitwise_not")
        forms = [(f"{tensor} a", f"{op}(a)")]
    else:
        op = OPERATORS.get(sign) or f"{OPERATORS[sign[:-1]]}_"
        forms = [(f"{tensor} a, {tensor} b", f"{op}(a, b)")]
        forms += [(f"{tensor} a, stable_ops::Scalar b", f"{op}(a, b)")]
        if not op.endswith("_"):
            forms += [(f"stable_ops::Scalar a, {tensor} b", f"{op}(stable_ops::operand(a, b), b)")]
    return "\n\n".join(
        f"inline auto operator{sign}({parameters}) {{\n  return stable_ops::{call};\n}}"
        for parameters, call in forms
    )


def uses_in(text: str, uses: Uses) -> None:
    """Adds the names of these headers that some C++ has."""
    file = CppFile("", text.encode(), ())
    for at in file.tokens.where(("stable_ops", "old_th")):
        if file.words[at + 1] == "::":
            opening = syntax.opening_after(file, at + 2)
            counts = uses.setdefault("".join(file.words[at : at + 3]), set())
            counts.update([len(syntax.items(file, opening))] if opening else [])
    for name in (global_names() & file.tokens.vocabulary) - file.tokens.macros.keys():
        uses.setdefault(f"::{name}", set())


def _in_order(wanted: Uses) -> list[_Snippet]:
    """With all that they need, and each after that."""
    uses = {name: set(counts) for name, counts in wanted.items()}
    needs: dict[_Snippet, Uses] = {}
    while new := [s for name in uses for s in _find(name, uses[name]) if s not in needs]:
        for snippet in new:
            needs[snippet] = {name: set() for name in snippet.needs}
            uses_in(snippet.text, needs[snippet])
            if snippet.namespace in ("stable_ops", "old_th"):
                needs[snippet] = {f"{snippet.namespace}::Tensor": set()} | needs[snippet]
            for name, counts in needs[snippet].items():
                uses.setdefault(name, set()).update(counts)
    ordered: list[_Snippet] = []
    started: set[_Snippet] = set()

    def visit(snippet: _Snippet) -> None:
        if snippet not in started:
            started.add(snippet)
            for name, counts in needs[snippet].items():
                for other in _find(name, counts):
                    visit(other)
            ordered.append(snippet)

    # What needs nothing comes first, so that each namespace is opened once.
    for snippet in sorted(needs, key=lambda each: (bool(needs[each]), not each.namespace)):
        visit(snippet)
    return ordered


def _grouped(snippets: Iterable[_Snippet]) -> Iterator[str]:
    for namespace, group in groupby(snippets, key=lambda snippet: snippet.namespace):
        text = "\n\n".join(snippet.text for snippet in group)
        if namespace == "c10":
            text = f"namespace c10 {{\n\n{text}\n\n}}  // namespace c10"
        elif namespace:  # Hidden, so that two extensions never share a function.
            begin, end = (f"HIDDEN_NAMESPACE_{word}({namespace})" for word in ("BEGIN", "END"))
            text = f"{begin}\n\n{text}\n\n{end}"
        yield text


def ops_header(uses: Uses, standard: Collection[str], present: str) -> str:
    """The whole header, or what the `present` one lacks."""
    wanted = [each for each in _in_order(uses) if each.namespace != "old_th"]
    known = "".join(re.sub(r"//.*", "", present).split())
    # By its head, since its body may have been edited.
    heads = (re.split(r"[{;]", re.sub(r"//.*", "", each.text))[0] for each in wanted)
    missing = [
        s for s, head in zip(wanted, heads, strict=True) if "".join(head.split()) not in known
    ]
    includes = "".join(
        f"#include <{name}>\n" for name in sorted(standard) if f"<{name}>" not in known
    )
    includes = includes.replace("#include <omp.h>\n", "#ifdef _OPENMP\n#include <omp.h>\n#endif\n")
    opening = "" if present else _template(OPS)[0]
    return (
        "\n" * bool(present and includes)
        + opening
        + includes
        + "".join(f"\n{text}\n" for text in _grouped(missing))
    )


def old_th_header(uses: Uses, ops_path: str) -> str:
    own = _grouped(each for each in _in_order(uses) if each.namespace == "old_th")
    return _template(OLD_TH)[0].replace(OPS, ops_path) + "".join(f"{text}\n" for text in own)


def mends_header(ops_path: str) -> str:
    return _template(MENDS)[0].replace(OPS, ops_path)


def write_module_header(project: Project, part: SourceGroup, users: list[CppFile]) -> str:
    """Returns its path. The parts marked `Op` are for functions that need an adapter."""
    path = part.place(MODULE, users)
    words = set(re.findall(r"\w+", "".join(f.edited(0, len(f.text)) for f in part.files)))
    opening, *parts = _template(MODULE)
    for mark, text in zip(parts[::2], parts[1::2], strict=True):
        first, *types = mark.split()
        is_used = first in words and (not types or words.intersection(types))
        opening += text if is_used or first == "always" else ""
    if present := project.program.by_path.get(path):
        present.edit(0, len(present.text), opening.replace("\n", present.newline))
    else:
        project.create(path, opening.replace("\n", users[0].newline), users)
    return path
