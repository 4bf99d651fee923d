"""Finds a secret in text that has encoded it, wrapped it over lines or cut it short.

Only letters and digits are compared. That sees through line breaks, indentation, a diff's signs, quotes,
escapes and the alphabets of base64 alike.
"""

import base64
import functools
import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

_GAP = re.compile(r"((?:\\[nrt]|%[0-9A-F]{2}|[^A-Za-z0-9])++)")
_SHORTEST = 8
_PIECE, _STEP = 10, 5
_TELLING = _PIECE + _STEP - 1
"""A run this long holds a piece that starts at some step, and is no coincidence."""

Span = tuple[int, int]


class _Sought(NamedTuple):
    plain: set[str]
    encoded: set[str]
    pieces: set[str]
    """Of all that looks random. Between its lines there may be line numbers or times."""


def find_spellings(text: str, secrets: tuple[str, ...]) -> list[Span]:
    """In order, and not overlapping."""
    sought, parts = _sought(secrets), _GAP.split(text)
    bare = "".join(parts[::2])
    sure = [*_occurrences(bare, sought.encoded), *_runs_of(bare, sought.pieces)]
    plain = list(_occurrences(bare, sought.plain))
    if not sure and not plain:
        return []
    starts, bare_starts = (list(accumulate(map(len, each), initial=0)) for each in (parts, parts[::2]))

    def place(at: int) -> int:
        word = bisect_right(bare_starts, at) - 1
        return starts[2 * word] + at - bare_starts[word]

    def in_text(span: Span) -> Span:
        return place(span[0]), place(span[1] - 1) + 1

    # Unless it is wrapped, "tide tables" is not the granted "tide-tables".
    wrapped = [(start, end) for start, end in map(in_text, plain) if re.search(r"\n|\\n", text[start:end])]
    spans: list[Span] = []
    for start, end in sorted([*map(in_text, sure), *wrapped]):
        if spans and start <= spans[-1][1]:
            start, end = spans[-1][0], max(end, spans.pop()[1])
        spans.append((start, end))
    return spans


def _occurrences(bare: str, forms: set[str]) -> Iterator[Span]:
    for form in forms:
        at = 0
        while (at := bare.find(form, at)) >= 0:
            yield at, (at := at + len(form))


def _runs_of(bare: str, pieces: set[str]) -> Iterator[Span]:
    last = -1
    for at in [at for at in range(0, len(bare), _STEP) if bare[at : at + _PIECE] in pieces]:
        if at > last:
            first = last = at
            while first and bare[first - 1 : first - 1 + _PIECE] in pieces:
                first -= 1
            while bare[last + 1 : last + 1 + _PIECE] in pieces:
                last += 1
            if last + _PIECE - first >= _TELLING:
                yield first, last + _PIECE


@functools.lru_cache(maxsize=16)
def _sought(secrets: tuple[str, ...]) -> _Sought:
    encoded = [form for secret in secrets for form in _encodings(secret.encode(errors="surrogateescape"))]
    words = (word for secret in secrets for word in re.findall(r"[\w+-]{20,}", secret))
    random = [_GAP.sub("", form) for form in (*encoded, *filter(_looks_random, words))]
    return _Sought(
        {bare for secret in secrets if len(bare := _GAP.sub("", secret)) >= _SHORTEST},
        {bare for form in encoded if len(form) >= _SHORTEST and len(bare := _GAP.sub("", form)) > 5},
        {form[at : at + _PIECE] for form in random for at in range(len(form) - _PIECE + 1)},
    )


def _looks_random(word: str) -> bool:
    """As a key does, and a name or an address doesn't."""
    return len(re.findall(r"[a-z][A-Z\d]|\d[A-Za-z]", word)) >= len(word) / 8


def _encodings(data: bytes) -> Iterator[str]:
    yield from (data.hex(), data.hex().upper())
    # Inside longer data, such as a Basic header, a value can start at any offset in a group of bytes.
    for encode, group, bits in ((base64.b64encode, 3, 6), (base64.b32encode, 5, 5)):
        for shift in range(group):
            yield encode(bytes(shift) + data).decode()[
                -(-shift * 8 // bits) : (shift + len(data)) * 8 // bits
            ]
