"""The rest of a plugin, which is installed with each of its skills."""

import json
import posixpath
import re
from collections.abc import Callable, Iterable

from aeval.examine.catalogue import EVALS, Catalogue
from aeval.examine.mentions import is_script
from aeval.examine.plugins import README
from aeval.examine.trees import gather
from aeval.hosts import CODEX_MARKETPLACE, MARKETPLACE, PLUGIN_MANIFEST, PLUGIN_PARTS
from aeval.paths import ancestors, is_within, relative
from aeval.records.skill import Package, Shipment, Skill, Tree

_IMPORTED = re.compile(r"(?m)^[ \t]*(?:from|import) (\w+)")
_WAY_OUT = re.compile(rb"""PLUGIN_ROOT|\.\.[/"']|parents\[|parent\.parent|dirname\([\w.]{0,9}dirname""")
_WORD = re.compile(rb"[\w.-]+")
_PACKAGE_LISTS = {"package.json", "requirements.txt", "pyproject.toml", "README.md"}


class Shipments:
    """A plugin is read in pieces: each of its skills, and each file or folder that lies beside them."""

    def __init__(self, catalogue: Catalogue, withheld: Callable[[str], bool]) -> None:
        self._catalogue, self._snapshot, self._withheld = catalogue, catalogue.snapshot, withheld
        self._pieces: dict[str, list[str]] = {}
        self._files: dict[tuple[str, str], Tree] = {}
        self._names: dict[tuple[str, str], set[str]] = {}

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

    def _pieces_of(self, root: str) -> list[str]:
        if root not in self._pieces:
            skills = self._catalogue.manifests
            split = {at for path in skills for at in ancestors(path) if at not in skills} | {root}
            found = set()
            for path in self._snapshot.under(root):
                inward = [at for at in (path, *ancestors(path)) if is_within(at, root)][::-1]
                found.add(next(at for at in inward if at not in split))
            self._pieces[root] = sorted(found - {posixpath.normpath(f"{root}/{EVALS}")})  # answer keys
        return self._pieces[root]

    def _reached(self, root: str, pieces: list[str], files: Tree) -> Tree:
        """The pieces that these files name outside their own folder, and those that they name in turn."""
        first = _named(pieces, _names_used(files))
        second = _named(pieces, set().union(*(self._names_in_scripts(root, each) for each in first)))
        return self._read(root, first + second)

    def _names_in_scripts(self, root: str, piece: str) -> set[str]:
        if (root, piece) not in self._names:
            scripts = {path: file for path, file in self._read(root, [piece]).items() if is_script(path)}
            # What a script at the plugin's root imports lies beside it, in pieces of its own.
            beside = _IMPORTED.findall("\n".join(it.text for path, it in scripts.items() if "/" not in path))
            self._names[root, piece] = _names_used(scripts) | {*beside, *(f"{each}.py" for each in beside)}
        return self._names[root, piece]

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


def _named(pieces: list[str], words: set[str]) -> list[str]:
    names = words | _PACKAGE_LISTS if words else words
    return [each for each in pieces if posixpath.basename(each) in names]


def _names_used(files: Tree) -> set[str]:
    """Words that may name a file outside the skill.

    All of a script that builds a path out of its folder counts; of other text, only the lines that do.
    """
    words: set[bytes] = set()
    for path, file in files.items():
        if b"\0" not in file.data[:1000] and _WAY_OUT.search(file.data):
            lines = [file.data] if is_script(path) else filter(_WAY_OUT.search, file.data.split(b"\n"))
            words.update(word for line in lines for word in _WORD.findall(line))
    names = {word.decode().rstrip(".") for word in words}
    return names | {name.partition(".")[0] for name in names} | {f"{name}.py" for name in names}
