"""The outside services that a skill seems to use, for a draft's `fakes`. Its author has the last word."""

import re
from collections.abc import Iterator
from typing import Any

from aeval.documented.calls import is_script_file
from aeval.documented.manual import Documented, Manual, without_comment_lines
from aeval.sandbox.network import is_loopback

# Programs that are of no use without an account or a cluster.
_CLIENTS = (
    "gh|glab|jira|linear|aws|az|azd|gcloud|gsutil|bq|doctl|kubectl|helm|terraform|pulumi|docker|ssh|scp|vercel"
    "|netlify|wrangler|flyctl|heroku|firebase|supabase|stripe|twilio|sentry-cli|op|vault|psql|mysql|claude|codex|gemini"
)
_CLIENT_IN_CODE = re.compile(
    rf"""(?m)(?:\[ ?["']({_CLIENTS})["'],|(?:^[ \t]{{0,40}}|\$\(|\| )({_CLIENTS}) [a-z-])"""
)
_CONNECTS = re.compile(r"\b(requests|urllib|httpx|aiohttp|axios|curl|wget)\b|\bfetch\(")
_URL = r"https?://((?:[a-z0-9-]{1,63}\.){1,8}[a-z]{2,20})(?![\w.{$-])"
_URL_IN_CODE = re.compile(rf"""(?:["'`=]|:-){_URL}""")
_NO_SERVICE = re.compile(
    r"(^|\.)(example\.\w+|w3\.org|purl\.org|pypi\.org|npmjs\.org)$|^schemas?\.|schema\.org$"
)
_MCP_TOOL = re.compile(r"\bmcp__([A-Za-z0-9][\w-]{0,80}?)__(\w[\w-]{0,80})")
_CREDENTIAL = re.compile(r"\b(?!YOUR_|MY_)[A-Z][A-Z0-9_]{0,60}_(?:KEY|TOKEN|SECRET|PASSWORD)\b")
_TEST = re.compile(r"(^|/)tests?[/_]|[._]test\.")


def needs_of(manual: Manual) -> dict[str, Any]:
    """A draft's `credentials`, `network` and `fakes`. The fakes' entries are left to the author."""
    shown = [entry for entry in manual.commands if not entry.discouraged and not entry.block.inline]
    shown = [entry for entry in shown if entry.file == manual.package.skill.manifest or entry.place]
    scripts = list(_scripts(manual))
    called = [name for entry in shown if (name := service_of(entry))]
    programs = [name for name in called if "." not in name]
    programs += ["".join(found) for code in scripts for found in _CLIENT_IN_CODE.findall(code)]
    hosts = [name for name in called if "." in name]
    hosts += [host for code in scripts if _CONNECTS.search(code) for host in _URL_IN_CODE.findall(code)]
    hosts = [host for host in dict.fromkeys(hosts) if _is_service(host)]
    servers: dict[str, dict[str, None]] = {}
    for server, tool in _MCP_TOOL.findall(manual.text):
        servers.setdefault(server, {})[tool] = None
    kinds = {"commands": dict.fromkeys(programs), "http": dict.fromkeys(hosts), "mcp": servers}
    if not (fakes := {kind: named for kind, named in kinds.items() if named}):
        return {}
    used = "\n".join([*scripts, *(entry.text for entry in shown)])
    credentials = [name for name in dict.fromkeys(_CREDENTIAL.findall(used)) if manual.mentions(name)]
    return {
        key: value
        for key, value in (("credentials", credentials), ("network", hosts), ("fakes", fakes))
        if value
    }


def service_of(entry: Documented) -> str | None:
    """The program or host that a fake would stand in for."""
    if entry.place:
        return None
    if entry.tool in ("curl", "wget"):
        return next(filter(_is_service, re.findall(_URL, entry.text)), None)
    return entry.tool if re.fullmatch(_CLIENTS, entry.tool) and entry.call.arguments else None


def _scripts(manual: Manual) -> Iterator[str]:
    for name, file in manual.package.files.items():
        if is_script_file(name, file) and not _TEST.search(name):
            yield without_comment_lines(file.text)


def _is_service(host: str) -> bool:
    return not (is_loopback(host) or _NO_SERVICE.search(host))
