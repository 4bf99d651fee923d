"""Connects to a host outside, as the machine's own proxy settings say."""

import base64
import re
import socket
from urllib.parse import unquote, urlsplit

CONNECT_SECONDS = 15


def read_head(peer: socket.socket) -> bytes:
    """Reads up to the blank line and no further."""
    head = b""
    while len(head) < 1 << 16 and (ahead := peer.recv(8192, socket.MSG_PEEK)):
        end = (head + ahead).find(b"\r\n\r\n")
        head += peer.recv(len(ahead) if end < 0 else end + 4 - len(head))
        if end >= 0:
            return head[:-4]
    raise ConnectionError("no HTTP request")


def connect(host: str, port: int, proxies: dict[str, str]) -> socket.socket:
    """Through the machine's own proxy, if it has one for this host."""
    address = proxies.get("http" if port == 80 else "https")
    if address and not bypasses(f"{host}:{port}", proxies):
        return _tunnel(address if "//" in address else f"http://{address}", host, port)
    return socket.create_connection((host, port), CONNECT_SECONDS)


def bypasses(host: str, proxies: dict[str, str]) -> bool:
    """Whether `no_proxy` names it."""
    from urllib import request

    return bool(request.proxy_bypass_environment(host, proxies))  # type: ignore[attr-defined]


def _tunnel(address: str, host: str, port: int) -> socket.socket:
    login, _, proxy = address.partition("//")[2].rpartition("@")  # a password may have an unescaped `/`
    url = urlsplit(f"//{proxy}")
    target = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    lines = [f"CONNECT {target} HTTP/1.1", f"Host: {target}"]
    if login:
        login = unquote(login if ":" in login else f"{login}:")
        lines.append(f"Proxy-Authorization: Basic {base64.b64encode(login.encode()).decode()}")
    outside = socket.create_connection((url.hostname, url.port or 80), CONNECT_SECONDS)
    try:
        outside.sendall("\r\n".join([*lines, "", ""]).encode())
        if not re.match(rb"HTTP/1\.[01] 2", read_head(outside)):
            raise ConnectionRefusedError
    except OSError:
        outside.close()
        raise
    return outside
