"""Faked programs, and the command behind a faked MCP server: small scripts that ask us what to do.

A script sends fields that each end in NUL. To a program we send shell text, after a line with its length.
The scripts use only what is built into bash, so they start in milliseconds and seldom add a process.
"""

import socket
from io import BufferedRWPair
from shlex import quote

from msgspec.structs import replace

from aeval.fakes import mcp
from aeval.fakes.matching import FakeRequest, fits
from aeval.fakes.switchboard import MOST_BYTES, Switchboard, refusal
from aeval.records.fakes import Entry, Fake

_CAT = "command -p cat"
_SEND_INPUT = f"[ -t 0 ] || {_CAT} >&3; printf '\\0%s\\0' end-of-input >&3"
_END_OF_INPUT = b"\0end-of-input\0"
# A pipe that the caller doesn't share has no other reader, and to leave it would kill its writer. It is
# emptied in the background, since the writer may keep it open until we have ended.
_DRAIN = (
    "[ -p /dev/fd/0 ] && [ -e /proc/$PPID/fd/0 ] && ! [ /dev/fd/0 -ef /proc/$PPID/fd/0 ] && "
    f"{{ command -p head -c {MOST_BYTES} <&0 >/dev/null 2>&1 3>&- & }}; "
)
# The real one is the next on the PATH.
_PASS_ON = f"""\
IFS=:; for real in $PATH; do
    real=$real/${{0##*/}}; [ -x "$real" ] && ! [ "$real" -ef "$0" ] && break; real=
done; unset IFS
[ "$real" ] || {{ echo "${{0##*/}}: command not found" >&2; exit 127; }}
kept=$(command -p mktemp -d); "$real" "$@" >"$kept/1" 2>"$kept/2" 3>&-; status=$?
printf '%s\\0' $status $(command -p wc -c <"$kept/1") $(command -p wc -c <"$kept/2") >&3
{_CAT} "$kept/1" "$kept/2" >&3; read -r <&3
{_CAT} "$kept/1"; {_CAT} "$kept/2" >&2; command -p rm -r "$kept"; exit $status"""


def serve(board: Switchboard, inside: socket.socket) -> None:
    with inside.makefile("rwb") as line:
        kind, name = _field(line), _field(line)
        if kind == "mcp" and (fake := board.fake("mcp", name)):
            mcp.serve(board, fake, line)
        elif kind == "command":
            args = tuple(_field(line) for _ in range(int(_field(line))))
            if fake := board.fake("command", name):
                _answer(board, fake, FakeRequest(args=args), line)
            else:
                _send(line, _script(Entry(stderr=f"aeval: there is no fake {name}.\n".encode(), status=127)))


def _answer(board: Switchboard, fake: Fake, request: FakeRequest, line: BufferedRWPair) -> None:
    # Reading input that the real program wouldn't would swallow the rest of a `while read` loop.
    if any(entry.stdin is not None and fits(replace(entry, stdin=None), request) for entry in fake.entries):
        _send(line, _SEND_INPUT.encode())
        request = replace(request, body=_until(line, _END_OF_INPUT).decode(errors="replace"))
    entry = board.answer(fake, request, may_pass=bool(fake.tape))
    if entry or not fake.tape:
        _send(line, _script(entry or Entry(stderr=refusal(fake).encode(), status=1)))
        return
    _send(line, _PASS_ON.encode())
    status, *sizes = (int(_field(line)) for _ in range(3))
    if sum(sizes) <= MOST_BYTES:
        board.passed(
            fake, request, Entry(status=status, body=line.read(sizes[0]), stderr=line.read(sizes[1]))
        )
    line.write(b"\n")


def _script(entry: Entry) -> bytes:
    def printed(data: bytes) -> bytes:
        escaped = data.replace(b"\\", b"\\\\").replace(b"\0", b"\\0000").replace(b"'", b"\\0047")
        return b"printf %b '" + escaped + b"'"

    run = f"( eval {quote(entry.run)} ) 3>&- || exit; " if entry.run else ""
    answer = b"%s; %s >&2; exit %d" % (printed(entry.body), printed(entry.stderr), entry.status)
    return (run + _DRAIN).encode() + answer


def _send(line: BufferedRWPair, script: bytes) -> None:
    line.write(b"%d\n%s" % (len(script), script))
    line.flush()


def _field(line: BufferedRWPair) -> str:
    return _until(line, b"\0").decode(errors="replace")


def _until(line: BufferedRWPair, end: bytes) -> bytes:
    """Reads up to `end` and no further."""
    data = bytearray()
    while len(data) <= MOST_BYTES and (ahead := line.peek()):
        tail = data[len(data) - len(end) + 1 :] if len(data) >= len(end) else data
        found = (tail + ahead).find(end)
        data += line.read(len(ahead) if found < 0 else found + len(end) - len(tail))
        if found >= 0:
            return bytes(data[: -len(end)])
    raise ConnectionError("the call was cut short")
