"""Where C++ expressions and lists start and end, by their tokens alone."""

from collections.abc import Iterator

from atenport._migration.scan.cpp.file import MEMBER_ACCESS, CppFile

KEYWORDS = frozenset(
    "return else do case throw new delete if for while switch catch sizeof goto co_return "  # noqa: SIM905
    "constexpr operator using namespace and or not".split()
)
_JOINERS = (*MEMBER_ACCESS, "::")


def is_name(word: str) -> bool:
    return word.isidentifier() and word not in KEYWORDS


def ends_operand(file: CppFile, index: int) -> bool:
    word = file.words[index]
    if word == ")":  # But not a condition's.
        return file.words[file.tokens.partner.get(index, index) - 1] not in ("if", "for", "while")
    return word == "]" or is_name(word) or word[:1].isdigit() or word.endswith('"')


def name_before(file: CppFile, opening: int) -> int | None:
    """Of the function, member or kernel that a parenthesis calls."""
    words, last = file.words, opening - 1
    if words[last] == ">>>":
        launches = (i for i in range(last, max(last - 200, 0), -1) if words[i] == "<<<")
        last = next(launches, last + 1) - 1
    if words[last] in (">", ">>>"):
        last = file.angle_partner(last, -1) - 1
    directive = file.tokens.directive_at(last)
    if directive and (opening not in directive.span or last == directive.span.start + 2):
        return None
    return last if is_name(words[last]) else None


def opening_after(file: CppFile, name: int) -> int | None:
    """The parenthesis that calls a name, after any template arguments."""
    at = name + 1
    if file.words[at] == "<" and (end := file.angle_partner(at, 1)) != at:
        at = end + 1
    return at if file.words[at] == "(" and at in file.tokens.partner else None


def postfix_start(file: CppFile, last: int) -> int:
    """Of the longest expression that ends at `last`, and has no operator outside its brackets."""
    words, at = file.words, last
    while True:
        if words[at] in (")", "]", "}") and at in file.tokens.partner:
            at = file.tokens.partner[at]
            if (name := name_before(file, at)) is not None:
                at = name
            elif words[at - 1] == "]" or (words[at] == "[" and ends_operand(file, at - 1)):
                at -= 1
                continue
            else:
                return at
        if words[at - 1] not in _JOINERS:
            return at
        if words[at - 1] == "::" and words[at - 2] == ">":
            at = file.angle_partner(at - 2, -1) - 1
        elif words[at - 1] == "::" and not is_name(words[at - 2]):
            return at - 1
        else:
            at -= 2


def postfix_end(file: CppFile, first: int) -> int:
    words, partner = file.words, file.tokens.partner
    at = partner.get(first, first) if words[first] in "({" else first + (words[first] == "::")
    while True:
        if words[at + 1] in _JOINERS:
            at += 2 + (words[at + 2] == "template")
        elif words[at + 1] in ("(", "[") and at + 1 in partner:
            at = partner[at + 1]
        elif is_name(words[at]) and (opening := opening_after(file, at)):
            at = partner[opening]
        else:
            return at


def items(file: CppFile, opening: int, are_declarations: bool = False) -> list[range]:
    """What a bracket lists. A comma among a template's arguments ends no item."""
    words, stop = file.words, file.tokens.partner.get(opening, opening)
    found, start, angle_end = [], opening + 1, 0
    for at in file.tokens.siblings(start, stop):
        if words[at] == "<" and at > angle_end and is_name(words[at - 1]):
            end = file.angle_partner(at, 1)
            if end < stop and (are_declarations or words[end + 1] in ("(", "{", "::", ",", ")")):
                angle_end = end
        elif words[at] == "," and at > angle_end:
            found.append(range(start, at))
            start = at + 1
    return [*found, range(start, stop)] if start < stop else found


def expression_end(file: CppFile, start: int) -> int:
    """The token after an initializer or the right side of an assignment."""
    at, directive = start, file.tokens.directive_at(start)
    while file.words[at] not in (";", ",", ")", "]", "}", ""):
        if directive and at not in directive.span:
            break
        at = (
            postfix_end(file, at) + 1
            if is_name(file.words[at]) or file.words[at] in "({"
            else at + 1
        )
        if file.words[at] == "[":
            at = file.tokens.partner.get(at, at) + 1
    return at


def statements(file: CppFile, body: range) -> Iterator[range]:
    """Those of a block, each with its semicolon, and no directive between them."""
    start = None
    for at in file.tokens.siblings(body.start + 1, body.stop):
        if file.words[at] and not file.tokens.directive_at(at):
            start = at if start is None else start
            if file.words[at] == ";":
                yield range(start, at + 1)
                start = None
    yield from [] if start is None else [range(start, body.stop)]


def source_of(file: CppFile, span: range) -> str:
    return (
        file.text[file.tokens.starts[span.start] : file.tokens.ends[span.stop - 1]] if span else ""
    )


def indentation(file: CppFile, index: int) -> str:
    line = file.text[file.line_start(file.tokens.starts[index]) : file.tokens.starts[index]]
    return line[: len(line) - len(line.lstrip())]
