"""Finds the dependencies that a skill declares."""

import json
import posixpath
import re
from typing import Literal

from msgspec import Struct

from aeval import pep723
from aeval.errors import AevalError
from aeval.install.lfs import not_fetched, pointers
from aeval.paths import is_within, relative
from aeval.records.contract import Requires
from aeval.records.skill import Bundle, File, Package, Tree

# What lies in these is for the user's own project or the author's, not for the skill's scripts.
_NOT_RUN = re.compile(
    r"(^|/)(node_modules|\.?venv|tests?|fixtures?|examples?|samples?|templates?|assets|references?|docs?)/",
    re.I,
)
_LOCAL_REQUIREMENT = re.compile(
    r"^[ \t]*(-[rcef]|--(requirement|constraint|editable|find-links)|\.)|file:|^[^#:\n]*/", re.M
)
_NODE_KEYS = ("dependencies", "devDependencies", "optionalDependencies")
# Only what decides which packages are chosen and how they lie. No value can be an address, path or variable.
_NPM_SETTING = re.compile(
    r"(?:(?:legacy|strict)-peer-deps|force|engine-strict|ignore-scripts|prefer-dedupe|package-lock"
    r"|install-strategy|legacy-bundling|(?:omit|include)(?:\[\])?)"
    r"""(?:\s*=\s*["']?[\w-]+["']?)?"""
)
_NPM_REGISTRY = re.compile(r"(?m)^[ \t]*(?:@[\w.-]+:)?registry[ \t]*=(?!.*//registry\.npmjs\.org\b)")
_OWN_REGISTRY = (
    "The skill's .npmrc names a registry, and aeval uses only this machine's. Name it in your ~/.npmrc too."
)
_ARCHIVES = (".whl", ".tar.gz", ".tgz", ".zip")


class DependencyError(AevalError):
    """The skill's own declared dependencies can't be installed, though the index answers."""

    exit_code = 1

    def __init__(self, path: str, line: int, message: str) -> None:
        super().__init__(path, line, message)
        self.path = path
        """Relative to the repository."""
        self.line = line
        self.message = message

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message}"


class Declaration(Struct, frozen=True):
    kind: Literal["python", "node"]
    entry: str
    """The requirements.txt or package.json in `files`."""
    files: Tree
    """All that its installation may see."""
    source: str = ""
    """The file that declares it, relative to the repository. Empty for the contract's."""
    text: str = ""
    """That file's text, in which a failure's line is looked for."""
    lack: str = ""
    """What its users' installation has and ours doesn't, so that a failure proves nothing."""


def listed(
    kind: Literal["python", "node"], names: tuple[str, ...], source: str = "", text: str = ""
) -> Declaration:
    if kind == "python":
        return Declaration(
            kind, "requirements.txt", {"requirements.txt": File("\n".join(names).encode())}, source, text
        )
    versions = {}
    for written in filter(None, names):
        name, _, version = written[1:].partition("@")  # a scope's `@` comes first
        versions[written[0] + name] = version or "*"
    manifest = File(json.dumps({"dependencies": versions}).encode())
    return Declaration(kind, "package.json", {"package.json": manifest})


def all_declared(
    packages: list[Package], requires: Requires, around: Tree
) -> tuple[list[Declaration], dict[str, Declaration]]:
    """Python's, and Node's by where their `node_modules` goes in a trial's folder."""
    python, node = [], {}
    for package in packages:
        for declared in declarations(package, around):
            if declared.kind == "python":
                python.append(declared)
            else:
                file = f"workspace/{package.skill.location}/{relative(declared.source, package.skill.path)}"
                node[f"{posixpath.dirname(file)}/node_modules"] = declared
    if requires.python:
        python.append(listed("python", requires.python))
    if requires.node:
        node["node_modules"] = listed("node", requires.node)
    return python, node


def surroundings(bundle: Bundle) -> Tree:
    """All that is installed with a skill, by path in the repository."""
    trees = [(".", bundle.include), (bundle.main.skill.plugin, bundle.plugin_files)]
    trees += [(each.skill.path, each.files) for each in (*bundle.companions, bundle.main)]
    return {posixpath.normpath(f"{top}/{path}"): file for top, tree in trees for path, file in tree.items()}


def declarations(package: Package, around: Tree) -> list[Declaration]:
    found = []
    for path, file in sorted(package.files.items()):
        name = posixpath.basename(path).lower()
        if file.link or _NOT_RUN.search(path):
            continue
        if name == "requirements.txt":
            found.append(_requirements(package, path, around))
        elif name == "package.json":
            found.append(_node_package(package, path, around))
        elif (name.endswith(".py") or "." not in name) and pep723.has_block(file.data):
            found.append(_script(package, path))
    return [declaration for declaration in found if declaration]


def _in_place(package: Package, around: Tree) -> Tree:
    """For a list that names other files, which may lie outside the skill and name more in turn."""
    own = {package.skill.in_repository(path): file for path, file in package.files.items()}
    return {path: file for path, file in around.items() if not is_within(path, package.skill.path)} | own


def _unfetched(files: Tree) -> str:
    return next((not_fetched(path) for path in pointers(files) if path.endswith(_ARCHIVES)), "")


def _requirements(package: Package, path: str, around: Tree) -> Declaration | None:
    file = package.files[path]
    # PowerShell's `pip freeze >` writes UTF-16, which pip accepts.
    text = file.data.decode("utf-16", "replace") if file.data[:2] in (b"\xff\xfe", b"\xfe\xff") else file.text
    source = package.skill.in_repository(path)
    if _LOCAL_REQUIREMENT.search(text):
        files = _in_place(package, around)
        return Declaration("python", source, files, source, text, _unfetched(files))
    lines = tuple(line for line in text.splitlines() if line.strip() and not line.lstrip().startswith("#"))
    return listed("python", lines, source, text) if lines else None


def _script(package: Package, path: str) -> Declaration | None:
    text = package.files[path].text.replace("\r\n", "\n")
    names = pep723.dependencies(text)
    return listed("python", names, package.skill.in_repository(path), text) if names else None


def _node_package(package: Package, path: str, around: Tree) -> Declaration | None:
    text, source = package.files[path].text, package.skill.in_repository(path)
    folder = path[: -len("package.json")]
    try:
        manifest = json.loads(text)
    except (json.JSONDecodeError, RecursionError) as error:
        raise DependencyError(source, getattr(error, "lineno", 1), f"It isn't valid JSON: {error}") from None
    if not isinstance(manifest, dict) or not any(manifest.get(key) for key in _NODE_KEYS):
        return None
    if any(name.startswith(f"{folder}node_modules/") for name in package.files):
        return None
    # Its own scripts would build or set up the skill, which is the agent's to do if the skill says so.
    kept = {key: manifest[key] for key in (*_NODE_KEYS, "peerDependencies", "overrides") if key in manifest}
    reduced = File(json.dumps(kept).encode())
    npmrc = package.files.get(f"{folder}.npmrc", File(b"")).text
    lines = (re.split("[#;]", line)[0].strip() for line in npmrc.splitlines())
    settings = File("\n".join(filter(_NPM_SETTING.fullmatch, lines)).encode())
    files = {"package.json": reduced, ".npmrc": settings}
    lack = _OWN_REGISTRY if _NPM_REGISTRY.search(npmrc) else ""
    if re.search(r'"(file:|\.\.?/)', reduced.text):
        own = {package.skill.in_repository(folder + name): file for name, file in files.items()}
        files = _in_place(package, around) | own
        return Declaration("node", source, files, source, text, lack or _unfetched(files))
    if lock := package.files.get(f"{folder}package-lock.json"):
        files["package-lock.json"] = lock
    return Declaration("node", "package.json", files, source, text, lack)
