"""Tells whose fault it is when dependencies can't be installed."""

import re

from aeval.errors import AevalError, Unavailable
from aeval.install.declarations import Declaration, DependencyError
from aeval.sandbox.policy import Completed
from aeval.text import one_line

# Behind TLS we see no status, so a public index's outage is known only from the installer's account.
_OUTAGE = re.compile(
    r"HTTP status server error|429 Too Many|\bE(5\d\d|429)\b|error sending request|certificate"
)
# A package that exists but doesn't build usually wants a compiler or a library, or another platform
# or interpreter.
_MACHINE = re.compile(
    r"No space left|ENOSPC|Failed to build|gyp ERR|EBADPLATFORM|network was disabled"
    r"|matching (platform|Python \w+) tag|current Python version|requires Python|EBADENGINE"
)


def explain(done: Completed) -> AevalError:
    """A DependencyError, not yet placed in a file, only if nothing points to the environment."""
    output = one_line(re.sub(r"npm error A complete log.*", "", done.output)[-1500:], 1500)
    for contact in done.contacts:
        place = f"{contact.host}:{contact.port}" if contact.port else contact.host
        if contact.outcome == "unreachable":
            return Unavailable(f"The package index at {place} is down or refuses us. Check it, or try later.")
        if contact.outcome == "denied":
            return Unavailable(
                f"Installing dependencies needs {place}, which isn't one of this machine's package indexes. "
                f"List it under `network` in the contract and pass --allow {place}."
            )
    if _OUTAGE.search(done.output):
        return Unavailable(f"The package index is down or refuses us: {output}")
    if done.timed_out or done.exit_code >= 126 or _MACHINE.search(" ".join(done.output.split())):
        return Unavailable(f"Dependencies couldn't be installed on this machine: {output or 'time ran out'}")
    return DependencyError("", 1, output)


def place(declaration: Declaration, complaint: str) -> DependencyError:
    """At the first line that declares a package which the installer's complaint names."""
    named = set(_names(complaint)) & set(_names(declaration.files[declaration.entry].text)) - {"dependencies"}
    lines = enumerate(declaration.text.splitlines(), 1)
    starts = ((number, re.findall(r"""(?:^|["'])\s*([@\w./-]+)""", line)) for number, line in lines)
    line = next((number for number, words in starts if named.intersection(_names(" ".join(words)))), 1)
    return DependencyError(declaration.source, line, f"Its dependencies can't be installed: {complaint}")


def _names(text: str) -> list[str]:
    """Spelt as indexes compare them."""
    return re.findall(r"[a-z][a-z0-9]*(?:[/-][a-z0-9]+)*", re.sub(r"[_.]", "-", text.lower()))
