"""`aeval.yaml`, the repository's own configuration. It can ask for things, but never grants any."""

import re
from typing import Any, get_args

from msgspec import Struct

from aeval.config.documents import load_document
from aeval.config.models import check_option, read_prices
from aeval.config.nodes import Node, nearest, plain_key, unknown_key
from aeval.errors import UsageError
from aeval.hosts import Host, Platform
from aeval.records.settings import THINKING_LEVELS, RuntimeName, SandboxKind

CONFIG_FILES = ("aeval.yaml", "aeval.yml")
OPTIONS = (
    "runtime",
    "model",
    "grader",
    "thinking",
    "sandbox",
    "jobs",
    "trials",
    "budget",
    "compare",
    "approve",
)
CONTRACT_KEYS = (
    "credentials", "network", "requires", "skills_dir", "include", "env", "environment",
    "setup", "teardown", "tags", "fakes",
)  # fmt: skip
SECTIONS = ("prices", "autonomy", "exclude", "suppress", "hosts", "platforms")
_MOST = {"jobs": 256, "trials": 1000}
_CHOICES = {
    "runtime": get_args(RuntimeName),
    "sandbox": get_args(SandboxKind),
    "thinking": THINKING_LEVELS,
    "compare": ("base", "none"),
    "approve": ("allow", "ask", "deny"),
}


class Config(Struct, frozen=True):
    options: dict[str, Node] = {}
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
    autonomy: dict[str, Any] = {}


def parse_config(data: bytes, file: str = CONFIG_FILES[0]) -> Config:
    """`file` is its name, with more words if it is from an earlier commit. No change can mend that one, so
    if it is unreadable the defaults stand in: or it would block its own repair."""
    try:
        config = _read(data, file)
        _check_values(config)
    except UsageError:
        if file in CONFIG_FILES:
            raise
        return Config()
    return config


def _check_values(config: Config) -> None:
    """Also those that this command has no use for, or the one that has would find them only once merged."""
    for key, node in config.options.items():
        text = node.text().strip().lower()
        if key in _MOST and text:
            node.count(_MOST[key])
        elif key in _CHOICES and text and text not in _CHOICES[key]:
            raise node.error(f"`{key}` can't be {node.text()!r}. {nearest(text, _CHOICES[key])}")
        elif (key, text) == ("sandbox", "none"):
            raise node.error("`sandbox` can't turn the sandbox off. Use --sandbox none or AEVAL_SANDBOX.")
        elif key in ("model", "grader", "budget") and text:
            try:
                check_option(key, node.text().strip())
            except UsageError as error:
                raise node.error(str(error)) from None
    read_prices(config.prices)
    if config.autonomy:
        from aeval.config.autonomy import read_config

        read_config(config.autonomy)


def _read(data: bytes, file: str) -> Config:
    given = {plain_key(key): node for key, node in load_document(data, file).mapping().items()}
    for key, node in given.items():
        if key == "allow":
            raise node.error("no file can grant access. Use --allow or AEVAL_ALLOW.")
        if key not in (valid := OPTIONS + CONTRACT_KEYS + SECTIONS):
            raise unknown_key(node, valid)

    def section(name: str) -> dict[str, Any]:
        return {key: node.data() for key, node in given[name].mapping().items()} if name in given else {}

    return Config(
        options={key: node for key, node in given.items() if key in OPTIONS and not node.null},
        defaults={key: node for key, node in given.items() if key in CONTRACT_KEYS and not node.null},
        exclude=given["exclude"].texts() if "exclude" in given else (),
        suppress=_reasons(given["suppress"]) if "suppress" in given else {},
        hosts=_listed(given.get("hosts"), get_args(Host)),
        platforms=_listed(given.get("platforms"), (*get_args(Platform), "linux")),
        prices=section("prices"),
        autonomy=section("autonomy"),
    )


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
