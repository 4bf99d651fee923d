"""Masks what looks like a credential. Unlike a grant's, its value isn't known, so this goes by form."""

import re

from aeval.sandbox.masking import MASK

_BY_FORM = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?:(?!-----END)[^\0]){0,10000}+(?:-----END[A-Z ]{0,50}-----)?"
    r"|(?<![\w-])(?:(?:sk|rk)[-_]|gh[pousr]_|github_pat_|gl[a-z]{2,4}-|xox[a-z]-|hf_|npm_|pypi-|AIza|ya29\.)"
    r"(?=[\w-]{0,60}[0-9A-Z])[\w-]{20,}"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*"
)
_VALUE = r"""[^\s"'\\,;&=$<({\[][^\s"'\\,;&]"""
_IS = r"""\\?["']? [ \t]{0,40}+ (?::=|=>|[:=]) [ \t]{0,40}+ \\?["']?"""
_NO_CODE = r"(?![\w.]{1,100}+[(\[])"
_HAS_A_DIGIT = r"(?=\S{0,100}\d)"
_LOOKS_RANDOM = rf"(?: {_HAS_A_DIGIT} | (?=[a-z+/]{{16}}) )"
_PASSWORD = r"(?: pass(?:word|wd|phrase) | secret | (?<=[_.-])(?:pass|pwd?) | (?-i:(?<=[a-z])Pass|PGPASS) )"
_KEY = r"(?: token | credentials? | (?:api|access|secret|private|account)[_-]?key )"
_ANY_KEY = r"(?: (?<=[_.-])key | (?-i:KEY|(?<=[a-z])Key) )"
# As in SECRET_KEY_BASE, unless the rest of the name says that the value is only about a secret.
_REST = r"(?: [_-](?!(?:file|path|dir|name|type|count|length|limit)\b)[a-z\d]{1,30}+ ){0,4}+ \d{0,3}+"
_BY_PLACE = re.compile(
    rf"""(?ix)
    (?: authorization {_IS} (?:[a-z]+[ ])? | \bbearer[ ] {_HAS_A_DIGIT} ) (?P<header>{_VALUE}{{7,}})
    | ://[^\s/:@]{{0,100}}: (?P<url>[^\s/@]{{1,500}}) @
    | \bcurl\b [^\n]{{0,300}}? [ ](?:-u|--user)[ ] ["']? [^\s:]{{1,100}}: (?P<user>{_VALUE}+)
    | (?=(?-i:[A-Z]{{2}})) (?:{_PASSWORD}|{_KEY}|{_ANY_KEY}) {_REST} = \\?["']?  # as in a .env file
      (?P<variable> (?<=["']) [^"'\\\n$<{{][^"'\\\n]{{3,500}}+ | {_NO_CODE} {_VALUE}{{3,}} )
    | (?: {_PASSWORD} {_REST} {_IS} | --password[ ] ) {_NO_CODE} (?P<word>{_VALUE}{{3,}})
    | (?: (?:{_KEY}|{_ANY_KEY}) {_REST} {_IS} | {_KEY}[ ] ) {_NO_CODE} {_LOOKS_RANDOM} (?P<key>{_VALUE}{{7,}})
    """
)


def without_credentials(text: str) -> str:
    return _BY_PLACE.sub(_masked, _BY_FORM.sub(MASK, text))


def _masked(match: re.Match[str]) -> str:
    start, end = match.span(match.lastgroup or 0)
    return match.string[match.start() : start] + MASK + match.string[end : match.end()]
