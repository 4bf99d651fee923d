"""Puts a case's fakes in a trial's way: on its PATH, over the real programs, and among what it trusts."""

import os
import shutil
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from aeval.records.contract import Case, Contract
from aeval.records.fakes import ROOTS, Fake, McpServer
from aeval.records.layout import TRIAL
from aeval.records.settings import Grants
from aeval.records.skill import File, Tree
from aeval.sandbox import files
from aeval.sandbox.network import FAKES_PORT, fake_for, split_host
from aeval.sandbox.policy import Policy

FOLDER = "fakes"
MCP_COMMAND = "aeval-mcp"
_ADDRESS = {"AEVAL_FAKES": f"127.0.0.1:{FAKES_PORT}"}

# See `aeval/fakes/programs.py` for the other end. With -p, bash reads no BASH_ENV.
_FIND_US = f"address=${{AEVAL_FAKES:-127.0.0.1:{FAKES_PORT}}}\n"
# An agent CLI's own look at `git` or `gh` is no step. Its hooks inherit its mark, but get a project's folder.
_PROGRAM = r"""[ "$AEVAL_IN_CLI" != "in:$CLAUDE_PROJECT_DIR" ] || exit 127
exec 3<>"/dev/tcp/${address/://}" || exit 126
printf '%s\0' command "${0##*/}" $# "$@" >&3
while read -r size <&3 && LC_ALL=C IFS= read -r -N "$size" script <&3; do eval "$script"; done
exit 126
"""
_MCP = r"""exec 3<>"/dev/tcp/${address/://}" || exit 126
printf '%s\0' mcp "$1" >&3
while IFS= read -r line && printf '%s\n' "$line" >&3 && IFS= read -r line <&3; do
    [ -z "$line" ] || printf '%s\n' "$line"
done
"""
# A login shell's /etc/profile sets a PATH of its own.
_PROFILE = File(f'export PATH="${{HOME%/*}}/{FOLDER}/bin:$PATH"\n'.encode())
_TRUST = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"),
    *("PIP_CERT", "AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO", "DENO_CERT", "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE"),
    "HTTPLIB2_CA_CERTS",
)
_SYSTEM_ROOTS = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/cert.pem",
)


def still_needed(contract: Contract, case: Case, grants: Grants) -> Contract:
    """What the contract asks of the machine and the operator, less what the fakes stand in for."""
    if case.offline:
        contract = replace(
            contract, network=(), credentials=(), requires=replace(contract.requires, gpu=False, docker=False)
        )
    whole = tuple(fake for fake in case.fakes if not fake.tape)
    if not whole:
        return contract
    programs = {fake.name for fake in whole if fake.kind == "command"}
    network = tuple(host for host in contract.network if not fake_for(whole, *split_host(host)))
    offline = not network and whole == case.fakes
    return replace(
        contract,
        network=network,
        requires=replace(
            contract.requires,
            commands=tuple(name for name in contract.requires.commands if name not in programs),
        ),
        # Examine has put a made-up value for each in the case's `env`.
        credentials=tuple(
            name
            for name in contract.credentials
            if name in grants.variables or not offline or name not in case.env
        ),
    )


def mcp_servers(fakes: Iterable[Fake]) -> dict[str, McpServer]:
    command = f"{TRIAL}/{FOLDER}/bin/{MCP_COMMAND}"
    return {fake.name: McpServer(command, (fake.name,), _ADDRESS) for fake in fakes if fake.kind == "mcp"}


def _claim_tape(fakes: tuple[Fake, ...]) -> tuple[Fake, ...]:
    """Only a case's first trial is recorded."""
    try:
        for tape in {fake.tape for fake in fakes if fake.tape}:
            Path(tape).touch(0o600, exist_ok=False)
    except FileExistsError:
        return tuple(replace(fake, tape=fake.tape and os.devnull) for fake in fakes)
    return fakes


class Faker:
    """One for each run. What it keeps in `folder` is out of every trial's reach."""

    def __init__(self, folder: Path, bash: str, machine_env: dict[str, str]) -> None:
        self._folder = folder
        self._program, self._relay = (
            File(f"#!{bash} -p\n{_FIND_US}{script}".encode(), executable=True) for script in (_PROGRAM, _MCP)
        )
        # Never from a trial's own variables, in which a contract could name any file of the machine.
        self._trusted = [machine_env[name] for name in _TRUST if name in machine_env]
        self._certified: dict[tuple[str, ...], Path] = {}
        self._lock = threading.Lock()

    def files(self, fakes: tuple[Fake, ...]) -> Tree:
        """For the trial's folder."""
        tree = {f"{FOLDER}/bin/{fake.name}": self._program for fake in fakes if fake.kind == "command"}
        if mcp_servers(fakes):
            tree[f"{FOLDER}/bin/{MCP_COMMAND}"] = self._relay
        if tree:
            tree |= {"home/.profile": _PROFILE, "home/.zprofile": _PROFILE}
        if certificates := self._certificates(fakes):
            tree[f"{FOLDER}/{ROOTS}"] = File((certificates / ROOTS).read_bytes())
        return tree

    def put_in_force(self, fakes: tuple[Fake, ...], policy: Policy) -> None:
        policy.fakes = _claim_tape(fakes)
        if any(fake.kind != "http" for fake in fakes):
            for fake in fakes:
                if fake.kind == "command" and not fake.tape:
                    self._cover(fake.name, policy)
            policy.env |= _ADDRESS | {"PATH": f"{TRIAL}/{FOLDER}/bin:{policy.env['PATH']}"}
        if certificates := self._certificates(fakes):
            policy.certificate = str(certificates / "host.pem")
            policy.env |= dict.fromkeys(_TRUST, f"{TRIAL}/{FOLDER}/{ROOTS}")
            if policy.backend.namespaces:  # for clients that read none of those variables
                policy.covered = policy.covered | dict.fromkeys(_system_roots(), str(certificates / ROOTS))

    def _cover(self, name: str, policy: Policy) -> None:
        """So that a full path, or another PATH, doesn't reach the real program."""
        script = self._folder / "program"
        with self._lock:
            if not script.exists():
                self._folder.mkdir(exist_ok=True)
                files.write_tree(self._folder, {script.name: self._program})
        path = policy.env["PATH"].replace(TRIAL, str(policy.root))
        for real in {os.path.realpath(f"{folder}/{name}") for folder in path.split(":")}:
            other = os.path.basename(real)
            if other != name and shutil.which(other, path=path):
                continue  # `xzcat` is a link to `xz`, which is a program in its own right
            if not os.path.isfile(real) or not policy.can_read(real):
                continue
            if policy.backend.namespaces:
                policy.covered = policy.covered | {real: str(script)}
            else:
                policy.hidden += (real,)

    def _certificates(self, fakes: tuple[Fake, ...]) -> Path | None:
        """A folder with `host.pem` for the faked hosts, and `roots.pem`: its issuer, and the usual roots."""
        hosts = tuple(sorted({split_host(fake.name)[0] for fake in fakes if fake.kind == "http"}))
        with self._lock:
            if hosts and hosts not in self._certified:
                import trustme  # slow, and few runs need it

                folder = self._folder / str(len(self._certified))
                folder.mkdir(parents=True, exist_ok=True)
                authority = trustme.CA(organization_name="aeval")
                names = [host for host in hosts if _is_certifiable(host)]
                leaf = authority.issue_cert(*names, "127.0.0.1", "::1")
                leaf.private_key_and_cert_chain_pem.write_to_path(folder / "host.pem")
                roots = [authority.cert_pem.bytes()]
                for path in dict.fromkeys(_system_roots() + self._trusted):
                    with suppress(OSError):
                        roots.append(Path(path).read_bytes())
                (folder / ROOTS).write_bytes(b"\n".join(roots))
                self._certified[hosts] = folder
        return self._certified.get(hosts)


def _system_roots() -> list[str]:
    return [os.path.realpath(path) for path in _SYSTEM_ROOTS if os.path.isfile(path)][:1]


def _is_certifiable(host: str) -> bool:
    """A name that isn't, such as one with an underscore, has plain HTTP alone."""
    import idna

    with suppress(ValueError):
        return bool(":" in host or idna.encode(host))
    return False
