"""Model replies kept between runs: one file for each conversation, mapping requests to their replies."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from aeval.records.messages import Reply
from aeval.store import trim_cache, write_atomically

MAX_BYTES = 100_000_000
MAX_FILES = 20_000
MAX_HISTORY_BYTES = 200_000
"""For each conversation: how much we keep of its earlier versions, which a revert or another branch needs."""


class StoredReply(Struct, array_like=True):
    request: str
    """A digest of all that the model would see."""
    reply: Reply


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


class ReplyStore:
    """Never raises: a cache that is damaged, unwritable or full only costs model calls."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._grew = False

    def is_empty(self) -> bool:
        return not self._folder.is_dir()

    def load(self, name: str) -> dict[str, Reply]:
        with suppress(OSError, ValueError):
            checksum, _, data = self._path(name).read_bytes().partition(b"\n")
            if checksum.decode() == digest(data):
                return {
                    entry.request: entry.reply for entry in msgspec.json.decode(data, type=list[StoredReply])
                }
        return {}

    def save(self, name: str, replies: dict[str, Reply]) -> None:
        entries = [StoredReply(request, reply) for request, reply in replies.items()]
        room = MAX_HISTORY_BYTES
        for request, reply in self.load(name).items():
            if request not in replies and (room := room - len(msgspec.json.encode(reply))) >= 0:
                entries.append(StoredReply(request, reply))
        data = msgspec.json.encode(entries)
        with suppress(OSError):
            write_atomically(self._path(name), digest(data).encode() + b"\n" + data)
            self._grew = True

    def touch(self, name: str) -> None:
        with suppress(OSError):
            os.utime(self._path(name))

    def delete(self, name: str) -> None:
        with suppress(OSError):
            self._path(name).unlink()

    def trim(self) -> None:
        """Deletes the conversations that have gone unused longest, until the rest fit."""
        if self._grew:
            trim_cache(self._folder, MAX_FILES, MAX_BYTES)

    def _path(self, name: str) -> Path:
        return self._folder / digest(name.encode(errors="backslashreplace"))
