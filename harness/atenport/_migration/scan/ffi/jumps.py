"""C may jump past a variable's initialiser, and C++ may not. A block around it ends its scope."""

from collections.abc import Iterator

from atenport._migration.scan.cpp.declarations import declared_at
from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.cpp.tensors import TH_TYPE


def blocks_needed(file: CppFile) -> Iterator[tuple[range, int | None]]:
    """Each stretch that needs braces, with a name in it that is used afterwards, if one is."""
    words, tokens = file.words, file.tokens
    previous: dict[int, int] = {}  # The last label of each block.
    for label, jump in sorted(_jumps(file).items()):
        block = tokens.enclosing(label)
        if block is None or words[block] != "{":
            continue
        start, previous[block] = max(jump, previous.get(block, block)), label
        outline = [index for index in tokens.siblings(block + 1, label) if index > start]
        names = [index for index in outline if words[index].isidentifier()]
        declared = {index: kind for index in names if (kind := declared_at(file, index))}
        built = [
            index
            for index, kind in declared.items()
            if words[index + 1] in ("=", "[") or any(map(TH_TYPE.fullmatch, kind.words))
        ]
        if built:
            ends = (i for i in outline if i < built[0] and words[i] in (";", ":", "{"))
            end = max(ends, default=start)
            first = tokens.partner[end] + 1 if words[end] == "{" and end != block else end + 1
            later = set(words[label : tokens.partner[block]])
            used = (index for index in declared if index >= first and words[index] in later)
            yield range(first, label), next(used, None)


def _jumps(file: CppFile) -> dict[int, int]:
    """Each label that is jumped forward to, with the first place that jumps to it."""
    words, tokens = file.words, file.tokens
    found = {}
    for index in tokens.where(["case", "default"]):
        if not tokens.directive_at(index):
            found[index] = tokens.enclosing(index) or 0
    for index in reversed(tokens.where(["goto"])):
        function = file.function_at(index)
        for label in tokens.where([words[index + 1]]) if function else ():
            is_label = words[label + 1] == ":" and words[label - 1] in (";", "{", "}")
            if function and is_label and index < label < function.body.stop:
                found[label] = index
    return found
