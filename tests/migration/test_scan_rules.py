"""The table of rules: its examples are true, and the docs are made from it."""

import pytest

from atenport._migration.scan.catalogue import page
from atenport._migration.scan.rules import GROUPS, RULES
from scan_support import found, rewritten
from support import ROOT

# Their examples show the work by hand, for when there is no build script that can be read.
BY_HAND = {"ffi-build", "th-tensor", "th-lifetime", "generic-file", "apply-macro"}


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_an_example_has_the_fault_before_and_not_after(rule):
    example = rule.example
    before = found(example.beside | {example.file: example.before}, rule.name)
    assert before
    written = rewritten({example.file: example.before}) if rule.group == "helpers" else {}
    assert found(example.beside | written | {example.file: example.after}, rule.name) == []
    is_mechanical = rule.group is not None and rule.name not in BY_HAND
    assert {finding.automatic for finding in before} == {is_mechanical}
    if is_mechanical:
        after = rewritten({example.file: example.before}, [rule.group])
        assert after[example.file] == example.after


def test_every_group_has_rules_and_every_rule_a_known_group():
    assert {rule.group for rule in RULES.values()} == {None, *GROUPS}


def test_the_docs_are_current():
    command = "python -m atenport._migration.scan.catalogue > docs/rules.md"
    assert (ROOT / "docs" / "rules.md").read_text() == page(), f"Run: {command}"
