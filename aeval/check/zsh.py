"""A page's commands run in the user's own shell, which on macOS is zsh, whatever their fence is labelled."""

import re
from collections.abc import Iterator

from aeval.check.sightings import fault_at
from aeval.check.subject import Subject
from aeval.documented.markdown import read_page
from aeval.grade.findings import Finding
from aeval.text import one_line

_START = r"(?m)(?:^[ \t]*|[;&|(] ?|\b(?:do|then|if|while|local) |\bIFS=\S{0,9} )"
_NO_MATCH = "zsh gives up where a pattern matches nothing"
_SETS = r"({0}=|(?:for|read(?: -r)?(?: \w++){{0,9}}) {0}\b)".format
_TESTED_LOOP = (
    r"\b(for \w+ in [^\n;(`*]{0,200}+\*\.[^\n;(`]{0,200}+)[;\n]"
    r"\s{0,40}do\s{1,40}(?:if )?\[[\[ !]{1,4}-[defx] "
)
_OVER_A_VARIABLE = r"\b(for \w+ in \$(?!ARGUMENTS)\{?[A-Za-z_]\w*+\}?)[;\n]"  # the host fills that one in
_DIFFERENCES = {
    re.compile(_START + _SETS("status")): "`status` is read-only in zsh",
    re.compile(_START + _SETS("path")): "In zsh, setting `path` replaces `PATH`",
    re.compile(rf"{_START}(compgen|mapfile|readarray|shopt|read(?: -r)? -r?a)r? "): "Only bash has that",
    re.compile(r"(\$\{(?:!\w+|\w+(?:,,|\^\^?)\}|(?:BASH_REMATCH|PIPESTATUS)\[))"): "Only bash has that",
    re.compile(_OVER_A_VARIABLE): "zsh doesn't split a variable into words",
    re.compile(r"(?<= )(--(?:include|exclude)=\*\S*)"): f"{_NO_MATCH}, so quote it",
    re.compile(_TESTED_LOOP): f"{_NO_MATCH}, before the loop's own test",
}
"""What bash takes, with why zsh doesn't."""
_NOT_FOR_THE_SHELL = re.compile(
    r"""\\.|"(?:\\.|[^"\\])*+"|'[^']*+'|(?<!\S)#[^\n]*|<<-? ?['"]?(\w++).*?(?:\n\1\b|\Z)""", re.DOTALL
)
_ONLY_SHOWS = re.compile(r"(?i)bash|shell|readme|example|template|assets/|pattern|guide|troubleshoot")
_KNOWS_ITS_SHELL = re.compile(r"\A\s*#!|ZSH_VERSION|\bsetopt\b|\bemulate\b")


def bash_in_pages(subject: Subject) -> Iterator[Finding]:
    """Only in what the agent is to run itself, and not where it is taught to write scripts."""
    for page in subject.manual.page_names:
        text = subject.files[page].text
        if not re.search("```(ba)?sh", text) or _ONLY_SHOWS.search(f"{subject.skill.folder}/{page}"):
            continue
        suspects = {pattern: why for pattern, why in _DIFFERENCES.items() if pattern.search(text)}
        for block in read_page(page, text).blocks if suspects else ():
            if block.language not in {"bash", "sh"} or _KNOWS_ITS_SHELL.search(block.text):
                continue
            code = _NOT_FOR_THE_SHELL.sub(_blanked, block.text)
            for pattern, why in suspects.items():
                if use := pattern.search(code):
                    shown = one_line(block.text[use.start(1) : use.end(1)], 80)
                    title = f"`{shown}` in `{page}` fails in zsh, the agent's shell on macOS"
                    yield fault_at(
                        (page, block.line_of(use.start(1))),
                        "zsh",
                        title,
                        f"{why}. A script that bash runs is safe.",
                        key=f"{page}: {why}",
                        slip=f"{page}: zsh",
                    )


def _blanked(part: re.Match[str]) -> str:
    """Of the same length. Between double quotes, only the parameters are left."""
    kept = r"(\$\{[^{}\s]{1,80}\})|[^\n]" if part[0][0] == '"' else r"()[^\n]"
    return re.sub(kept, lambda it: it[1] or "_", part[0])
