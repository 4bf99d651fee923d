"""What a sandbox is allowed, and what a command in it came to."""

import os
from pathlib import Path
from typing import Literal

from msgspec import Struct

from aeval.paths import is_within
from aeval.records.fakes import Fake
from aeval.records.layout import TRIAL
from aeval.records.transcript import Contact, Process
from aeval.sandbox.visibility import Boundaries, find_boundaries, is_shown

GB = 1 << 30

Native = Literal["bubblewrap", "landlock", "namespaces"]


class Backend(Struct, frozen=True):
    name: Native | Literal["none", "absent"]
    """`none` runs commands unconfined, and `absent` refuses to run any."""
    namespaces: bool = False
    """A trial has its own mounts, network and processes, so it really is at `TRIAL` and has its own /tmp."""
    bash: str = "/bin/bash"
    bwrap: str = ""
    seccomp: bytes = b""
    """The compiled filter."""
    watched: dict[int, str] = {}
    """The system calls that the filter hands to us, by number."""
    hidden: tuple[str, ...] = ()
    """The system's own secrets."""


class Limits(Struct, frozen=True):
    """For one trial. Memory and disk are also held to half of what the machine has."""

    processes: int = 1024
    memory: int = 64 * GB
    disk: int = 32 * GB
    output: int = GB // 4
    """For one command."""


class Mirror(Struct, frozen=True):
    """A package index that aeval fetches from on the sandbox's behalf."""

    url: str
    authorization: str = ""
    ca_file: str | None = None


class Policy(Struct, kw_only=True):
    root: Path
    """The trial's folder, which holds `workspace`, `home`, `tmp` and `venv`. Nothing else is writable."""
    backend: Backend
    readable: tuple[str, ...] = ()
    """Real paths that can be read besides the system's folders, even inside hidden ones."""
    listable: tuple[str, ...] = ()
    """Folders that programs must be able to list in order to find something readable."""
    hidden: tuple[str, ...] = ()
    """Real paths that can't be read even inside the system's folders."""
    env: dict[str, str] = {}
    secrets: tuple[str, ...] = ()
    """Values to mask."""
    hosts: tuple[str, ...] = ()
    """Asked for and granted: `host` or `host:port`."""
    index_hosts: tuple[str, ...] = ()
    mirrors: tuple[Mirror, ...] = ()
    proxies: dict[str, str] = {}
    """The machine's own `http`, `https` and `no` proxy settings, which connections follow once outside."""
    services: dict[int, str] = {}
    """Loopback ports inside, and the Unix sockets outside that they lead to. These are not contacts."""
    fakes: tuple[Fake, ...] = ()
    """We answer for these ourselves. Their hosts need no grant, and are not contacts either."""
    certificate: str = ""
    """A file with the key and certificate for the faked hosts."""
    covered: dict[str, str] = {}
    """With namespaces: real paths of files, and the file outside `root` that is seen in place of each."""
    gpu: bool = False
    docker: bool = False
    limits: Limits = Limits()

    @property
    def boundaries(self) -> Boundaries:
        readable = self.readable + (("/sys",) if self.gpu else ())
        return find_boundaries(readable, self.hidden + self.backend.hidden)

    def can_read(self, real_path: str) -> bool:
        return self.backend.name == "none" or is_shown(self.boundaries, real_path)

    def denies(self, path: str, *, writing: bool = True) -> bool:
        """Whether the sandbox, rather than the machine, keeps a command from using this absolute path.

        With `writing=False`, only a path that exists on the machine and is hidden counts.
        """
        path = os.path.normpath(path)
        if self.backend.name == "none" or not os.path.isabs(path):
            return False
        if is_within(path, TRIAL, str(self.root), os.devnull):
            return False
        withheld = {*self.hidden, *self.readable, str(self.root.parent)} - {"/tmp"}
        if self.backend.namespaces and is_within(path, "/tmp", "/dev/shm") and not is_within(path, *withheld):
            return False  # the trial has its own
        if writing:
            return os.path.exists(path) or os.path.isdir(os.path.dirname(path))
        return os.path.exists(path) and not self.can_read(os.path.realpath(path))


class Completed(Struct):
    exit_code: int
    output: str
    timed_out: bool = False
    contacts: list[Contact] = []
    limit: str = ""
    """If the command was ended for passing one of the `Limits`: which. The output says so too."""
    processes: list[Process] = []
    """What it started, in order. Its own shell isn't among them."""
    observed: bool = False
    """False with no sandbox, where nothing can see processes."""
    denied: list[str] = []
    """As `Step.denied`."""
