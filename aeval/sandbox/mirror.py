"""Fetches from the machine's package indexes for a sandbox, so that their credentials stay outside.

Any part of an index's address may be a token, so the sandbox sees none of it. Inside, mirror 0 is
`http://127.0.0.1:61081/0/index`, and a download elsewhere that it points to is `…/0/link/DIGEST/NAME`. Only
reading is passed on, and only of those.
"""

import hashlib
import os
import re
import shutil
import socket
import ssl
from http.client import HTTPException, HTTPResponse, parse_headers
from io import BytesIO
from urllib import request
from urllib.error import HTTPError
from urllib.parse import unquote, urljoin, urlsplit

from aeval.paths import is_within
from aeval.records.transcript import Contact
from aeval.sandbox.masking import MASK, mask
from aeval.sandbox.network import Network, split_host
from aeval.sandbox.outbound import bypasses, read_head
from aeval.sandbox.policy import Mirror

_TARGET = re.compile(r"(?:http://[^/]*)?/(?P<number>\d{1,4})(?P<path>/.*)")
_FAILURES = {401: 403, 403: 403, 404: 404, 410: 410}
"""The index's status, and ours. A 401 would have the client ask for a password."""
_LINK = re.compile(r"""(href=["']|"(?:url|tarball)"\s*:\s*")([^"'#]+)""")
_KEY = os.urandom(16)
"""Without it, a digest could confirm a guess at the address."""


def serve(network: Network, inside: socket.socket) -> None:
    first, _, rest = read_head(inside).partition(b"\r\n")
    method, target, _ = first.decode("latin-1").split(" ")
    headers = parse_headers(BytesIO(rest))
    parts, mirrors = _TARGET.fullmatch(target), network.policy.mirrors
    if method not in ("GET", "HEAD") or not parts or int(parts["number"]) >= len(mirrors):
        _reply(inside, 403)
        return
    mirror = mirrors[int(parts["number"])]
    if not (url := _outside(parts["path"], mirror, network.links)):
        _reply(inside, 403)
        return
    outgoing = request.Request(url, headers={"Accept": headers.get("accept", "*/*")}, method=method)
    _pass_on(network, mirror, outgoing, inside, f"http://{headers['host']}/{parts['number']}")


def _pass_on(
    network: Network, mirror: Mirror, outgoing: request.Request, inside: socket.socket, address: str
) -> None:
    """`address` is the mirror's, as the sandbox knows it."""
    host, port = urlsplit(outgoing.full_url).hostname or "", split_host(outgoing.full_url)[1] or 0
    reached = Contact(host, port, "reached", index=True)
    unreachable = Contact(host, port, "unreachable", index=True)
    try:
        response = _fetch(outgoing, mirror, network.policy.proxies)
    except (OSError, HTTPException) as error:
        status = error.code if isinstance(error, HTTPError) else 502
        # Refused credentials are the machine's trouble too; only "no such package" is an answer.
        network.record(reached if status in (404, 410) else unreachable)
        _reply(inside, _FAILURES.get(status, 502))
        return
    network.record(reached)
    with response:
        kind = response.headers.get("Content-Type", "application/octet-stream")
        try:
            if outgoing.method == "GET" and ("json" in kind or "html" in kind):
                page = response.read().decode(errors="replace")
                body = _relink(page, response.url, mirror, address, network.links).encode()
                _reply(inside, 200, kind, len(body))
                inside.sendall(body)
            else:
                _reply(inside, 200, kind, response.headers.get("Content-Length"))
                with inside.makefile("wb") as stream:
                    shutil.copyfileobj(response, stream)
        except (HTTPException, TimeoutError):
            network.record(unreachable)


def _fetch(outgoing: request.Request, mirror: Mirror, proxies: dict[str, str]) -> HTTPResponse:
    if mirror.authorization and split_host(outgoing.full_url) == split_host(mirror.url):
        outgoing.add_unredirected_header("Authorization", mirror.authorization)
    tls = ssl.create_default_context(cafile=mirror.ca_file) if outgoing.type == "https" else None
    proxy = request.ProxyHandler(
        {} if bypasses(urlsplit(outgoing.full_url).hostname or "", proxies) else proxies
    )
    opener = request.build_opener(proxy, request.HTTPSHandler(context=tls), _Redirects)
    response: HTTPResponse = opener.open(outgoing, timeout=60)
    return response


def _relink(page: str, page_url: str, mirror: Mirror, address: str, links: dict[str, str]) -> str:
    """Points the page's links at the mirror, adds them to those that may be fetched, and masks the rest."""
    # Whatever else repeats a part of the index's path does so between slashes.
    in_path = [f"/{part}/" for part in urlsplit(mirror.url).path.split("/") if len(part) >= 8]
    parts = _LINK.split(page)
    for at in range(2, len(parts), 3):
        link = urlsplit(urljoin(page_url, parts[at].replace("&amp;", "&").replace("\\/", "/")))
        if link.scheme not in ("http", "https"):
            continue
        url = link._replace(netloc=link.netloc.rpartition("@")[2]).geturl()
        if _belongs(url, mirror) and not link.query:
            parts[at] = f"{address}/index{url.removeprefix(mirror.url)}"
        else:
            digest = hashlib.blake2b(url.encode(), key=_KEY, digest_size=16).hexdigest()
            links[digest] = url
            name = link.path.rpartition("/")[2]
            parts[at] = f"{address}/link/{digest}/{name if '.' in name else ''}"
    for at in range(0, len(parts), 3):
        for part in in_path:
            parts[at] = parts[at].replace(part, f"/{MASK}/")
    return mask("".join(parts), mirror.authorization.split()[1:])


def _outside(path: str, mirror: Mirror, links: dict[str, str]) -> str | None:
    """The address that a path of the mirror stands for, if it may be fetched."""
    if path.startswith("/link/"):
        url = links.get(path.split("/")[2])
        if url and path.endswith(".metadata") and not urlsplit(url).path.endswith(".metadata"):
            return urlsplit(url)._replace(path=f"{urlsplit(url).path}.metadata").geturl()
        return url
    if path.startswith("/file/"):  # the index is one archive, which pip knows by its name
        return mirror.url
    url = mirror.url + path.removeprefix("/index")
    return url if path.startswith("/index") and _belongs(url, mirror) else None


class _Redirects(request.HTTPRedirectHandler):
    """Credentials follow a redirect only within the same host."""

    def redirect_request(self, req: request.Request, *rest: object) -> request.Request | None:
        new = super().redirect_request(req, *rest)  # type: ignore[arg-type]
        login = req.get_header("Authorization")
        if new and login and split_host(new.full_url) == split_host(req.full_url):
            new.add_unredirected_header("Authorization", login)
        return new


def _belongs(url: str, mirror: Mirror) -> bool:
    """A token for an index often opens much more of its host, such as all of GitLab's API."""
    climbs = any(part.startswith("..") for part in re.split(r"[/\\]", unquote(unquote(urlsplit(url).path))))
    return is_within(url, mirror.url.rstrip("/")) and not climbs


def _reply(inside: socket.socket, status: int, kind: str = "text/plain", size: int | str | None = 0) -> None:
    length = "" if size is None else f"Content-Length: {size}\r\n"
    inside.sendall(
        f"HTTP/1.1 {status} -\r\nContent-Type: {kind}\r\n{length}Connection: close\r\n\r\n".encode()
    )
