"""Tells a line that uses a file or a skill from one that only speaks of it."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

_SCRIPT = re.compile(
    r"\.(?:py|sh|bash|zsh|[cm]?[jt]s|rb|pl|php|ps1|r|lua|go)$|(?:^|/)(?:bin|scripts)/[^./]+$", re.I
)
_URL = re.compile(r"\b[a-z]+://\S+")
_JOINED = re.compile(r"""["']\s?[/,]\s?["']""")  # Path(...) / "a" / "b", or join(..., "a", "b")
_DIVIDED = re.compile(r"""\s/\s["']""")
_BUILDS_PATH = re.compile(r"__file__|dirname|sys\.path|\.parents?\b|ROOT|\broot\b")
_PATH = re.compile(r"(\]\(<?)?([\w.${}~@+%/-]{3,500})")
_VARIABLE_START = re.compile(r"^(?:[$~{][^/]*)?/")

_NAME = r"(?:[\w-]+:)?([\w-]+)"
_MARK = r"""[`*"'\[]{0,3}"""
_VERB = (
    r"\b(?:use|invoke|run|call|load|apply|activate|execute|follow|trigger|requires?|(?:delegate|hand off) to)"
)
_INVOCATION = re.compile(
    rf"""{_VERB}:?[*]{{0,2}}\ (?:the\ )?{_MARK}(?:
          [/$]{_NAME}(?![\w/-]|\.\w)                  # run /review, use $review
        | {_NAME}[`*"'\]]{{0,3}}\ (?:sub-?)?skill\b   # use the review skill
        | skill:?\ {_MARK}{_NAME}                     # load skill `review`
        | [\w-]+:([\w-]+)                             # use plugin:review
    )
    | {_VERB}\ `([\w-]{{1,64}}-[\w-]{{1,64}})`                      # invoke `code-review`
    | \bskill\(\s*(?:\w+\s*[=:]\s*)?["']?{_NAME}      # Skill("review")
    | \brequired\ [\w\ -]{{0,20}}:[^:]{{0,40}}?\b[\w-]+:([\w-]+)   # REQUIRED SUB-SKILL: plugin:review
    | ^[\ \t]*/{_NAME}(?:\s|$)                            # /review, as a line of its own
    """,
    re.IGNORECASE | re.VERBOSE,
)
# Sending the reader elsewhere isn't depending on what is there.
_TURNS_AWAY = re.compile(
    r"\b(?:not|never|instead|rather|unlike|see also)\b|n['’]t\b|^\W*for\b", re.IGNORECASE
)


def builds_path(line: str) -> bool:
    """Whether a line of code works out a path from where the code is."""
    return bool(_BUILDS_PATH.search(line))


def is_script(path: str) -> bool:
    return bool(_SCRIPT.search(path))


def written_paths(line: str) -> Iterator[tuple[str, bool]]:
    """Each path in a line, less any variable that it starts with, and whether it is a link's target."""
    for link, word in _PATH.findall(_DIVIDED.sub(" /", _JOINED.sub("/", _URL.sub("", line)))):
        if "/" in word or link:
            path = _VARIABLE_START.sub("", unquote(word)).removeprefix("./")
            yield path if path.endswith("..") else path.rstrip("."), bool(link)


def invoked_names(line: str) -> Iterator[str]:
    if line.startswith("description:"):
        return
    for sentence in re.split(r"(?<=[.;!?]) ", line):
        if not _TURNS_AWAY.search(sentence):
            for match in _INVOCATION.finditer(sentence):
                yield next(filter(None, match.groups()))
