"""Keeps granted values out of all that is stored, shown or sent to a model."""

import base64
import functools
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import asdict

from aeval.sandbox.spellings import Spellings, unescaped

T = TypeVar("T")

MASK = "[masked]"
_SHORTEST = 4  # a granted "1" or "yes" is no secret, and masking it would garble every output
_NAMED = r"""(?i)(?:pass(?:word|wd|phrase)?|pwd|secret\w{0,10}|token|credentials?|(?P<vague>key|auth|sig))"""
_IS = r"""["']?\s{0,9}[:=]\s{0,9}"""
_VALUES = (
    r'"(?P<part>(?:[^"\\]|\\.)*)"',
    r"'(?P<part>[^']*)'",
    r"\{(?P<part>[^}]*)\}",
    r"""(?P<part>[^\s"'{\[][^\s"'&;,}]*)""",
    r"""(?P<part>[^\s"'{\[][^\n;]*)""",
)
_SECRET_PARTS = [
    re.compile(pattern)
    for pattern in (
        *(_NAMED + _IS + value for value in _VALUES),
        r"(?:^|://)[^\s:/]*:(?!//)(?P<part>[^\s/]+|[^\s@]+)@",
        r"(?i)(?:^|\s)password\s{1,9}(?P<part>\S+)",  # .netrc
        r"jdbc:oracle:\w+:\w+/(?P<part>[^\s@]+)@",
        r"(?P<vague>://)(?P<part>[^\s:/@]{16,})[:@]",  # a token in a user's place
        r"(?i)(?P<vague>^[^\s:/]+:(?=[^\s:/]+$)|\b(?:bearer|basic) )(?P<part>[^\s\"']+)",
    )
]
_ADDRESS = re.compile(r"""https?://[^\s/?"']{1,500}+/?(?P<path>[^\s?#"']*+)\??(?P<query>[^\s#"']*+)""")
_STOCK = {"password", "pass", "secret", "admin", "root", "test", "example", "true", "false", "null", "none"}


def mask(text: str, secrets: Iterable[str]) -> str:
    return masker(tuple(secrets))(text)


@functools.lru_cache(maxsize=16)
def masker(secrets: tuple[str, ...]) -> Callable[[str], str]:
    """What replaces each secret and each secret part of one, in any of their spellings."""
    wholes = (each for secret in secrets for each in (secret, *_decoded(secret)))
    sought = [part for secret in wholes for part in (secret, *_parts(secret)) if len(part) >= _SHORTEST]
    if not sought:
        return str
    spellings = Spellings(list(dict.fromkeys(sought)))

    def hide(text: str) -> str:
        for find in (spellings.escaped, spellings.encoded_or_wrapped):
            kept, done = [], 0
            for start, end in sorted(find(text)):
                if start >= done:
                    kept += [text[done:start], MASK]
                done = max(done, end)
            text = "".join([*kept, text[done:]])
        return text

    return hide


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


def _decoded(secret: str) -> Iterator[str]:
    """A file of credentials is often granted in base64, since a masked variable must be one plain word."""
    with suppress(ValueError):
        text = base64.b64decode("".join(secret.split()), validate=True).decode()
        if len(text) >= 8 and "".join(text.split()).isprintable():
            yield text


def _parts(secret: str) -> Iterator[str]:
    """What a program may print alone: a line of a key, or the password in a URL, a DSN or JSON."""
    yield from (part for line in secret.splitlines() if len(part := line.strip()) >= 8)
    for text in dict.fromkeys((secret, unescaped(secret))):
        yield from _of_addresses(text)
        for match in (match for pattern in _SECRET_PARTS for match in pattern.finditer(text)):
            part, others = match["part"], f"{text[: match.start('part')]} {text[match.end('part') :]}"
            # The password of postgres://postgres:postgres@db hides nothing, and is a word that outputs need.
            known = part.lower() in _STOCK or (part.islower() and part.isalpha() and part in others)
            if not known and (len(part) >= 8 or not match.groupdict().get("vague")):
                yield from (part, unescaped(part))


def _of_addresses(text: str) -> Iterator[str]:
    """A webhook's secret is all that follows its host, which a request carries apart from the host."""
    for path, query in _ADDRESS.findall(text):
        values = (each.rpartition("=")[2] for each in query.split("&"))
        yield from (part for part in (path.rstrip("/"), query) if len(part) >= 7)
        # An answer may repeat one piece. A short or plain word is one that outputs need.
        for piece in (*path.split("/"), *values):
            if len(piece) >= (7 if re.search(r"\d", piece) else 16):
                yield piece
