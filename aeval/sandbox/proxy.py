"""The HTTP proxy that a trial's commands are given."""

import socket
from urllib.parse import urlsplit

from aeval.sandbox.network import Network
from aeval.sandbox.outbound import read_head

_HOP_HEADERS = (b"proxy-", b"connection:")


def serve(network: Network, inside: socket.socket) -> None:
    """A plain request that can't be passed on gets no answer, so no client takes ours for the server's."""
    first, *headers = read_head(inside).split(b"\r\n")
    method, target, version = first.decode("latin-1").split(" ")
    url = urlsplit(f"//{target}" if method == "CONNECT" else target)
    try:
        carry = network.dial(url.hostname or "", url.port or 80)
    except OSError:
        if method == "CONNECT":
            denied = not network.permit(url.hostname or "", url.port)
            status = b"403 Host not granted to the aeval sandbox" if denied else b"502 Host unreachable"
            inside.sendall(b"HTTP/1.1 %s\r\nContent-Length: 0\r\n\r\n" % status)
        return
    if method == "CONNECT":
        inside.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
        carry(inside)
        return
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    kept = [header for header in headers if not header.lower().startswith(_HOP_HEADERS)]
    # The client's next request may be for another host, so this connection ends with this one.
    head = [f"{method} {path} {version}".encode("latin-1"), *kept, b"Connection: close", b"", b""]
    carry(inside, first=b"\r\n".join(head))
