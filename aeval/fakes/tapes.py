"""Turns what real programs and hosts answered into fakes, with no credential in them."""

import json
import mimetypes
import re
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec

from aeval.fakes.switchboard import Exchange

_LONGEST_INLINE = 4000
_LONGEST_WORD = 16
_KEPT_HEADERS = ("content-type", "location", "link", "retry-after")
_SECRET_NAME = (
    r"(?<!page)(?<!page[_-])(?<!next)(?<!next[_-])token"
    r"|secret|passw(?:or)?d|(?:api|access|private)[_-]?key|signature"
)
# Each has the credential as its first group.
_CREDENTIALS = [
    re.compile(pattern)
    for pattern in (
        r"""(?i)(?:authorization|cookie)\\?["']?: ?\\?["']?(?:(?:bearer|basic|token) )?([^\s"'\\]{8,})""",
        rf"""(?i)(?:{_SECRET_NAME}|[?&](?:key|sig))\\?["']?(?:: ?|=)\\?["']?([^\s"'\\&,;<>{{}}\[\]]{{8,}})""",
        rf"(?im)^--(?:\w{{1,20}}-)?(?:{_SECRET_NAME})\n(.{{8,}})",
        r"(?m)^(?:-u|--user)\n[^:\n]*:(.{4,})",
        r"://[^\s:/@]{0,100}:([^\s/@]{4,200})@",
        r"\b((?:gh[opsur]_|github_pat_|gl(?:pat|rt|dt|ptt)-|sk-|[sr]k_live_|xox[abeprs]-|ya29\.|AIza|hf_|npm_"
        r"|pypi-)[\w.-]{20,})",
        r"\b(A[KS]IA[A-Z0-9]{16}\b|(?<!-)eyJ[\w-]{8,}+\.eyJ[\w-]++\.[\w-]*)",
        r"PRIVATE KEY-----((?:[^-]|-(?!-)){20,20000})",
    )
]

Masker = Callable[[tuple[str, ...]], Callable[[str], str]]
"""Gives what hides these values in a text, however they are encoded there."""


def transcribe(
    tape: Path, granted: tuple[str, ...], masker: Masker, folder: str
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """Returns `fakes` as a contract has them, and the files under `folder` that long answers went into."""
    exchanges = [msgspec.json.decode(line, type=Exchange) for line in tape.read_bytes().splitlines()]
    found = dict.fromkeys(secret for exchange in exchanges for secret in _secrets(exchange))
    hide = masker((*granted, *found))
    exchanges = [_masked(exchange, hide) for exchange in exchanges]
    bodies: dict[tuple[str, str, str], set[str]] = {}
    for each in exchanges:
        bodies.setdefault((each.name, each.request.method, each.request.path), set()).add(each.request.body)
    files: dict[bytes, str] = {}
    answers: dict[tuple[str, str, str], list[dict[str, Any]]] = {}
    for each in exchanges:
        asked = _asked(each, by_body=len(bodies[each.name, each.request.method, each.request.path]) > 1)
        kind = "http" if each.kind == "http" else "commands"
        answers.setdefault((kind, each.name, json.dumps(asked)), []).append(_answered(each, files, folder))
    fakes: dict[str, Any] = {}
    # An entry also fits calls that say more than it does, so those that ask most go first.
    for kind, name, asked_as_json in sorted(answers, key=lambda key: -len(key[2]) * (key[0] == "http")):
        runs = [(answer, len(list(same))) for answer, same in groupby(answers[kind, name, asked_as_json])]
        entries = [json.loads(asked_as_json) | answer | {"times": times} for answer, times in runs]
        del entries[-1]["times"]
        fakes.setdefault(kind, {}).setdefault(name, []).extend(entries)
    return fakes, {path: data for data, path in files.items()}


def _secrets(exchange: Exchange) -> Iterator[str]:
    """The credentials in an exchange that nobody granted, such as a token issued on the way."""
    for header in exchange.secrets:
        yield from (part for part in (header, *re.split(r"[\s;,=]+", header)) if len(part) >= 8)
    request, answer = exchange.request, exchange.answer
    texts = ["\n".join(request.args), request.path, request.body, *answer.headers.values()]
    for text in (*texts, answer.body.decode(errors="replace"), answer.stderr.decode(errors="replace")):
        yield from (
            found
            for pattern in _CREDENTIALS
            for found in pattern.findall(text)
            if len(found) >= _LONGEST_WORD or not found.isalpha()
        )


def _masked(exchange: Exchange, hide: Callable[[str], str]) -> Exchange:
    def hidden(data: bytes) -> bytes:
        return hide(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    request, answer, replace = exchange.request, exchange.answer, msgspec.structs.replace
    headers = {name: hide(answer.headers[name]) for name in _KEPT_HEADERS if name in answer.headers}
    return replace(
        exchange,
        request=replace(
            request, args=tuple(map(hide, request.args)), path=hide(request.path), body=hide(request.body)
        ),
        answer=replace(answer, body=hidden(answer.body), stderr=hidden(answer.stderr), headers=headers),
    )


def _asked(exchange: Exchange, *, by_body: bool) -> dict[str, Any]:
    """An entry's conditions. The body is one only where it tells requests apart: it may hold a date."""
    request = exchange.request
    if exchange.kind == "command":
        return {"args": request.args}
    told_apart = by_body and request.data and len(request.body) <= _LONGEST_INLINE
    return {"method": request.method, "path": request.path} | ({"match": request.data} if told_apart else {})


def _answered(exchange: Exchange, files: dict[bytes, str], folder: str) -> dict[str, Any]:
    answer, program = exchange.answer, exchange.kind == "command"
    text = answer.body.decode(errors="replace")
    fields: dict[str, Any] = {"stdout" if program else "body": text}
    exact = text.encode() == answer.body and "\0" not in text and (not program or text[-1:] in ("", "\n"))
    if not exact or len(text) > _LONGEST_INLINE:
        suffix = mimetypes.guess_extension(answer.headers.get("content-type", "").partition(";")[0]) or ".out"
        fields = {"file": files.setdefault(answer.body, f"{folder}/{len(files) + 1}{suffix}")}
    if program:
        fields |= {"stderr": answer.stderr.decode(errors="replace").replace("\0", ""), "exit": answer.status}
    else:
        fields |= {"status": answer.status if answer.status != 200 else 0, "headers": answer.headers}
    return {key: value for key, value in fields.items() if value}
