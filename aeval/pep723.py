"""The comment block in which a Python script lists its own dependencies (PEP 723)."""

import re

_BLOCK = re.compile(r"^# /// script[ \t]*\n((?:#.*\n)+?)# ///[ \t]*$", re.MULTILINE)
ANY_LIST = re.compile(r"(?s)# /// script(?:(?!# ///).)*?dependencies *= *\[((?:(?!# ///).)*?)\]\s*\n")
"""Captures the list even in a malformed block, which still shows what its author meant to declare."""
LIST_START = re.compile(r"(?m)^# /// script\s(?:#.*\n){0,200}?# dependencies *= *\[")
"""Ends where a package can be inserted."""


def has_block(script: bytes) -> bool:
    return b"# /// script" in script


def dependencies(script: str) -> tuple[str, ...]:
    """Empty for a malformed block: only `uv run` reads it, and will say what is wrong."""
    import tomllib

    if not (block := _BLOCK.match(script, f"\n{script}".find("\n# /// script"))):
        return ()
    try:
        names = tomllib.loads(re.sub(r"(?m)^# ?", "", block[1])).get("dependencies", [])
    except (tomllib.TOMLDecodeError, RecursionError):
        return ()
    return tuple(map(str, names)) if isinstance(names, list) else ()
