"""Copies of a skill that lie where no host looks, as in a site's pages or a bundle for another program."""

import posixpath

from aeval.examine.catalogue import Catalogue, fold
from aeval.examine.changes import is_alike
from aeval.paths import ancestors, is_within

_HOSTS_FOLDERS = ("skills", ".claude/skills", ".agents/skills", ".codex/skills")


def is_spare_copy(catalogue: Catalogue, path: str) -> bool:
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
    snapshot, places = catalogue.snapshot, list(_HOSTS_FOLDERS)
    for root in (path, *ancestors(path)):
        for plugin in catalogue.plugins.by_root.get(root, ()):
            places += plugin.places("skills") + [path] * (root == path)
        if snapshot.exists(f"{root}/.codex-plugin"):
            places.append(root)
    linked = (snapshot.resolve(link) for link in snapshot.links if is_within(link, *places))
    return is_within(path, *places, *filter(None, linked))
