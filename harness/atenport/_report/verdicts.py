"""Settles a row's verdict, once all that will be known of it is in."""

from atenport._report.model import Finding, Row


def settle(row: Row, whole: bool) -> None:
    """`whole` says that every case was tried, so a difference cannot have been missed."""
    row.findings = [finding for finding in row.findings if finding.symptom != "stale-difference"]
    if whole and row.cases and not row.incomplete and not row.findings:
        row.findings = [
            Finding(
                id=f"stale-{row.op}-{row.device}-{declared.name}",
                title=f"the declared difference {declared.name!r} no longer occurs",
                party=declared.party,
                symptom="stale-difference",
                detail="No case showed it. Remove it from op.yaml, or narrow it.",
            )
            for declared in row.differences
            if declared.required and not declared.cases
        ]
    if row.findings:
        row.verdict = "fail"
    elif row.cases and not (row.reason or row.incomplete):
        row.verdict = "pass"
    else:
        unrun = "some planned work did not run" if row.cases else "there is no case"
        first = next(iter(row.not_run or row.not_covered), unrun)
        row.verdict, row.reason = "not-run", row.reason or (unrun if row.cases else first)
