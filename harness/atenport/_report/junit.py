"""Renders a result as JUnit XML: a suite for each op and device, a test for each kind of case."""

from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from atenport._base.text import printable
from atenport._engine.results import Row
from atenport._report.model import Comparison, Result
from atenport._report.text import finding_lines, headline


def junit(result: Result, result_file: Path) -> bytes:
    root = Element("testsuites", name="atenport")
    root.extend(_suite(row, result_file) for row in result.results)
    root.extend(map(_compared, result.comparisons))
    for element in (root, *root):
        for attribute, tag in (
            ("tests", "testcase"),
            ("failures", "failure"),
            ("skipped", "skipped"),
            ("errors", "error"),
        ):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    del root.attrib["skipped"]  # junit-10.xsd allows it only on a suite.
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True))


def _compared(comparison: Comparison) -> Element:
    suite = Element("testsuite", name="comparison")
    test = SubElement(suite, "testcase", classname="comparison", name="with the earlier run")
    if comparison.verdict != "pass":
        tag = "failure" if comparison.verdict == "fail" else "skipped"
        outcome = SubElement(test, tag, message=printable(comparison.conclusion))
        outcome.text = printable("\n".join(comparison.details))
    return suite


def _suite(row: Row, result_file: Path) -> Element:
    name = printable(f"{row.op}.{row.device}")
    suite = Element("testsuite", name=name, time=str(row.seconds))

    def test(title: str) -> Element:
        return SubElement(suite, "testcase", classname=name, name=printable(title))

    for finding in row.findings:
        failure = SubElement(
            test(f"finding {finding.id}"), "failure", message=printable(headline(row, finding))
        )
        failure.text = printable(
            "\n".join([*finding_lines(finding, result_file), "", finding.script])
        )
    if row.verdict == "not-run":
        # A CI system that reads only this file must not take missing work for a pass.
        tag = "error" if row.incomplete or row.lacks_a_shard else "skipped"
        SubElement(test("all"), tag, message=printable("; ".join([row.reason, *row.not_run])))
        return suite
    if row.verdict == "pass" and not row.kinds:  # As in bench.
        test("all")
    for kind, tally in row.kinds.items():
        if tally.passed and not tally.failed:
            test(kind)
    for label, counts in (("not run", row.not_run), ("not covered", row.not_covered)):
        for reason, count in counts.items():
            SubElement(test(f"{label}: {reason}"), "skipped", message=f"{count} cases")
    return suite
