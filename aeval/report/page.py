"""The HTML report: one file with no script, which loads nothing."""

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
from markupsafe import Markup, escape

from aeval.records.result import Result
from aeval.report import figures, plot
from aeval.report.findings import findings, without_repeats
from aeval.report.timeline import Timelines
from aeval.text import one_line, plural, printable, without_middle
from aeval.unified import sections, split_header

if TYPE_CHECKING:
    from aeval.aice.views import PoolView


def render_page(result: Result, folder: Path, pools: Sequence["PoolView"]) -> str:
    template = _environment().get_template("report.html")
    return template.render(
        result=result,
        # The worst come first, and so are the last to lose their timelines on a page that is full.
        skills=figures.worst_first(result.skills),
        levels=[finding.suggestion.level for finding in findings(result)],
        findings_of={(skill.path, skill.pool): skill.suggestions for skill in without_repeats(result).skills},
        timelines=Timelines(folder),
        pools=[pool for pool in pools if pool.evaluations],
        figures=figures,
        plot=plot,
    )


@functools.cache
def _environment() -> jinja2.Environment:
    # Compiling the template takes longer than rendering it, so it is kept where Python keeps its own.
    compiled = Path(__file__).with_name("__pycache__")
    cache = jinja2.FileSystemBytecodeCache(str(compiled)) if os.access(compiled, os.W_OK) else None
    environment = jinja2.Environment(
        bytecode_cache=cache,
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters |= {"clip": clip, "diff": diff, "inline": inline, "line": one_line, "plural": plural}
    return environment


def clip(text: str, limit: int = 6000) -> str:
    return without_middle(text, limit, f"\n… {len(text) - limit:,} characters left out …\n").strip("\n")


def inline(text: str) -> Markup:
    """Text with its `code` marked."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(printable(clip(text, 3000))))))


def diff(patch: str) -> Markup:
    lines = []
    for line in clip("".join(map(_without_file_names, sections(patch))), 20_000).split("\n"):
        kind = {"+": "added", "-": "removed", " ": "same"}.get(line[:1], "meta")
        line = line.rpartition(" b/")[2] if line.startswith("diff --git ") else line
        shown = escape(printable(line.replace("\r", "␍")))
        lines.append(f'<span class="{kind}">{shown}</span>')
    return Markup("".join(lines))


def _without_file_names(section: str) -> str:
    header, hunks = split_header(section)
    return re.sub(r"(?m)^(---|\+\+\+|index) .*\n", "", header) + hunks
