"""Writes a result's reports into a folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from aeval.records.result import Result
from aeval.report.codequality import write_code_quality
from aeval.report.junit import write_junit
from aeval.report.page import render_page
from aeval.store import CODE_QUALITY, HTML, JUNIT
from aeval.writing import write_files

if TYPE_CHECKING:
    from aeval.aice.views import PoolView


def write_reports(
    result: Result, folder: Path, pools: Sequence["PoolView"] = (), out: Path | None = None
) -> list[Path]:
    """`folder` holds the result and its trials, and takes the reports too unless there is an `out`."""
    reports = {
        HTML: render_page(result, folder, pools).encode(),
        JUNIT: write_junit(result),
        CODE_QUALITY: write_code_quality(result),
    }
    write_files(out or folder, reports)
    return [(out or folder) / name for name in reports]
