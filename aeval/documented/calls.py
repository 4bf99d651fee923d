"""A command seen as runner, script and arguments, and which shipped file its script is."""

import posixpath
import re
from collections.abc import Collection
from typing import Literal

from msgspec import Struct

from aeval.documented.shell import PLACEHOLDER, VARIABLE, Word, variables_in
from aeval.records.skill import File, Package

SCRIPT_SUFFIXES = (
    ".py",
    ".sh",
    ".bash",
    ".js",
    ".mjs",
    ".cjs",
    ".ts",
    ".mts",
    ".cts",
    ".rb",
    ".pl",
    ".R",
    ".php",
)
_INTERPRETER = re.compile(
    r"(python|pypy)[\d.]*|py|(ba|z|da|k)?sh|node(js)?|deno|bun|tsx|ts-node|ruby|perl|php|Rscript|nu|source|\."
)
RUNNERS = {".py": "python3", ".sh": "bash", ".bash": "bash", ".js": "node", ".mjs": "node", ".cjs": "node"}
_PROJECT_RUNNERS = {"uv", "poetry", "pipenv", "pdm", "hatch", "deno", "bun"}
_LAUNCHERS = {"env", "time", "timeout", "nohup", "exec", "command", "sudo", "nice", "stdbuf", "xargs"}
_TAKES_VALUE = {
    "--with",
    "--python",
    "-p",
    "--project",
    "--directory",
    "--with-requirements",
    "-X",
    "-W",
    "-o",
}
_INLINE_CODE = re.compile(r"-[a-z]*c|-e|--eval|-")
_INSTALL_FOLDER = re.compile(r"(^|/)(\.[\w-]+|mnt|\$\{?\w+\}?)(/[\w.-]+){0,9}/skills(/[\w.-]+){1,9}$")
_UP_FROM_SKILL = re.compile(r"^(\{baseDir\}|[$<{][^/]*skill[^/]{0,99})/(?=\.\./)", re.IGNORECASE)
SOMEONES_HOME = re.compile(r"/(home|Users)/|[A-Za-z]:[\\/]")
HOST_VARIABLES = frozenset(
    [
        "CLAUDE_SKILL_DIR",
        "CLAUDE_PLUGIN_ROOT",
        "CLAUDE_PROJECT_DIR",
        "CODEX_HOME",
        "HOME",
        "PWD",
        "TMPDIR",
        "WORKSPACE_DIR",
    ]
)

Route = Literal[
    "relative",  # scripts/x, {baseDir}/scripts/x, a host's variable, a placeholder
    "explained",  # a variable that the text explains
    "installed",  # ~/.claude/skills/NAME/scripts/x
    "repository",  # skills/NAME/scripts/x
    "unexplained",  # a variable that nothing sets
    "foreign",  # the author's own checkout
    "missing",
]


class Call(Struct, frozen=True):
    runner: tuple[Word, ...]
    """The interpreter and its options; empty where the script is called directly."""
    script: Word
    """The file, module or program."""
    arguments: tuple[Word, ...]
    variables: tuple[Word, ...] = ()
    """Set for it by `env`."""

    @property
    def module(self) -> bool:
        return bool(self.runner) and self.runner[-1].value == "-m"

    @property
    def start(self) -> int:
        return (self.runner[0] if self.runner else self.script).start

    @property
    def words(self) -> tuple[Word, ...]:
        return (*self.runner, self.script, *self.arguments)


class Place(Struct, frozen=True):
    """Where a documented path leads."""

    route: Route
    file: str
    """Relative to the skill. For `missing`, what it would be."""

    @property
    def found(self) -> bool:
        """Finding a file by these routes is part of using a skill, and no correction."""
        return self.route in {"relative", "explained", "installed", "repository"}


def split_call(words: list[Word]) -> Call | None:
    """None for a command with no words. Inline code, as in `python -c`, counts as a call of `python`."""
    rest, variables = list(words), []
    while len(rest) > 1 and rest[0].value in _LAUNCHERS and rest[1].value != "-v":
        rest.pop(0)
        while len(rest) > 1 and re.fullmatch(r"-.*|[\d.]+[smh]?|\w+=.*", rest[0].value):
            word = rest.pop(0)
            if word.value in ("-u", "--unset") and len(rest) > 1:  # a variable, or with sudo a user
                rest.pop(0)
            elif re.match(r"\w+=", word.value):
                variables.append(word)
    if not rest:
        return None
    at = _script_index([word.value for word in rest])
    return Call(tuple(rest[:at]), rest[at], tuple(rest[at + 1 :]), tuple(variables))


def _script_index(values: list[str]) -> int:
    at = last_runner = 0
    while at < len(values):
        name = values[at].rpartition("/")[2]
        if name in _PROJECT_RUNNERS and values[at + 1 : at + 2] == ["run"]:
            at += 2
        elif name == "npx" or _INTERPRETER.fullmatch(name):
            last_runner, at = at, at + 1
        else:
            return at
        while at < len(values) and values[at].startswith("-"):
            if _INLINE_CODE.fullmatch(values[at]) and (values[at], name[-2:]) != ("-e", "sh"):
                return last_runner
            if values[at] == "-m":
                return at + 1 if at + 1 < len(values) else last_runner
            at += 2 if values[at] in _TAKES_VALUE else 1
    return last_runner


def module_paths(module: str) -> list[str]:
    stem = module.replace(".", "/")
    return [f"{stem}.py", f"{stem}/__main__.py"]


def shipped_suffix(path: str, files: Collection[str]) -> tuple[str, str] | None:
    """Splits a path into a prefix and the longest ending that is one of `files`."""
    parts = path.split("/")
    for index in range(len(parts)):
        if (ending := "/".join(parts[index:])) in files:
            return "/".join(parts[:index]) or ("/" if index else ""), ending
    return None


def from_skill_folder(path: str) -> str:
    """`{baseDir}/../x` as `../x`, since normalising it would take the skill's folder for an ordinary one."""
    return _UP_FROM_SKILL.sub("", path)


def locate(
    path: str, package: Package, paths: Collection[str], near: str, explained: Collection[str]
) -> Place:
    """Follows a documented path as a sensible agent would.

    `paths` holds the skill's files and folders, `near` is the folder that the text is read or run in, and
    `explained` holds the variables that the text accounts for.
    """
    path = posixpath.normpath(path)
    if (beside := posixpath.normpath(f"{near}/{path}")) in paths and not path.startswith("/"):
        return Place("relative", beside)
    if split := shipped_suffix(path, paths):
        prefix, file = split
    elif "/" not in path and len(named := [p for p in package.files if p.endswith(f"/{path}")]) == 1:
        return Place("relative", named[0])
    elif (VARIABLE.fullmatch(folder := posixpath.dirname(path)) or folder.isupper()) and (
        len(named := [p for p in package.files if p.endswith(f"/{posixpath.basename(path)}")]) == 1
    ):
        prefix, file = folder, named[0]  # as in $SCRIPTS/x.py
    else:
        return Place("missing", _within_skill(path, package))
    route = _route(prefix, package, explained)
    return Place(route, path if route == "missing" else file)


def _route(prefix: str, package: Package, explained: Collection[str]) -> Route:
    skill = package.skill
    variables = variables_in(prefix)
    ends_in_skill = posixpath.basename(prefix) in {skill.folder, skill.name}
    if variables - HOST_VARIABLES:
        return "explained" if variables - HOST_VARIABLES <= set(explained) else "unexplained"
    if (
        not prefix
        or PLACEHOLDER.search(prefix)
        or re.search(r"path[-_/]to|^/path/|\$\(|^[A-Z][A-Z_]+$|\.\.\.", prefix)
    ):
        return "relative"
    if SOMEONES_HOME.match(prefix):
        return "foreign"
    if ends_in_skill and _INSTALL_FOLDER.search(prefix):
        return "installed"
    if variables - {"HOME"}:
        return "relative"
    if prefix.startswith(("/", "~", "$")):
        return "foreign"
    return "repository" if ends_in_skill else "missing"


def _within_skill(path: str, package: Package) -> str:
    """What is left of a path once any way of naming the skill's folder is taken off."""
    parts = path.split("/")
    for index in reversed(range(len(parts) - 1)):
        if parts[index] == package.skill.folder or re.fullmatch(r"\$.+|\{.+\}|<.+>", parts[index]):
            return "/".join(parts[index + 1 :])
    return path


def is_script_file(name: str, file: File) -> bool:
    return name.endswith(SCRIPT_SUFFIXES) or file.data.startswith(b"#!")
