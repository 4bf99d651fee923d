"""Finds a secret in text that has escaped it, encoded it, wrapped it over lines or cut it short.

Programs differ in which characters they escape, so escapes are undone in the text instead of foreseen.
For the rest, only letters and digits are compared. That sees through line breaks, indentation, a diff's
signs, quotes and the alphabets of base64 alike.
"""

import base64
import functools
import html
import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate

from aeval.text import TERMINAL_ESCAPE

_ESCAPE = re.compile(
    rf"({TERMINAL_ESCAPE.pattern}"
    r"""|%[\da-fA-F]{2}|&#?\w{1,32};|'"'"'|'\\''"""
    r"|\\(?:u[\da-fA-F]{4}|x[\da-fA-F]{2}|[0-3][0-7]{2}|[nrt]|(?!&#?\w{1,32};)[ -/:-@\[-`{-~]))",
    re.ASCII,
)
_LAYERS = 3  # as for a URL in a page in JSON
_GAP = re.compile(
    rf"((?:{TERMINAL_ESCAPE.pattern}"
    r"|\\[nrt]|\\u00[23][\da-fA-F]|%[0-9A-F]{2}|%[023][a-f]|&#x?\w\w;|[^A-Za-z0-9])++)"
)
_FEW = 200
"""Only a recording has more secrets. Those past this many are sought whole, and not in encodings."""
_HEAD = 4
_SHORTEST = 8
_PIECE, _STEP = 10, 5
_TELLING = _PIECE + _STEP - 1
"""A run this long holds a piece that starts at some step, and is no coincidence."""
_CUT = re.compile(r" ?[\[(<]?(?:\.{3,}+|…|\*{3,}+)[\])>]? ?|\[\d{1,9} chars\]")
"""What pytest, unittest and their like put in place of the part that they leave out."""
_LONGEST_END = 256

Span = tuple[int, int]


class Spellings:
    """Of these secrets, each of four characters or more."""

    def __init__(self, secrets: list[str]) -> None:
        few = secrets[:_FEW]
        encoded = [form for secret in few for form in _encodings(secret.encode(errors="surrogateescape"))]
        words = (word for secret in few for word in re.findall(r"[\w+-]{20,}", secret))
        random = [_GAP.sub("", form) for form in (*encoded, *filter(_looks_random, words))]
        self._whole = _Forms(form for secret in secrets for form in _forms(secret))
        self._plain = _Forms(bare for secret in few if len(bare := _GAP.sub("", secret)) >= _SHORTEST)
        self._encoded = _Forms(
            bare for form in encoded if len(form) >= _SHORTEST and len(bare := _GAP.sub("", form)) > 5
        )
        self._heads, self._tails = _Ends(few), _Ends([secret[::-1] for secret in few])
        # Of all that looks random. Between its lines there may be line numbers or times.
        self._pieces = {form[at : at + _PIECE] for form in random for at in range(len(form) - _PIECE + 1)}

    def escaped(self, text: str, layers: int = _LAYERS) -> Iterator[Span]:
        yield from self._whole.find(text)
        yield from self._shortened(text)
        if layers and (inner := _Rewritten(text, _ESCAPE, _character)).text != text:
            yield from map(inner.source, self.escaped(inner.text, layers - 1))

    def _shortened(self, text: str) -> Iterator[Span]:
        for start, end in (cut.span() for cut in _CUT.finditer(text)):
            head = self._heads.ending(text[max(0, start - _LONGEST_END) : start])
            tail = self._tails.ending(text[end : end + _LONGEST_END][::-1])
            together = head and tail and len(head + tail) >= _SHORTEST
            if together or head in self._heads.telling:
                yield start - len(head), start
            if together or tail in self._tails.telling:
                yield end, end + len(tail)

    def encoded_or_wrapped(self, text: str) -> Iterator[Span]:
        bare = _Rewritten(text, _GAP, lambda _: "")
        yield from map(bare.source, [*self._encoded.find(bare.text), *_runs_of(bare.text, self._pieces)])
        # Unless it is wrapped, "tide tables" is not the granted "tide-tables".
        plain = map(bare.source, self._plain.find(bare.text))
        yield from ((start, end) for start, end in plain if re.search(r"\n|\\n", text[start:end]))


class _Rewritten:
    """A text with each match of a pattern replaced, and the way back. The pattern is one group."""

    def __init__(self, text: str, pattern: re.Pattern[str], replace: Callable[[str], str]) -> None:
        self._old = pattern.split(text)
        self._new = self._old.copy()
        self._new[1::2] = map(replace, self._old[1::2])
        self.text = "".join(self._new)

    @functools.cached_property
    def _starts(self) -> list[list[int]]:
        return [list(accumulate(map(len, parts), initial=0)) for parts in (self._old, self._new)]

    def source(self, span: Span) -> Span:
        (old, new), (start, end) = self._starts, span
        first, last = bisect_right(new, start) - 1, bisect_right(new, end - 1) - 1
        return (
            old[first] if first % 2 else old[first] + start - new[first],
            old[last + 1] if last % 2 else old[last] + end - new[last],
        )


class _Ends:
    """The ways in which these secrets begin, from three characters on."""

    def __init__(self, secrets: list[str]) -> None:
        cuts = [(each[:at], each[at]) for each in secrets for at in range(3, min(len(each), _LONGEST_END))]
        self._all = {kept for kept, _ in cuts}
        self._lengths: dict[str, set[int]] = {}
        for kept in self._all:
            self._lengths.setdefault(kept[-3:], set()).add(len(kept))
        # A page may well say "postgres://..." or "sk-ant-...", but it doesn't break off inside a word.
        self.telling = {
            kept
            for kept, lost in cuts
            if len(kept) >= (_SHORTEST if (kept[-1] + lost).isalnum() else _TELLING)
        }

    def ending(self, text: str) -> str:
        """The longest of them that the text ends in."""
        ends = (text[-length:] for length in self._lengths.get(text[-3:], ()))
        return max(filter(self._all.__contains__, ends), key=len, default="")


class _Forms:
    """Texts to look for, in a time that doesn't grow with their number."""

    def __init__(self, forms: Iterable[str]) -> None:
        self._forms = {form for form in forms if len(form) >= _HEAD}
        self._lengths: dict[str, set[int]] = {}
        for form in self._forms:
            self._lengths.setdefault(form[:_HEAD], set()).add(len(form))

    def find(self, text: str) -> Iterator[Span]:
        if len(self._forms) > _FEW:
            for at in range(len(text)):
                for length in self._lengths.get(text[at : at + _HEAD], ()):
                    if (form := text[at : at + length]) in self._forms:
                        yield at, at + len(form)
            return
        for form in self._forms:
            at = 0
            while (at := text.find(form, at)) >= 0:
                yield at, (at := at + len(form))


def unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda match: _character(match[0]), text)


@functools.lru_cache(maxsize=4096)
def _character(escape: str) -> str:
    if escape[0] == "\x1b":  # a colour, which is dropped before the text is shown
        return ""
    if escape[0] == "&":
        return html.unescape(escape)
    if escape[0] == "%":
        return chr(int(escape[1:], 16))
    return escape.encode().decode("unicode_escape") if escape[1].isalnum() else escape[-1]


def _forms(secret: str) -> set[str]:
    """What is left of a secret once the escapes around it are undone."""
    forms = {
        secret,
        secret.encode(errors="surrogateescape").decode("latin-1"),  # escaped byte by byte
        unescaped(json.dumps(secret)[1:-1]),  # with surrogate pairs
        "\0".join(secret),  # UTF-16
        *(secret.replace(quote, quote * 2) for quote in "'\""),  # SQL, YAML and CSV
    }
    forms |= {form.replace(" ", "+") for form in forms}
    return forms | set(map(unescaped, forms))  # it may itself hold what looks like an escape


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
