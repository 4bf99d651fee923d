"""The rest of a plugin, which is installed with each of its skills."""

import json
import posixpath
import re
from collections.abc import Callable, Iterable
from functools import cached_property

from aeval.examine.catalogue import EVALS, Catalogue
from aeval.examine.mentions import builds_path, is_script
from aeval.examine.plugins import README
from aeval.examine.trees import gather
from aeval.hosts import CODEX_MARKETPLACE, MARKETPLACE, PLUGIN_MANIFEST, PLUGIN_PARTS
from aeval.paths import ancestors, is_within, relative
from aeval.records.skill import Package, Shipment, Skill, Tree

_IMPORTED = re.compile(r"(?m)^[ \t]*(?:from|import) (\w+)")
_WAY_OUT = re.compile(rb"""PLUGIN_ROOT|\.\.[/"']|parents\[|parent\.parent|dirname\([\w.]{0,9}dirname""")
_WORD = re.compile(rb"[\w.-]+")
_PACKAGE_LISTS = {"package.json", "package-lock.json", "requirements.txt", "pyproject.toml", "uv.lock"}
_ENDING = re.compile(r"(?<=\w)\.(?:py|js|ts)$")  # which an import leaves off
# After `cd $ROOT`, `make -C $ROOT` or `uv run --project $ROOT`, a command names nothing that it uses.
_AT_THE_ROOT = re.compile(
    rb"""(?:\b(?:cd|pushd)|\s--?\w[\w-]*|\w=)[ =]?"?\$\{?\w*PLUGIN_ROOT\}?"?/?(?![\w/}"])"""
)
_PAGES = (".md", ".mdx", ".rst", ".png", ".jpg", ".jpeg", ".gif", ".svg", ".pdf")


class Shipments:
    """A plugin is read in pieces: each of its skills, and each file or folder that lies beside them."""

    def __init__(self, catalogue: Catalogue, withheld: Callable[[str], bool]) -> None:
        self._catalogue, self._snapshot, self._withheld = catalogue, catalogue.snapshot, withheld
        self._pieces: dict[str, list[str]] = {}
        self._files: dict[tuple[str, str], Tree] = {}
        self._leads: dict[tuple[str, str], set[str]] = {}

    def beside(self, package: Package, whole: bool) -> Shipment | None:
        """The rest of the skill's plugin. Without `whole`, only the pieces that the skill may reach."""
        skill, catalogue = package.skill, self._catalogue
        if not (plugin := catalogue.plugins.of(skill.path)):
            return None
        pieces = [] if skill.path == plugin.root else self._pieces_of(plugin.root)
        pieces = [each for each in pieces if not is_within(each, skill.path)]
        if not whole:
            return Shipment(plugin.name, self._reached(plugin.root, pieces, package.files))
        own = relative(skill.path, plugin.root)
        files = {
            path: file for path, file in self._read(plugin.root, pieces).items() if not is_within(path, own)
        }
        siblings = [
            path for path in pieces if path in catalogue.paths and catalogue.plugins.of(path) is plugin
        ]
        settings = json.dumps(plugin.settings).encode()
        return Shipment(plugin.name, files, tuple(map(catalogue.skill, siblings)), settings)

    def own_parts(self, unit: Skill) -> Package:
        """A plugin's or marketplace's manifests, hooks, commands and agents, and the files that they use."""
        root, plugins = unit.path, self._catalogue.plugins.by_root.get(unit.path, [])
        places = [f"{root}/{PLUGIN_MANIFEST}".removeprefix("./"), f"{root}/{MARKETPLACE}".removeprefix("./")]
        places += [
            at for each in plugins for part in PLUGIN_PARTS if part != "skills" for at in each.places(part)
        ]
        files = self._read(root, [place for place in places if place != root and is_within(place, root)])
        files |= self._reached(root, self._pieces_of(root), files) if plugins else {}
        return Package(unit, files | self._read(root, map(unit.in_repository, (README, CODEX_MARKETPLACE))))

    def users(self, root: str, paths: Iterable[str], skills: Iterable[str]) -> dict[str, str]:
        """Each of a plugin's skills that may reach one of these shared files, with that file.

        The files may have been deleted. A page counts only where code may read it.
        """
        changed = {(self._piece(root, path), path.lower().endswith(_PAGES)): path for path in paths}
        pieces = sorted({*self._pieces_of(root), *(piece for piece, _ in changed)})
        named, users = _Named(pieces), {}
        for skill in skills:
            files = gather(self._snapshot, skill, self._withheld)
            own = {path: file for path, file in files.items() if is_script(path)}
            first = named(_names_used(files)) - {skill}
            by_code = self._led_to(root, named, first) | named(_names_used(own))
            if by_code - {skill} or (own and first):
                by_code |= named(_PACKAGE_LISTS)
            anything = any(
                b"PLUGIN_ROOT" in it.data and _AT_THE_ROOT.search(it.data) for it in files.values()
            )
            for (piece, is_page), path in changed.items():
                if piece in by_code or (not is_page and (anything or piece in first)):
                    users[skill] = path
        return users

    def _pieces_of(self, root: str) -> list[str]:
        if root not in self._pieces:
            found = {self._piece(root, path) for path in self._snapshot.under(root)}
            self._pieces[root] = sorted(found - {posixpath.normpath(f"{root}/{EVALS}")})  # answer keys
        return self._pieces[root]

    def _piece(self, root: str, path: str) -> str:
        inward = [at for at in (path, *ancestors(path)) if at != root and is_within(at, root)][::-1]
        return next((at for at in inward if at not in self._above_skills), path)

    @cached_property
    def _above_skills(self) -> set[str]:
        skills = self._catalogue.manifests
        return {at for path in skills for at in ancestors(path) if at not in skills}

    def _reached(self, root: str, pieces: list[str], files: Tree) -> Tree:
        """The pieces that these files name outside their own folder, and those that they name in turn."""
        named, words = _Named(pieces), _names_used(files)
        first = named(words | _PACKAGE_LISTS | {README} if words else words)
        return self._read(root, sorted(first | self._led_to(root, named, first)))

    def _led_to(self, root: str, named: "_Named", first: set[str]) -> set[str]:
        """What the scripts in these pieces may use, and so on through shared code, but not through skills."""
        found: set[str] = set()
        while first:
            latest = set().union(*(named(self._names_in_scripts(root, each)) for each in first)) - found
            found |= latest
            first = latest - self._catalogue.manifests.keys()
        return found

    def _names_in_scripts(self, root: str, piece: str) -> set[str]:
        if (root, piece) not in self._leads:
            scripts = {path: file for path, file in self._read(root, [piece]).items() if is_script(path)}
            names = _names_used(scripts)
            for path, file in () if piece in self._catalogue.manifests else scripts.items():
                # All that lies beside a script at the root is in other pieces.
                lines = file.text.split("\n")
                lines = [it for it in lines if "/" not in path or builds_path(it) or _IMPORTED.match(it)]
                names |= _words("\n".join(lines).encode(errors="replace")) | {posixpath.basename(piece)}
            self._leads[root, piece] = names
        return self._leads[root, piece]

    def _read(self, root: str, pieces: Iterable[str]) -> Tree:
        files: Tree = {}
        for piece in pieces:
            if (root, piece) not in self._files:
                self._files[root, piece] = {
                    posixpath.normpath(f"{relative(piece, root)}/{inner}"): file
                    for inner, file in gather(self._snapshot, piece, self._withheld).items()
                }
            files |= self._files[root, piece]
        return files


class _Named:
    """Finds pieces by their last names."""

    def __init__(self, pieces: list[str]) -> None:
        self._pieces: dict[str, list[str]] = {}
        for piece in pieces:
            name = posixpath.basename(piece)
            for each in {name, _ENDING.sub("", name)}:
                self._pieces.setdefault(each, []).append(piece)

    def __call__(self, names: set[str]) -> set[str]:
        return {piece for name in self._pieces.keys() & names for piece in self._pieces[name]}


def _names_used(files: Tree) -> set[str]:
    """Words that may name a file outside the skill.

    All of a script that builds a path out of its folder counts; of other text, only the lines that do.
    """
    names: set[str] = set()
    for path, file in files.items():
        if b"\0" not in file.data[:1000] and _WAY_OUT.search(file.data):
            lines = [file.data] if is_script(path) else filter(_WAY_OUT.search, file.data.split(b"\n"))
            names |= _words(b"\n".join(lines))
    return names


def _words(text: bytes) -> set[str]:
    names = {word.decode().rstrip(".") for word in set(_WORD.findall(text))}
    return names | {name.partition(".")[0] for name in names}
