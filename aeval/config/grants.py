"""What whoever runs aeval allows a skill to have, from `--allow` and AEVAL_ALLOW alone."""

import os
import re
import sys
from collections.abc import Iterable

from aeval.config.quoting import may_be_secret
from aeval.errors import UsageError
from aeval.records.settings import Grants

VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_HOST = re.compile(r"(?:[a-z0-9_][a-z0-9_.-]*|\[[0-9a-f:]+\])(?::(?P<port>[0-9]{1,5}))?")
_OURS = re.compile(
    r"(?:OPENAI|ANTHROPIC|CODEX)_(?:API_KEY|ADMIN_KEY|AUTH_TOKEN)|CLAUDE_CODE_OAUTH_TOKEN|GITLAB_TOKEN"
    r"|(?:PIP|UV)_(?:EXTRA_|DEFAULT_)?INDEX(?:_URL|_\w+_PASSWORD)?"
)


def parse_host(text: str) -> str | None:
    """`host` or `host:port`, from that or from a URL."""
    host = re.sub(r"(?s)^[a-z]+://|/.*", "", text.strip().lower())
    match = _HOST.fullmatch(host)
    return host if match and 0 < int(match["port"] or 1) < 65536 else None


def read_grants(flags: Iterable[str]) -> Grants:
    """A word may be a secret that was given in place of its name, so messages only say where it is."""
    places: dict[str, str] = {}
    for origin, text in (("AEVAL_ALLOW", os.environ.get("AEVAL_ALLOW", "")), ("--allow", " ".join(flags))):
        for number, word in enumerate(text.replace(",", " ").split(), 1):
            places.setdefault(word, f"word {number} of {origin}")
    variables, sources, hosts, devices = {}, [], [], set()
    for word, place in places.items():
        name, renamed, source = word.partition("=")
        if word in ("gpu", "docker"):
            devices.add(word)
        elif VARIABLE.fullmatch(name) and word != "localhost":
            if value := _secret(name, source if renamed else name, place):
                variables[name] = value
                sources.append(source or name)
        elif host := parse_host(word):
            hosts.append(host)
        else:
            raise _refusal(place)
    return Grants(variables, tuple(hosts), "gpu" in devices, "docker" in devices, tuple(sources))


def without_values(grants: str) -> str:
    """For showing what was typed. A word that names no variable or host may be a secret."""

    def shown(word: re.Match[str]) -> str:
        source = word[0].partition("=")[2] or word[0]
        is_known = source in os.environ or source in ("gpu", "docker", "localhost") or "." in source
        return word[0] if is_known or _looks_like_a_name(word[0]) else "NAME"

    return re.sub(r"[^\s,]+", shown, grants)


def _looks_like_a_name(word: str) -> bool:
    return word.isupper() and not may_be_secret(word)


def _refusal(place: str) -> UsageError:
    return UsageError(
        f"Can't grant {place}, which isn't shown since it may be a secret. Give NAME, NAME=OTHER_VARIABLE, "
        "HOST[:PORT], gpu or docker: a variable's name, with no `$`, and never its value."
    )


def _secret(name: str, source: str, place: str) -> str | None:
    if _OURS.fullmatch(source):
        raise UsageError(
            f"{source} is aeval's own and never enters the sandbox. Put a separate one for skills in "
            f"another variable, and grant that: --allow {name}=SKILL_{source}."
        )
    if not VARIABLE.fullmatch(source):
        raise _refusal(place)
    value = os.environ.get(source)
    if not value:
        # Not an error: a fork's pipeline has no secrets, and skills that don't need this one still run.
        is_a_name = source == name and _looks_like_a_name(name)
        which = name if is_a_name else f"The variable named by {place}"
        print(
            f"aeval: {which} is allowed but isn't set. Set it to test skills that need it.", file=sys.stderr
        )
    return value
