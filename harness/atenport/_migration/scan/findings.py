"""What a scan reports, and the file that `--json` writes."""

import msgspec

from atenport._migration.scan.rules import Severity

FORMAT = "atenport-scan/1"


class ScanFinding(msgspec.Struct, frozen=True):
    file: str
    line: int
    column: int
    rule: str
    severity: Severity
    message: str
    fix: str
    automatic: bool  # Whether `rewrite` mends it.

    @property
    def breaks(self) -> bool:
        return self.severity in ("build", "run")


class Skipped(msgspec.Struct):
    file: str
    reason: str


class ScanFile(msgspec.Struct, kw_only=True):
    format: str = FORMAT
    files_read: int
    skipped: list[Skipped]
    findings: list[ScanFinding]
