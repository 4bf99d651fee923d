"""`aeval.yaml`, the repository's own configuration. It can ask for things, but never grants any."""

import re
from typing import Any, get_args

from msgspec import Struct

from aeval.config.autonomy import AutonomyConfig, read_autonomy
from aeval.config.documents import load_document
from aeval.config.models import check_option, read_prices
from aeval.config.nodes import Node, nearest, plain_key, unknown_key
from aeval.config.options import OPTIONS, read_option
from aeval.errors import UsageError
from aeval.hosts import Host, Platform

CONFIG_FILES = ("aeval.yaml", "aeval.yml")
CONTRACT_KEYS = (
    "credentials", "network", "requires", "skills_dir", "include", "env", "environment",
    "setup", "teardown", "tags", "fakes",
)  # fmt: skip
SECTIONS = ("prices", "autonomy", "exclude", "suppress", "hosts", "platforms")


class Config(Struct, frozen=True):
    options: dict[str, str | int] = {}
    """What flags and variables can override."""
    defaults: dict[str, Node] = {}
    """Top-level contract keys, for every skill."""
    exclude: tuple[str, ...] = ()
    """Patterns for folders whose skills are never selected unless named."""
    suppress: dict[str, str] = {}
    """Why each of these findings of `check` is set aside, by fingerprint."""
    hosts: tuple[Host, ...] = ()
    """Those that every skill must work on. Empty where the file doesn't say."""
    platforms: tuple[Platform, ...] = ()
    """Besides Linux."""
    prices: dict[str, Any] = {}
    autonomy: AutonomyConfig | None = None


def parse_config(data: bytes, file: str = CONFIG_FILES[0]) -> Config:
    """Checks every value, even one that this command doesn't use, so that no mistake is merged unseen."""
    given = {plain_key(key): node for key, node in load_document(data, file).mapping().items()}
    for key, node in given.items():
        if key == "allow":
            raise node.error("no file can grant access. Use --allow or AEVAL_ALLOW.")
        if key not in (valid := OPTIONS + CONTRACT_KEYS + SECTIONS):
            raise unknown_key(node, valid)

    def section(name: str) -> dict[str, Any]:
        return {key: node.data() for key, node in given[name].mapping().items()} if name in given else {}

    read_prices(prices := section("prices"))
    options = {key: node for key, node in given.items() if key in OPTIONS and not node.null}
    return Config(
        options={key: _option(key, node) for key, node in options.items() if node.text().strip()},
        defaults={key: node for key, node in given.items() if key in CONTRACT_KEYS and not node.null},
        exclude=given["exclude"].texts() if "exclude" in given else (),
        suppress=_reasons(given["suppress"]) if "suppress" in given else {},
        hosts=_listed(given.get("hosts"), get_args(Host)),
        platforms=_listed(given.get("platforms"), (*get_args(Platform), "linux")),
        prices=prices,
        autonomy=read_autonomy(autonomy) if (autonomy := section("autonomy")) else None,
    )


def _option(key: str, node: Node) -> str | int:
    text, where = node.text().strip(), f"{node.file}:{node.key_line}: `{key}`"
    if (key, text.lower()) == ("sandbox", "none"):
        raise UsageError(f"{where} can't turn the sandbox off. Use --sandbox none or AEVAL_SANDBOX.")
    try:
        check_option(key, text)
    except UsageError as error:
        raise node.error(str(error)) from None
    return read_option(key, text, where)


def _listed(section: Node | None, choices: tuple[str, ...]) -> tuple[Any, ...]:
    names = []
    for node in section.items() if section else ():
        names.append(node.text().strip().lower().replace(" ", "-").replace("_", "-"))
        if section and names[-1] not in choices:
            raise section.error(f"`{section.key}` can't have {node.text()!r}. {nearest(names[-1], choices)}")
    return tuple(dict.fromkeys(names))


def _reasons(section: Node) -> dict[str, str]:
    reasons = {}
    for key, node in section.mapping().items():
        if not re.fullmatch("[0-9a-f]{16}", key.lower()):
            raise node.error("this isn't a fingerprint. `aeval check --json` gives each finding's.")
        if node.null or not node.text().strip():
            raise node.error("a suppression needs a reason. Write it after the fingerprint.")
        reasons[key.lower()] = node.text().strip()
    return reasons
