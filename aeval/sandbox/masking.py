"""Keeps granted values out of all that is stored, shown or sent to a model."""

import functools
import json
import re
from collections.abc import Collection, Iterable
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus

from msgspec import Struct
from msgspec.structs import asdict

from aeval.sandbox.spellings import find_spellings

T = TypeVar("T")

MASK = "[masked]"
_SHORTEST = 4  # a granted "1" or "yes" is no secret, and masking it would garble every output


def mask(text: str, secrets: Iterable[str]) -> str:
    """Replaces each secret, also as it appears in a URL, JSON, base64, base32 or hex, and wrapped or not."""
    secrets = tuple(secret for secret in secrets if len(secret) >= _SHORTEST)
    if not secrets:
        return text
    text, kept, done = _pattern(secrets).sub(MASK, text), [], 0
    for start, end in find_spellings(text, secrets):
        kept += [text[done:start], MASK]
        done = end
    return "".join([*kept, text[done:]])


def mask_bytes(data: bytes, secrets: Iterable[str]) -> bytes:
    return mask(data.decode(errors="surrogateescape"), secrets).encode(errors="surrogateescape")


def cleaned(text: str, secrets: tuple[str, ...]) -> str:
    """Masked, and rid of what UTF-8 can't hold, such as an undecodable file name."""
    text = mask(text, secrets) if secrets else text
    return text if text.isascii() else text.encode(errors="replace").decode()


def cleaned_record(record: T, secrets: tuple[str, ...], names: Collection[str]) -> T:
    """A copy with all its text cleaned. Fields among `names` aren't masked, since readers match on them."""

    def clean(node: Any, hidden: tuple[str, ...]) -> Any:
        if isinstance(node, str):
            return cleaned(node, hidden)
        if type(node) in (list, tuple, frozenset):
            return type(node)(clean(item, hidden) for item in node)
        if isinstance(node, dict):
            return {clean(key, hidden): clean(value, hidden) for key, value in node.items()}
        if isinstance(node, Struct):
            fields = asdict(node).items()
            return type(node)(
                **{name: clean(value, () if name in names else secrets) for name, value in fields}
            )
        return node

    copy: T = clean(record, secrets)
    return copy


@functools.lru_cache(maxsize=16)
def _pattern(secrets: tuple[str, ...]) -> re.Pattern[str]:
    forms = {form for secret in secrets for form in _forms(secret)}
    return re.compile("|".join(map(re.escape, sorted(forms, key=len, reverse=True))))


def _forms(secret: str) -> list[str]:
    data = secret.encode(errors="surrogateescape")
    plain = [secret, quote(data, safe=""), quote_plus(data), json.dumps(secret)[1:-1]]
    lines = [line.strip() for line in secret.splitlines()]
    return plain + [part for part in lines if len(part) >= 8]
