"""Reads a configured URL without letting its password out."""

import re
from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

from aeval.errors import UsageError

_NAME_WITH_AT = re.compile(r"/@[\w-]+(?=/|$)|/_packaging/[^/@]+@")
"""An npm scope, or a view of an Azure feed."""


def split_address(address: str, setting: str) -> SplitResult:
    """An unescaped `/`, `?` or `#` makes a host of the login's start, and Python's own errors quote it."""
    with suppress(ValueError):
        url = urlsplit(address)
        rest = _NAME_WITH_AT.sub("", url.path) + url.query + url.fragment
        if url.scheme not in ("http", "https") or (url.hostname and url.port != 0 and "@" not in rest):
            return url
    raise UsageError(
        f"The address in {setting}, from a variable or a settings file, isn't a valid URL. It isn't shown, "
        "since it may hold a password. Percent-encode any / ? # [ ] or space in its login, and @ in its path."
    )
