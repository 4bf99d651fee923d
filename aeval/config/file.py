"""`aeval.yaml`, the repository's own configuration. It can ask for things, but never grants any."""

import re
from typing import Any

from msgspec import Struct

from aeval.config.documents import load_document
from aeval.config.nodes import Node, plain_key, unknown_key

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
SECTIONS = ("prices", "autonomy", "exclude", "suppress")


class Config(Struct, frozen=True):
    options: dict[str, Node] = {}
    """What flags and variables can override."""
    defaults: dict[str, Node] = {}
    """Top-level contract keys, for every skill."""
    exclude: tuple[str, ...] = ()
    """Patterns for folders whose skills are never selected unless named."""
    suppress: dict[str, str] = {}
    """Why each of these findings of `check` is set aside, by fingerprint."""
    prices: dict[str, Any] = {}
    autonomy: dict[str, Any] = {}


def parse_config(data: bytes, file: str = CONFIG_FILES[0]) -> Config:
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
        prices=section("prices"),
        autonomy=section("autonomy"),
    )


def _reasons(section: Node) -> dict[str, str]:
    reasons = {}
    for key, node in section.mapping().items():
        if not re.fullmatch("[0-9a-f]{16}", key.lower()):
            raise node.error("this isn't a fingerprint. `aeval check --json` gives each finding's.")
        if node.null or not node.text().strip():
            raise node.error("a suppression needs a reason. Write it after the fingerprint.")
        reasons[key.lower()] = node.text().strip()
    return reasons
