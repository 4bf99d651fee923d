"""Append-only files of JSON lines."""

import codecs
import functools
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from aeval.store import encode, write_atomically

T = TypeVar("T")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def read(path: Path) -> bytes:
    """A missing file is an empty one."""
    try:
        return path.read_bytes().removeprefix(codecs.BOM_UTF8)
    except FileNotFoundError:
        return b""


def write_json(path: Path, value: object) -> None:
    data = encode(value)
    if read(path) != data:
        write_atomically(path, data)


@functools.cache
def _decoder(kind: type) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind)


class Log(Generic[T]):
    """A log's lines in memory. One that can't be read is listed in `damage`, and stays in the file."""

    def __init__(self, ledger: Path, name: str, kind: type[T]) -> None:
        self._path = ledger / name
        self._data = read(self._path)
        self.damage: list[str] = []
        self.lines: list[T] = self._decode(name, _decoder(kind))  # type: ignore[arg-type]
        self._saved = len(self.lines)

    def _decode(self, name: str, decoder: msgspec.json.Decoder[T]) -> list[T]:
        with suppress(ValueError, RecursionError):  # All at once is twice as fast, but names no line.
            if len(lines := decoder.decode_lines(self._data)) == self._data.count(b"\n"):
                return lines
        lines, errors = [], {}
        for number, line in enumerate(self._data.split(b"\n"), 1):
            try:
                lines.append(decoder.decode(line))
            except (ValueError, RecursionError) as error:
                if line.strip():
                    errors[number] = error
        if errors:  # one message, so that a hundred lines don't bury the verdict
            first, *others = errors
            also = f" The same goes for these lines: {', '.join(map(str, others))}." if others else ""
            self.damage.append(
                f"{name}:{first}: this line is damaged ({errors[first]}), so it isn't counted. "
                f"Mend it or delete it.{also}"
            )
        return lines

    def save(self) -> None:
        """Replaces the file with a longer copy: a plain append can be torn by a kill or a full disk."""
        if added := self.lines[self._saved :]:
            if self._data and not self._data.endswith(b"\n"):
                self._data += b"\n"
            self._data += msgspec.json.Encoder().encode_lines(added)
            write_atomically(self._path, self._data)
            self._saved = len(self.lines)
