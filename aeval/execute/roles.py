"""The specialists that an agent can delegate to, each described by a Markdown file."""

import re
from pathlib import PurePosixPath
from typing import Any

from msgspec import Struct

from aeval.config.documents import FRONTMATTER
from aeval.documented.rendering import text_variables
from aeval.hosts import with_variables
from aeval.records.skill import Bundle, File, Tree

MAX_BYTES = 200_000

TOOLS = ("run_command", "read_file", "write_file", "edit_file", "list_directory", "search_files")
# Role files written for other hosts name the same tools differently.
_OTHER_NAMES = {
    "bash": "run_command",
    "shell": "run_command",
    "read": "read_file",
    "write": "write_file",
    "edit": "edit_file",
    "multiedit": "edit_file",
    "ls": "list_directory",
    "glob": "list_directory",
    "grep": "search_files",
}


class Role(Struct, frozen=True):
    name: str
    instructions: str = ""
    description: str = ""
    model: str = ""
    tools: tuple[str, ...] = TOOLS
    capabilities: tuple[str, ...] = ()
    problem: str = ""
    """Why its file can't be used."""

    def mismatch(self, model: str) -> str:
        """Why this role can't run on the model, or an empty string if it can."""
        lacking = {
            "vision": f"{model} is given only text here, since no tool returns images",
            "tooling": "" if self.tools else "its list of tools holds none that exists here",
            "code_execution": "" if "run_command" in self.tools else "its list of tools lacks run_command",
            "streaming": "",
        }
        for capability in self.capabilities:
            if reason := lacking.get(capability, f"the capabilities are {', '.join(lacking)}"):
                return f"The role {self.name} needs {capability}, but {reason}."
        return self.problem


def read_roles(files: Tree) -> list[Role]:
    return [_read(path, file) for path, file in sorted(files.items())]


def skill_roles(bundle: Bundle) -> list[Role]:
    """The roles that a bundle ships. The main skill's come last, so they win where names clash."""
    skill = bundle.main.skill
    of_plugin = [
        _read(path, File(with_variables(file.text, text_variables(skill)).encode()))
        for path, file in sorted(bundle.plugin_pages("agents").items())
    ]
    return of_plugin + [
        _read(package.skill.in_repository(path), file)
        for package in (*bundle.companions, bundle.main)
        for path, file in sorted(package.files.items())
        if re.fullmatch(r"agents/[^/]+\.md", path, re.IGNORECASE) and not file.link
    ]


def _read(path: str, file: File) -> Role:
    import yaml

    name = PurePosixPath(path).stem
    if len(file.data) > MAX_BYTES:
        return Role(name, problem=f"{path} is over the limit of {MAX_BYTES:,} bytes.")
    text = file.text.replace("\r\n", "\n")
    if not (header := FRONTMATTER.match(text)):
        return Role(name, text.strip())
    try:
        fields = yaml.load(header[1], yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError):
        # Hosts accept a description with an unquoted colon, so such a role must work here too.
        fields = dict(re.findall(r"^(\w+):[ \t]*(\S.*)$", header[1], re.MULTILINE))
    if not isinstance(fields, dict):
        return Role(name, problem=f"The frontmatter of {path} must be a mapping, such as `tools: [Read]`.")
    fields = {key.lower(): value for key, value in fields.items()}
    listed = [_OTHER_NAMES.get(tool, tool) for tool in _words(fields.get("tools"))]
    return Role(
        name,
        text[header.end() :].strip(),
        _text(fields.get("description")),
        _text(fields.get("model")),
        tuple(tool for tool in TOOLS if tool in listed or "*" in listed or "tools" not in fields),
        tuple(_words(fields.get("capabilities"))),
    )


def _text(value: Any) -> str:
    return " ".join(value.split()) if isinstance(value, str) else ""


def _words(value: Any) -> list[str]:
    """From `a, b`, `[a, b]` or `{a: true, b: false}`, and without the argument of `Bash(git:*)`."""
    if isinstance(value, dict):
        value = [key for key in value if _text(value[key]).lower() not in ("false", "no")]
    text = " ".join(map(_text, value if isinstance(value, list) else [value]))
    return re.findall(r"[\w*]+", re.sub(r"\([^()]*\)", "", text).lower().replace("-", "_"))
