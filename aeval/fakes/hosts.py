"""A faked host: HTTP/1.1 on a connection that the sandbox has caught, with or without TLS."""

import gzip
import re
import socket
import ssl
import zlib
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import h11

from aeval.fakes.matching import FakeRequest
from aeval.fakes.switchboard import MOST_BYTES, Switchboard, is_outage, refusal
from aeval.records.fakes import ROOTS, Entry, Fake

_TLS_RECORD = b"\x16"
_REAL_SECONDS = 300
_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_FRAMING = {"connection", "keep-alive", "transfer-encoding", "content-length"}
_NOT_PASSED_ON = {*_FRAMING, "accept-encoding", "expect", "upgrade"}
_AUTHORIZING = re.compile(r"auth|cookie|token|secret|api.?key|subscription.key|signature")

Dial = Callable[[ssl.SSLContext | None], socket.socket]
"""Connects to the real host, with TLS if it is given a context."""


class Host:
    def __init__(
        self, board: Switchboard, fake: Fake, certificate: str, dial: Dial | None, down: Callable[[], None]
    ) -> None:
        """`dial` is given only while recording, and `down` hears of the real host's outages."""
        self._board, self._fake, self._certificate = board, fake, certificate
        self._dial, self._down = dial, down

    def __call__(self, inside: socket.socket, first: bytes = b"") -> None:
        """`first` is what the proxy has already read."""
        with ExitStack() as stack, suppress(h11.ProtocolError, HTTPException, EOFError, zlib.error):
            inside.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if secure := not first and inside.recv(1, socket.MSG_PEEK) == _TLS_RECORD:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(self._certificate)
                inside = stack.enter_context(context.wrap_socket(inside.dup(), server_side=True))
            http = h11.Connection(h11.SERVER)
            if first:
                http.receive_data(first)
            while received := _receive(http, inside):
                head, body = received
                _respond(http, inside, head, self._answer(head, body, secure=secure))
                if http.our_state is not h11.DONE:
                    return
                http.start_next_cycle()

    def _answer(self, head: h11.Request, body: bytes, *, secure: bool) -> Entry:
        request = FakeRequest(
            method=head.method.decode(),
            path=head.target.decode("latin-1"),
            body=body.decode(errors="replace"),
        )
        if entry := self._board.answer(self._fake, request, may_pass=bool(self._dial)):
            return entry
        if not self._dial:  # not a 5xx, which clients would try again after a wait
            return Entry(
                status=404, body=refusal(self._fake).encode(), headers={"content-type": "text/plain"}
            )
        headers = {name.decode(): value.decode("latin-1") for name, value in head.headers}
        # The machine's own roots, as a company's proxy needs, are beside our certificate.
        roots = Path(self._certificate).with_name(ROOTS)
        with closing(HTTPConnection("")) as real:  # the request has its own Host header
            real.sock = self._dial(ssl.create_default_context(cafile=roots) if secure else None)
            real.sock.settimeout(_REAL_SECONDS)
            kept = {name: value for name, value in headers.items() if name not in _NOT_PASSED_ON}
            real.request(request.method, request.path, body or None, kept)
            response = real.getresponse()
            given = {name.lower(): value for name, value in response.getheaders()}
            # We ask for no encoding. One that comes anyway would hide credentials from the masking.
            encoding = given.pop("content-encoding", "identity")
            stream = gzip.GzipFile(fileobj=response) if encoding == "gzip" else response
            entry = Entry(status=response.status, body=stream.read(MOST_BYTES), headers=given)
            if stream.read(1) or encoding not in ("identity", "gzip"):
                raise HTTPException("it can't be recorded")
        secrets = tuple(value for name, value in headers.items() if _AUTHORIZING.search(name))
        if is_outage(entry.status):
            self._down()
        self._board.passed(self._fake, request, entry, secrets)
        return entry


def _receive(http: h11.Connection, inside: socket.socket) -> tuple[h11.Request, bytes] | None:
    head, body = None, bytearray()
    while len(body) <= MOST_BYTES:
        event = http.next_event()
        if event is h11.NEED_DATA:
            if http.they_are_waiting_for_100_continue:
                inside.sendall(http.send(h11.InformationalResponse(status_code=100, headers=[])))
            http.receive_data(inside.recv(1 << 16))
        elif isinstance(event, h11.Request):
            head = event
        elif isinstance(event, h11.Data):
            body += event.data
        else:
            return (head, bytes(body)) if head and isinstance(event, h11.EndOfMessage) else None
    return None


def _respond(http: h11.Connection, inside: socket.socket, head: h11.Request, entry: Entry) -> None:
    body = b"" if entry.status in (204, 304) else entry.body
    headers = [
        (name.encode(), value.encode()) for name, value in entry.headers.items() if name not in _FRAMING
    ]
    headers.append((b"content-length", b"%d" % len(body)))
    data = http.send(
        h11.Response(status_code=entry.status, headers=headers, reason=_PHRASES.get(entry.status, ""))
    )
    if head.method != b"HEAD":
        data += http.send(h11.Data(body))
    inside.sendall(data + http.send(h11.EndOfMessage()))
