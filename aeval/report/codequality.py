"""GitLab's Code Quality report: one entry for each finding."""

from aeval.records.result import Result
from aeval.report.findings import findings
from aeval.store import encode
from aeval.text import one_line, printable

_SEVERITIES = {"LV1": "blocker", "LV2": "minor"}


def write_code_quality(result: Result) -> bytes:
    entries = [
        {
            "description": f"{found.level}: {one_line(printable(found.title))}",
            "check_name": f"aeval/{found.defect}",
            "fingerprint": found.fingerprint,
            "severity": _SEVERITIES[found.level],
            "location": {"path": found.path.removeprefix("./"), "lines": {"begin": max(found.line, 1)}},
        }
        for found in (finding.suggestion for finding in findings(result))
    ]
    return encode(entries)
