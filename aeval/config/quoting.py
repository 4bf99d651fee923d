"""Shows a mistaken setting in an error, unless the mistake may have been to give a secret."""

import re

from aeval.text import one_line

_LOGIN_OR_FIELD = re.compile(r":[^\s:@]++@|[^\s=]=")
_KEY = re.compile(r"[A-Za-z\d]{16}|[\da-fA-F]{8}-[\da-fA-F]{4}-[\da-fA-F]{4}-")


def may_be_secret(text: str) -> bool:
    """An address with a login, a connection string, or a run of characters too long for a word."""
    return bool(_LOGIN_OR_FIELD.search(text) or _KEY.search(text))


def quoted(text: str) -> str:
    return "<hidden: it may be a secret>" if may_be_secret(text) else repr(one_line(text, 60))
