"""Fixes that declare a package: in the list that the skill already keeps, or in a new one."""

import json
import posixpath
from collections.abc import Sequence

from aeval import pep723
from aeval.differences import tree_differences
from aeval.documented.manual import Manual
from aeval.fixes import Fix, with_texts
from aeval.records.skill import File

NODE_SUFFIXES = (".js", ".mjs", ".cjs", ".ts")


def declaring(manual: Manual, script: str, packages: Sequence[str]) -> Fix:
    files = manual.package.files
    is_node = script.endswith(NODE_SUFFIXES)
    if not is_node and script in files and (listed := pep723.LIST_START.search(source := files[script].text)):
        rest = source[listed.end() :]
        separator = "" if rest.startswith("]") else "," if rest.startswith(("\n", "\r")) else ", "
        added = ", ".join(f'"{package}"' for package in packages) + separator
        return with_texts(files, {script: source[: listed.end()] + added + rest})
    name = "package.json" if is_node else "requirements.txt"
    name = beside if (beside := posixpath.join(posixpath.dirname(script), name)) in files else name
    old = files[name].text if name in files else None
    if not (text := _in_package_json(old, packages) if is_node else _in_requirements(old or "", packages)):
        return []
    return (
        tree_differences({}, {name: File(text.encode())}) if old is None else with_texts(files, {name: text})
    )


def _in_requirements(old: str, packages: Sequence[str]) -> str:
    ending = "\r\n" if "\r\n" in old else "\n"
    if old and not old.endswith("\n"):
        old += ending
    return old + "".join(package + ending for package in packages)


def _in_package_json(old: str | None, packages: Sequence[str]) -> str:
    """Empty where the file isn't what npm expects."""
    try:
        manifest = {} if old is None else json.loads(old)
        manifest["dependencies"] = manifest.get("dependencies", {}) | dict(map(_name_and_version, packages))
    except (ValueError, TypeError, AttributeError):
        return ""
    return json.dumps(manifest, indent=2, ensure_ascii=False) + "\n"


def _name_and_version(package: str) -> tuple[str, str]:
    name, _, version = package[1:].partition("@")  # a scope starts with one too
    return package[0] + name, version or "*"
