"""Renders a result as JUnit XML: a suite for each op and device, a test for each kind of case."""

from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from atenport._results.model import Comparison, Result, Row
from atenport._results.text import finding_lines, headline, printable


def junit(result: Result, result_file: Path) -> bytes:
    root = Element("testsuites", name="atenport")
    root.extend(_suite(row, result_file) for row in result.results)
    root.extend(map(_compared, result.comparisons))
    for element in (root, *root):
        for attribute, tag in (
            ("tests", "testcase"),
            ("failures", "failure"),
            ("skipped", "skipped"),
        ):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
        element.set("errors", "0")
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
        SubElement(test("all"), "skipped", message=printable(row.reason))
        return suite
    if row.verdict == "pass" and not row.kinds:  # As in bench.
        test("all")
    for kind, tally in row.kinds.items():
        if tally.passed and not tally.failed:
            test(kind)
    for reason, count in row.not_run.items():
        SubElement(test(f"not run: {reason}"), "skipped", message=f"{count} cases")
    return suite
