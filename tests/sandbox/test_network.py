import shutil
import socket
import sys
import threading

import pytest

from aeval.records.transcript import Contact
from aeval.sandbox import linux
from aeval.sandbox.notifications import tcp_pair
from tests.support.trials import CONFINED, EVERY, PRIVATE, on, unavailable

# Each fetches $URL. Only `urllib` and `curl` heed the proxy variables.
CLIENTS = {
    "bash": "IFS=/: read _ _ _ h p _ <<<$URL; exec 3<>/dev/tcp/$h/$p && "
    'printf "GET / HTTP/1.0\\r\\n\\r\\n" >&3 && cat <&3',
    "curl": "curl -sSf $URL",
    "python": "python -Sc 'import os, urllib.request as r; print(r.urlopen(os.environ[\"URL\"]).read())'",
    "node": "node -e 'fetch(process.env.URL).then(r => r.text()).then(console.log)'",
}
clients = pytest.mark.parametrize(
    "client", ["bash", "curl", *(pytest.param(name, marks=pytest.mark.slow) for name in ("python", "node"))]
)


def fetch(sandbox, client, address):
    if client != "python" and not shutil.which(client):
        unavailable(f"no {client}")
    return sandbox.sh(CLIENTS[client], env={"URL": f"http://{address}/"})


def hello(_):
    return 200, "text/plain", b"hello"


@on(CONFINED)
@clients
def test_a_loopback_server_is_reached_only_if_granted_and_up(trials, mode, client):
    seen = []
    granted, down, broken = (
        trials.serve(hello),
        trials.dead_port(),
        trials.serve(lambda _: (503, "text/plain", b"")),
    )
    ungranted = trials.serve(seen.append)
    sandbox = trials.open(mode, hosts=tuple(f"localhost:{port}" for port in (granted, down, broken)))
    done = fetch(sandbox, client, f"127.0.0.1:{granted}")
    assert "hello" in done.output
    assert done.contacts == [Contact("127.0.0.1", granted, "reached")]
    for port, outcome in ((ungranted, "denied"), (down, "unreachable")):
        done = fetch(sandbox, client, f"127.0.0.1:{port}")
        assert (done.exit_code != 0, done.contacts) == (True, [Contact("127.0.0.1", port, outcome)])
    assert fetch(sandbox, client, f"127.0.0.1:{broken}").contacts[-1] == Contact(
        "127.0.0.1", broken, "unreachable"
    )
    assert seen == []


@on(CONFINED)
@clients
def test_a_named_host_is_reached_through_the_machines_proxy_only_if_granted(trials, mode, client):
    proxy = trials.enter_context(socket.create_server(("127.0.0.1", 0)))
    requests = []

    def tunnel():
        with proxy.accept()[0] as peer:
            requests.append(peer.recv(4096))
            peer.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            peer.recv(4096)
            peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\nConnection: close\r\n\r\nhello")

    threading.Thread(target=tunnel, daemon=True).start()
    proxies = {"https": f"http://user:password@127.0.0.1:{proxy.getsockname()[1]}"}
    sandbox = trials.open(mode, hosts=("service.invalid",), policy={"proxies": proxies})
    done = fetch(sandbox, client, "service.invalid:8443")
    assert "hello" in done.output
    assert done.contacts == [Contact("service.invalid", 8443, "reached")]
    assert requests[0].startswith(b"CONNECT service.invalid:8443 ")
    assert b"Proxy-Authorization: Basic" in requests[0]
    assert "password" not in sandbox.sh("env").output
    done = fetch(sandbox, client, "other.invalid:8443")
    assert done.exit_code != 0
    assert [(contact.host, contact.outcome) for contact in done.contacts] == [("other.invalid", "denied")]


def test_with_no_sandbox_clients_that_heed_the_proxy_are_still_seen(trials):
    granted, down = trials.serve(hello), trials.dead_port()
    sandbox = trials.open("none", hosts=(f"127.0.0.1:{granted}", f"127.0.0.1:{down}"))
    assert fetch(sandbox, "python", f"127.0.0.1:{granted}").contacts == [
        Contact("127.0.0.1", granted, "reached")
    ]
    assert fetch(sandbox, "python", f"127.0.0.1:{down}").contacts == [
        Contact("127.0.0.1", down, "unreachable")
    ]


@on(CONFINED)
def test_a_program_that_guards_its_memory_can_still_connect(trials, mode):
    port = trials.serve(hello)
    program = "import ctypes, socket; ctypes.CDLL(None).prctl(4, 0); "
    program += f"socket.socket().connect(('127.0.0.1', {port}))"
    done = trials.open(mode, hosts=(f"localhost:{port}",)).sh(f'python -Sc "{program}"')
    assert done.contacts == [Contact("127.0.0.1", port, "reached")]


def test_a_server_that_never_answers_is_unreachable(trials):
    server = trials.enter_context(socket.create_server(("127.0.0.1", 0)))
    port = server.getsockname()[1]
    sandbox = trials.open(hosts=(f"127.0.0.1:{port}",))
    asked = sandbox.sh(f"exec 3<>/dev/tcp/127.0.0.1/{port}; echo 'GET / HTTP/1.0' >&3; cat <&3 &")
    assert trials.enter_context(server.accept()[0]).recv(3) == b"GET"
    contacts = asked.contacts + sandbox.sh("sleep 0.3").contacts
    assert contacts == [Contact("127.0.0.1", port, outcome) for outcome in ("reached", "unreachable")]


def test_a_server_that_hangs_up_before_it_is_asked_is_unreachable(trials):
    server = trials.enter_context(socket.create_server(("127.0.0.1", 0)))
    port = server.getsockname()[1]
    threading.Thread(target=lambda: server.accept()[0].close(), daemon=True).start()
    done = trials.open(hosts=(f"127.0.0.1:{port}",)).sh(f"cat </dev/tcp/127.0.0.1/{port}")
    assert done.contacts[-1] == Contact("127.0.0.1", port, "unreachable")


@on(CONFINED)
def test_a_skills_own_server_works_and_is_no_contact(trials, mode):
    reserved = trials.enter_context(socket.socket())  # or another test might be handed the same port
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reserved.bind(("127.0.0.1", 0))
    port = reserved.getsockname()[1]
    sandbox = trials.open(mode)
    wait = f"until (: <>/dev/tcp/localhost/{port}) 2>/dev/null; do sleep 0.02; done"
    assert sandbox.sh(f"python -Sm http.server -b 127.0.0.1 {port} & {wait}").contacts == []
    done = fetch(sandbox, "bash", f"localhost:{port}")
    assert ("artifacts/" in done.output, done.contacts) == (True, [])
    assert fetch(trials.open(mode), "bash", f"127.0.0.1:{port}").contacts == [
        Contact("127.0.0.1", port, "denied")
    ]


@on(CONFINED)
def test_a_port_in_use_on_the_machine_is_free_inside_or_else_a_denial(trials, mode):
    port = trials.serve(hello)
    done = trials.open(mode).sh(f"python -Sc 'import socket; socket.create_server((\"127.0.0.1\", {port}))'")
    expected = (0, []) if mode in PRIVATE else (1, [Contact("127.0.0.1", port, "denied")])
    assert (done.exit_code, done.contacts) == expected


@on(EVERY)
def test_a_service_leads_to_its_unix_socket_and_is_no_contact(trials, mode, tmp_path_factory):
    path = f"{tmp_path_factory.mktemp('s')}/service"
    server = trials.enter_context(socket.create_server(path, family=socket.AF_UNIX))

    def answer():
        with server.accept()[0] as peer:
            peer.sendall(peer.recv(100).split()[0])

    threading.Thread(target=answer, daemon=True).start()
    done = fetch(trials.open(mode, policy={"services": {4000: path}}), "bash", "127.0.0.1:4000")
    assert (done.output, done.contacts) == ("GET", [])


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_the_socket_handed_to_a_sandbox_is_of_no_use_for_another_server(trials):
    theirs, ours = map(trials.enter_context, tcp_pair())
    ours.sendall(b"works")
    assert theirs.recv(5) == b"works"
    assert linux.libc.connect(theirs.fileno(), bytes(16), 16) == 0  # AF_UNSPEC disconnects it
    theirs.settimeout(0.2)
    with pytest.raises(TimeoutError):
        theirs.connect(("127.0.0.1", trials.serve(hello)))
