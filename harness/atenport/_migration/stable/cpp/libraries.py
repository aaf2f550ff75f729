"""Rewrites the blocks that register ops. A stable kernel is boxed, and `def` takes no kernel."""

import re

from atenport._migration.scan.cpp.file import Function
from atenport._migration.stable.bindings import read_pointer
from atenport._migration.stable.cpp import syntax
from atenport._migration.stable.cpp.declarations import Declarations
from atenport._migration.stable.cpp.draft import Draft
from atenport._migration.stable.rules import Remarks
from atenport._migration.stable.schemas import NoSchema, schema_of

_BLOCKS = ("TORCH_LIBRARY", "TORCH_LIBRARY_FRAGMENT", "TORCH_LIBRARY_IMPL")
_UNPASSABLE = re.compile(r"\b(Scalar|Generator|Storage|Stream|Dict)\b[?\[\]]* \w")


def rewrite_libraries(draft: Draft, declarations: Declarations, remarks: Remarks) -> None:
    """After all else in the file, since it moves text."""
    file = draft.file
    for block in (each for each in file.functions if each.name in _BLOCKS):
        namespace, *_, handle = map(file.tokens.spelling, syntax.items(file, block.at + 1))
        moved: dict[str, list[str]] = {}  # By dispatch key.
        for statement in syntax.statements(file, block.body):
            try:
                _statement(draft, block, statement, handle, declarations, moved)
            except NoSchema as why:
                remarks.leave(file, statement.start, "aten", str(why))
        for key, lines in moved.items():
            opening = f"\n\nSTABLE_TORCH_LIBRARY_IMPL({namespace}, {key}, {handle}) {{\n"
            text = opening + "".join(lines) + "}"
            draft.append(block.body.stop, text.replace("\n", file.newline))


def modernize_registry(draft: Draft, declarations: Declarations, remarks: Remarks) -> None:
    """From `static auto registry = RegisterOperators().op("space::name", &f);`."""
    file, words = draft.file, draft.file.words
    for at in file.tokens.where(["RegisterOperators"]):
        first, end = at, words.index(";", at)
        while not file.starts_statement(first):
            first -= 1
        calls = [
            i for i in file.tokens.siblings(at, end) if words[i] == "(" and words[i + 1] != ")"
        ]
        blocks = []
        for name, *rest in (syntax.items(file, opening) for opening in calls):
            namespace, _, op = file.tokens.spelling(name).strip('"').partition("::")
            try:
                pointer, function = read_pointer(file, rest[0] if rest else name, declarations)
                schema = op if "(" in op else schema_of(function, declarations).text(op)
            except NoSchema:
                return  # Its name is then reported.
            blocks += [
                f'STABLE_TORCH_LIBRARY_FRAGMENT({namespace}, m) {{\n  m.def("{schema}");\n}}',
                f"STABLE_TORCH_LIBRARY_IMPL({namespace}, CompositeImplicitAutograd, m) {{\n"
                f'  m.impl("{op.partition("(")[0]}", TORCH_BOX({pointer}));\n}}',
            ]
        remarks.mend(file, at, "aten")
        file.replace(first, end, "\n\n".join(blocks).replace("\n", file.newline))


def _statement(
    draft: Draft,
    block: Function,
    statement: range,
    handle: str,
    declarations: Declarations,
    moved: dict[str, list[str]],
) -> None:
    file, at = draft.file, statement.start
    words = file.words
    if words[at : at + 2] != [handle, "."] or words[at + 2] not in ("def", "impl"):
        if "class_" not in words[at : statement.stop]:
            raise NoSchema(f"{''.join(words[at : at + 3])}: a stable library has only def and impl")
        return
    if file.tokens.partner.get(at + 3) != statement.stop - 2:
        raise NoSchema("write one registration in each statement")
    name, *rest = syntax.items(file, at + 3, are_declarations=True)
    if words[name.start].startswith("TORCH_SELECTIVE_"):
        draft.drop(name[:2])
        draft.drop(name[-1:])
    schema = "".join(word[1:-1] for word in words[name.start : name.stop] if word.startswith('"'))
    if found := _UNPASSABLE.search(schema):
        raise NoSchema(f"{schema.partition('(')[0]}: the stable ABI cannot pass a {found[1]}")
    if not rest:
        return
    target = rest[-1]
    if words[target.start] == "[":
        raise NoSchema(f"{schema.partition('(')[0]}: give its lambda a name, as a function")
    if words[target.start] == "TORCH_FN":
        target = target[2:-1]
    if words[target.stop - 1] == ")":
        raise NoSchema(f"{schema.partition('(')[0]}: a stable kernel is a plain function")
    boxed = f"TORCH_BOX(&{draft.text(target).removeprefix('&')})"
    if "," in boxed:
        boxed = f"TORCH_BOX(({boxed[10:]})"
    if words[at + 2] == "impl" and len(rest) == 1 and block.name == "TORCH_LIBRARY_IMPL":
        draft.drop(rest[0])
        draft.prepend(rest[0].start, boxed)
        return
    key = words[rest[0].stop - 1].removeprefix("k") if rest[1:] else "CompositeImplicitAutograd"
    line = f'{syntax.indentation(file, at)}{handle}.impl("{schema.partition("(")[0]}", {boxed});\n'
    for start in reversed(
        file.tokens.conditions_at(at)[len(file.tokens.conditions_at(block.at)) :]
    ):
        directive = file.tokens.directive_at(start)
        if not (directive and directive.name.startswith("if")):
            raise NoSchema("register it under an #if of its own, and not an #else")
        line = f"{syntax.source_of(file, directive.span)}\n{line}#endif\n"
    if words[at + 2] == "impl":
        file.erase(file.tokens.starts[at], file.tokens.ends[statement.stop - 1])
    else:
        if "(" not in schema:
            inferred = schema_of(read_pointer(file, target, declarations)[1], declarations)
            draft.put(name.start, name.stop - 1, f'"{inferred.text(schema)}"')
        draft.drop(range(name.stop, statement.stop - 2))
    moved.setdefault(key, []).append(line)
