"""A command's output: its head and tail, however much it prints."""

import re
from collections.abc import Callable

GAP = re.compile(r"\n\[aeval: the middle of [\d,]+ bytes of output is left out\]\n")
_MARGIN = 16_384  # kept beyond each cut until masking is done, so that a cut can't split a secret


class Output:
    def __init__(self, limit: int) -> None:
        self.size = 0
        self._half = limit // 2
        self._head = bytearray()
        self._tail = bytearray()

    def add(self, data: bytes) -> None:
        self.size += len(data)
        keep = self._half + _MARGIN
        room = keep - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-keep]

    def text(self, clean: Callable[[str], str]) -> str:
        if self.size == len(self._head) + len(self._tail):
            whole = clean((self._head + self._tail).decode(errors="replace"))
            if len(whole) <= 2 * self._half + 1:
                return whole
            head = tail = whole
        else:
            head = clean(self._head.decode(errors="replace"))[: -_MARGIN // 4]
            tail = clean(self._tail.decode(errors="replace"))[_MARGIN // 4 :]
        head, tail = head[: self._half], tail[max(len(tail) - self._half, 0) :]
        return head + gap(self.size) + tail


def gap(size: int) -> str:
    return f"\n[aeval: the middle of {size:,} bytes of output is left out]\n"
