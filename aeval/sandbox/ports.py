"""What aeval itself offers on a sandbox's loopback."""

import socket
from functools import partial

from aeval.sandbox import proxy
from aeval.sandbox.network import FAKES_PORT, MIRROR_PORT, PROXY_PORT, STDIO_PORT, Handler, Network
from aeval.sandbox.relay import Relay


def handler_at(network: Network, port: int) -> Handler | None:
    if port == PROXY_PORT:
        return partial(proxy.serve, network)
    if port == STDIO_PORT:
        return lambda inside: network.streams.put(inside.dup())
    if port == MIRROR_PORT:
        from aeval.sandbox import mirror  # slow to import, and most trials download nothing

        return partial(mirror.serve, network)
    if port == FAKES_PORT and network.board:
        from aeval.fakes import programs

        return partial(programs.serve, network.board)
    path = network.policy.services.get(port)
    return partial(_serve_unix, path) if path else None


def accept(network: Network, door: socket.socket, port: int) -> None:
    """With no sandbox, a connection to `port` arrives at a real listening socket, the `door`."""
    if handler := handler_at(network, port):
        network.spawn(partial(network.serve, handler, door.accept()[0]))


def _serve_unix(path: str, inside: socket.socket) -> None:
    with socket.socket(socket.AF_UNIX) as outside:
        outside.connect(path)
        Relay(outside)(inside)
