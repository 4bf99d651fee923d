"""Skills that no host installs: copies in a site's pages or another program's bundle, templates, archives."""

import posixpath
import re

from aeval.examine.catalogue import Catalogue, fold
from aeval.examine.changes import is_alike
from aeval.paths import ancestors, is_within, relative

# Each host has a hidden folder of its own, and looks for it in whichever package it works in.
_IN_A_HOSTS_FOLDER = re.compile(r"(^|/)\.[\w-]+/([\w-]+/)?skills?(/|$)")
OTHER_MANIFESTS = (".codex-plugin", ".cursor-plugin", ".github/plugin", "gemini-extension.json")
_SET_ASIDE = re.compile(r"(^|/)[._]?(archived?|deprecated|backups?|scratch|drafts?|tmp)/|^_?template$")
_TO_BE_COPIED = re.compile(r"(templates?|assets)(/|$)")


def is_unused(catalogue: Catalogue, path: str) -> bool:
    plugin = catalogue.plugins.of(path)
    if plugin and plugin.loads(path):
        return False
    outer = next((at for at in ancestors(path) if at in catalogue.manifests), None)
    is_a_template = outer and _TO_BE_COPIED.match(relative(path, outer))
    if not (is_a_template or _SET_ASIDE.search(path)):
        return _is_spare_copy(catalogue, path)
    snapshot = catalogue.snapshot
    return path not in map(snapshot.resolve, filter(_IN_A_HOSTS_FOLDER.search, snapshot.links))


def _is_spare_copy(catalogue: Catalogue, path: str) -> bool:
    """Its users get the same skill from another folder of the repository."""
    namesakes = catalogue.by_folder.get(fold(posixpath.basename(path)), [])
    if len(namesakes) < 2 or _is_offered(catalogue, path):
        return False
    own = catalogue.skill(path)
    text = catalogue.snapshot.content(own.in_repository(own.manifest))
    return any(
        (own.description and own.description == other.description)
        or is_alike(text, catalogue.snapshot.content(other.in_repository(other.manifest)))
        for other in map(catalogue.skill, namesakes)
        if not other.problem and _is_offered(catalogue, other.path)
    )


def _is_offered(catalogue: Catalogue, path: str) -> bool:
    snapshot, places = catalogue.snapshot, ["skills"]
    for root in (path, *ancestors(path)):
        for plugin in catalogue.plugins.by_root.get(root, ()):
            places += plugin.places("skills") + [path] * (root == path)
        if any(snapshot.exists(f"{root}/{name}") for name in OTHER_MANIFESTS):
            places.append(root)

    def is_loaded(at: str) -> bool:
        return is_within(at, *places) or bool(_IN_A_HOSTS_FOLDER.search(at))

    linked = map(snapshot.resolve, filter(is_loaded, snapshot.links))
    return is_loaded(path) or is_within(path, *filter(None, linked))
