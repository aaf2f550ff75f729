"""Reports the TH names that no rule has rewritten."""

import re

from atenport._migration.scan.cpp.file import CppFile
from atenport._migration.scan.removed import removed
from atenport._migration.scan.rules import RULES

_PATTERNS = {rule.name: re.compile(rule.names) for rule in RULES.values() if rule.names}
_TH_NAME = re.compile("|".join(pattern.pattern for pattern in _PATTERNS.values()))


def th_names(file: CppFile) -> set[str]:
    return file.matching(_TH_NAME) | (file.tokens.vocabulary & removed("th").keys())


def report_leftovers(file: CppFile) -> None:
    rules = {
        name: next((rule for rule, each in _PATTERNS.items() if each.fullmatch(name)), "th-other")
        for name in th_names(file)
    }
    for index in file.uses(rules):
        file.leave(rules[file.words[index]], index)


def remaining_name(file: CppFile) -> int | None:
    """The first token that will still need a TH header after the edits so far."""
    names = th_names(file) - file.own
    return next(
        (i for i in file.tokens.where(names) if i in file.seen and i not in file.gone), None
    )
