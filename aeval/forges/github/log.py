"""Keeps text from skills and models from being read as a command to GitHub's runner.

The runner obeys a line that starts with `::` after any white space, and `##[` anywhere. Both are spelt with
JSON's escapes instead, so that the output of `--json` keeps its meaning.
"""

import io
import re
import sys
from typing import Any, BinaryIO

_LINE_START = re.compile(rb"(?<![^\r\n])([\t\x0b\x0c\x1c-\x20\x80-\xff]*):(?=:)")


class _Guard(io.BufferedIOBase):
    def __init__(self, log: BinaryIO) -> None:
        self._log = log

    def write(self, data: Any) -> int:
        self._log.write(_LINE_START.sub(rb"\1\\u003a", bytes(data)).replace(b"##[", rb"#\u0023["))
        self._log.flush()
        return len(data)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._log.fileno()


def guard_log() -> None:
    for name in ("stdout", "stderr"):
        if stream := getattr(sys, name):
            guard: Any = _Guard(stream.buffer)
            setattr(sys, name, io.TextIOWrapper(guard, stream.encoding, stream.errors, write_through=True))
