"""Real trials in real sandboxes, and the loopback servers that they talk to."""

import functools
import http.server
import io
import os
import socket
import subprocess
import textwrap
import threading
import time
import zipfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

import pytest
from msgspec.structs import replace

from aeval.install import installer
from aeval.records.contract import Case, Contract
from aeval.records.settings import Grants, Settings
from aeval.records.skill import Bundle, File, Package, Skill
from aeval.sandbox import choose_backend, open_sandbox
from aeval.sandbox.backends import try_backend

PRIVATE = ["bubblewrap", "landlock", "namespaces"]
CONFINED = [*PRIVATE, "landlock-alone"]
"""`landlock-alone` is Landlock with no namespaces, as on an unprivileged container runner."""
EVERY = [*CONFINED, "none"]


def on(modes):
    return pytest.mark.parametrize("mode", modes)


def unavailable(reason):
    """In CI, what should have been tested and can't be is a failure."""
    (pytest.fail if os.environ.get("CI", "").lower() in ("true", "1") else pytest.skip)(reason)


@functools.cache
def backend(mode):
    if mode in ("none", "auto"):
        return choose_backend(mode)
    try:
        return try_backend(mode.removesuffix("-alone"), mode != "landlock-alone")
    except OSError as error:
        unavailable(f"{mode}: {error}")


def tree(files):
    return {
        path: content if isinstance(content, File) else File(textwrap.dedent(content).lstrip("\n").encode())
        for path, content in files.items()
    }


def package(files=None, path="skills/tool"):
    folder = path.rpartition("/")[2]
    return Package(Skill(path, folder, folder, "A tool."), tree({"SKILL.md": "# Tool\n"} | (files or {})))


class Trials(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def installer(self, mode="auto", **settings):
        settings = Settings(out=self.folder / "out", cache=self.folder / "cache", **settings)
        with mock.patch.object(installer, "choose_backend", return_value=backend(mode)):
            return self.enter_context(installer.Installer(settings))

    def install(self, mode="auto", files=None, *, bundle=None, contract=None, case=None, **settings):
        bundle = bundle or Bundle(package(files))
        made = self.installer(mode, **settings).install(bundle, contract or Contract(), case or Case("c", ""))
        return self.enter_context(made)

    def open(self, mode="auto", files=None, *, policy=None, hosts=(), **options):
        """`sandbox.sh(command)` is `run` with a timeout."""
        if hosts:
            options |= {"contract": Contract(network=hosts), "grants": Grants(hosts=hosts)}
        installation = self.install(mode, files, **options)
        sandbox = self.enter_context(open_sandbox(replace(installation.policy, **(policy or {}))))
        sandbox.sh = functools.partial(sandbox.run, timeout=90)
        return sandbox

    def serve(self, respond):
        """`respond(request)` gives a status, a content type and a body. Returns the port."""
        return self.enter_context(_serving(respond))

    def dead_port(self):
        holder = self.enter_context(socket.socket())
        holder.bind(("127.0.0.1", 0))
        return holder.getsockname()[1]


@contextmanager
def _serving(respond):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status, kind, body = respond(self)
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body if self.command != "HEAD" else b"")

        do_HEAD = do_POST = do_GET

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def trials_fixture(tmp_path, monkeypatch):
    """In a home and a folder of the test's own, with none of the machine's indexes or proxies."""
    for name in list(os.environ):
        if name.upper().startswith(("PIP_", "UV_", "NPM_CONFIG_", "XDG_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for folder in ("home", "checkout/.git"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.chdir(tmp_path / "checkout")
    with Trials(tmp_path) as trials:
        yield trials


def wheel(name, version="1.0", code="", script=False):
    """The file name and content of a wheel that holds one module."""
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": f"VERSION = {version!r}\ndef main(): print({name!r}, VERSION)\n{code}",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n" if script else "",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return f"{name}-{version}-py3-none-any.whl", data.getvalue()


def running(marker):
    """The processes whose command line holds the marker."""
    if not Path("/proc").is_dir():
        table = subprocess.run(["ps", "-Ao", "command="], capture_output=True, text=True).stdout
        return [line for line in table.splitlines() if marker in line]
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [path.parent.name] * (marker.encode() in path.read_bytes())
        except OSError:
            continue
    return found


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return bool(condition())
