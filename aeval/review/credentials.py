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
_IS = r"""\\?["']? [ ]?[:=][ ]? \\?["']?"""
_NO_CODE = r"(?![\w.]{1,100}+[(\[])"
_HAS_A_DIGIT = r"(?=\S{0,100}\d)"
_BY_PLACE = re.compile(
    rf"""(?ix)
    (?: authorization {_IS} (?:[a-z]+[ ])? | \bbearer[ ] {_HAS_A_DIGIT} ) (?P<header>{_VALUE}{{7,}})
    | ://[^\s/:@]{{0,100}}: (?P<url>[^\s/@]{{1,500}}) @
    | \bcurl\b [^\n]{{0,300}}? [ ](?:-u|--user)[ ] ["']? [^\s:]{{1,100}}: (?P<user>{_VALUE}+)
    | (?: (?:password|passwd|passphrase|secret) {_IS} | --password[ ] ) {_NO_CODE} (?P<word>{_VALUE}{{3,}})
    | (?: token|credentials?|(?:api|access|secret|private|account)[_-]?key ) (?: {_IS} | [ ] )
      {_NO_CODE} {_HAS_A_DIGIT} (?P<key>{_VALUE}{{7,}})
    """
)


def without_credentials(text: str) -> str:
    return _BY_PLACE.sub(_masked, _BY_FORM.sub(MASK, text))


def _masked(match: re.Match[str]) -> str:
    start, end = match.span(match.lastgroup or 0)
    return match.string[match.start() : start] + MASK + match.string[end : match.end()]
