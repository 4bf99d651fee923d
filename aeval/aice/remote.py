"""Where the ledger branch and aeval's own commits are pushed, and with what credentials."""

import base64
import os
from pathlib import Path
from urllib.parse import urlsplit

from aeval.config.ci import read_variables
from aeval.git import Git, Remote


def origin_of(root: Path, token: str = "", server: str = "") -> Remote:
    """The checkout's `origin`. `token` replaces the job's, which can't push, and goes only to `server`."""
    url = Git(root)("remote", "get-url", "origin")
    parts = urlsplit(url)
    if not parts.scheme and (root / url).exists():
        return Remote(os.fspath((root / url).resolve()))
    if not token or parts.scheme not in ("http", "https"):
        return Remote(url)
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2])
    if bare[:2] == urlsplit(server)[:2]:
        return _with_token(bare.geturl(), token)
    if project := read_variables().project_path:  # A runner may clone from another address.
        return _with_token(f"{server}/{project}.git", token)
    return Remote(url)


def _with_token(url: str, token: str) -> Remote:
    variables = read_variables()
    credentials = base64.b64encode(f"{variables.git_user}:{token}".encode()).decode()
    settings = [
        (f"http.{url}.extraHeader", ""),  # Drops any header that the runner has set.
        (f"http.{url}.extraHeader", f"Authorization: Basic {credentials}"),
        ("credential.helper", ""),
    ]
    if variables.certificates:
        settings.append(("http.sslCAInfo", variables.certificates))
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    env = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (key, value) in enumerate(settings, first):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return Remote(url, env)
