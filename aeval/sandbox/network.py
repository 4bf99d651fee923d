"""A trial's only way out: decides each connection, makes it, and records what came of it."""

import ipaddress
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import TYPE_CHECKING, Literal
from urllib.parse import urlsplit
from weakref import WeakSet

from aeval.records.fakes import Fake
from aeval.records.transcript import Contact
from aeval.sandbox import outbound
from aeval.sandbox.masking import mask
from aeval.sandbox.policy import Policy
from aeval.sandbox.relay import Relay

if TYPE_CHECKING:
    from ssl import SSLContext

    from aeval.fakes.hosts import Host

# On the sandbox's loopback, above the range that the kernel hands out.
PROXY_PORT, MIRROR_PORT = 61080, 61081
FAKES_PORT, STDIO_PORT = 61084, 61085
OUR_PORTS = (PROXY_PORT, MIRROR_PORT, FAKES_PORT, STDIO_PORT)
_MOST_CONTACTS = 100
_MOST_CONNECTIONS = 256

Handler = Callable[[socket.socket], None]
"""Serves our end of a connection that a command made."""


def split_host(text: str) -> tuple[str, int | None]:
    """Reads `host`, `host:port` or a URL. ValueError if it is none of them."""
    with suppress(ValueError):
        return canonical(str(ipaddress.ip_address(text))), None
    url = urlsplit(text if "//" in text else f"//{text}")
    return canonical(url.hostname or ""), url.port or {"http": 80, "https": 443}.get(url.scheme)


def canonical(host: str) -> str:
    host = host.lower().rstrip(".")
    return "localhost" if host in ("127.0.0.1", "::1", "0.0.0.0", "::") else host


def is_loopback(host: str) -> bool:
    return canonical(host) == "localhost" or (host.startswith("127.") and host.replace(".", "").isdecimal())


def _lists(hosts: tuple[str, ...], host: str, port: int | None) -> bool:
    ports = [allowed for name, allowed in map(split_host, hosts) if name == canonical(host)]
    return any(None in (port, allowed) or port == allowed for allowed in ports)


def fake_for(fakes: tuple[Fake, ...], host: str, port: int | None) -> Fake | None:
    """One that names the port comes before one for the whole host."""
    found = [fake for fake in fakes if fake.kind == "http" and _lists((fake.name,), host, port)]
    return max(found, key=lambda fake: len(fake.name), default=None)


class Network:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.names: dict[str, str] = {}
        """The made-up addresses that name lookups were answered with, and their names."""
        self.links: dict[str, str] = {}
        """The downloads that mirrored indexes have pointed to, by their digests."""
        self.listening: Callable[[], set[int]] = set
        """The ports on which the trial itself is listening."""
        self.streams: SimpleQueue[socket.socket] = SimpleQueue()
        """The standard input and output of programs that `Sandbox.attach` has started."""
        self.board = None
        if policy.fakes:
            from aeval.fakes.switchboard import Switchboard

            self.board = Switchboard(policy.fakes)
        self._own_ports: set[int] = set()
        self._contacts: dict[Contact, None] = {}
        self._sockets: set[socket.socket] = set()
        self._relays: WeakSet[Relay] = WeakSet()
        self._lock = threading.RLock()

    def environment(self) -> dict[str, str]:
        proxy = f"http://127.0.0.1:{PROXY_PORT}"
        if self.policy.backend.name == "none":  # the proxy is all that we see, so even loopback uses it
            env = {"NODE_USE_ENV_PROXY": "1"}
            direct = ",".join(f"127.0.0.1:{port}" for port in (MIRROR_PORT, *self.policy.services))
        else:  # glibc then looks names up over TCP, which we can answer, and adds no search domain
            env = {"RES_OPTIONS": "use-vc attempts:1", "LOCALDOMAIN": "."}
            direct = "localhost,127.0.0.1,::1,0.0.0.0"
        proxies = {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": direct}
        return env | proxies | {name.upper(): value for name, value in proxies.items()}

    def permit(self, host: str, port: int | None) -> Literal["faked", "granted", "index"] | None:
        """With no port: whether any port of the host is allowed."""
        if fake_for(self.policy.fakes, host, port):
            return "faked"
        if _lists(self.policy.hosts, host, port):
            return "granted"
        return "index" if _lists(self.policy.index_hosts, host, port) else None

    def dial(self, host: str, port: int) -> "Relay | Host":
        """Connects outside and returns what will carry the traffic. OSError if denied or unreachable."""
        if self.board and (fake := fake_for(self.policy.fakes, host, port)):
            from aeval.fakes.hosts import Host

            recording = fake.tape and _lists(self.policy.hosts, host, port)
            dial = partial(self._dial_to_record, split_host(fake.name)[0], port) if recording else None
            outage = partial(self.record, Contact(split_host(fake.name)[0], port, "unreachable"))
            return Host(self.board, fake, self.policy.certificate, dial, outage)
        permit = self.permit(host, port)
        # With no sandbox we can't tell a skill's own server from another, and nothing keeps it from either.
        maybe_own = not permit and self.policy.backend.name == "none" and is_loopback(host)
        if not permit and not maybe_own:
            self.record(Contact(host, port, "denied"))
            raise ConnectionRefusedError
        down = Contact(host, port, "denied" if maybe_own else "unreachable", permit == "index")
        try:
            outside = self._connect(host, port)
        except (OSError, UnicodeError):
            self.record(down)
            raise ConnectionRefusedError from None
        if maybe_own:
            self.own(port)
            return Relay(outside)
        self.record(Contact(host, port, "reached", permit == "index"))
        relay = Relay(outside, partial(self.record, down))
        with self._lock:
            self._relays.add(relay)
        return relay

    def _dial_to_record(self, host: str, port: int, tls: "SSLContext | None") -> socket.socket:
        try:
            outside = self._connect(host, port)
            outside = tls.wrap_socket(outside, server_hostname=host) if tls else outside
        except OSError:
            self.record(Contact(host, port, "unreachable"))
            raise
        self.record(Contact(host, port, "reached"))
        return outside

    def _connect(self, host: str, port: int) -> socket.socket:
        if is_loopback(host):  # no proxy could reach this machine's own
            return outbound.connect(canonical(host), port, {})
        return outbound.connect(host, port, self.policy.proxies)

    def spawn(self, work: Callable[[], None]) -> None:
        threading.Thread(target=work, daemon=True).start()

    def serve(self, handler: Handler, inside: socket.socket) -> None:
        self._sockets.add(inside)
        try:
            with inside, suppress(OSError, ValueError):
                if len(self._sockets) <= _MOST_CONNECTIONS:
                    handler(inside)
        finally:
            self._sockets.discard(inside)

    def own(self, port: int) -> None:
        self._own_ports.add(port)

    def record(self, contact: Contact) -> None:
        host = mask(contact.host, self.policy.secrets + tuple(map(str.lower, self.policy.secrets)))
        with self._lock:
            if len(self._contacts) < _MOST_CONTACTS or contact.outcome != "denied":
                self._contacts[Contact(host, contact.port, contact.outcome, contact.index)] = None

    def drain(self) -> list[Contact]:
        """Leaves out knocks at a port that turned out to be the trial's own, as when it awaits its server."""
        with self._lock:
            for relay in self._relays:
                relay.report_silence()
            contacts, self._contacts = list(self._contacts), {}
        knocks = [each for each in contacts if each.outcome == "denied" and is_loopback(each.host)]
        if knocks:
            self._own_ports |= self.listening()
        return [each for each in contacts if not (each in knocks and each.port in self._own_ports)]

    def close(self) -> None:
        for inside in list(self._sockets):
            with suppress(OSError):
                inside.shutdown(socket.SHUT_RDWR)
