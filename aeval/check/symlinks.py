"""Symbolic links that spoil an install, with no error to say so."""

import posixpath
import re
from collections.abc import Iterator

from aeval.check.manifests import is_there
from aeval.check.manuals import fields_of
from aeval.check.sightings import fault_at
from aeval.check.subject import Subject
from aeval.examine.plugins import mapping_of, text_of
from aeval.grade.findings import Finding
from aeval.hosts import CODEX_MANIFEST, CODEX_MARKETPLACE, PLUGIN_MANIFEST
from aeval.paths import is_within, relative

_A_PART = re.compile(r"skills(/[^/]+(/SKILL\.md)?)?|(commands|agents)(/[^/]+\.md)?|hooks")


def dead_parts(subject: Subject) -> Iterator[Finding]:
    snapshot, root = subject.revision.snapshot, subject.skill.path
    links = sorted(at for at in snapshot.links if PLUGIN_MANIFEST in subject.files and is_within(at, root))
    for link in (at for at in links if _A_PART.fullmatch(relative(at, root)) and not is_there(subject, at)):
        if not any(is_within(snapshot.resolve(link) or "", each) for each in snapshot.absent):
            title = f"`{relative(link, root)}` is a symbolic link to nothing in the repository"
            advice, key = "The plugin is installed without it.", f"dead {relative(link, root)}"
            yield fault_at((PLUGIN_MANIFEST, 1), "not_shipped", title, advice, key=key, slip="dead parts")


def loops(subject: Subject) -> Iterator[Finding]:
    snapshot = subject.revision.snapshot
    for link in sorted(at for at in snapshot.links if is_within(at, subject.skill.path)):
        if snapshot.resolve(link) == subject.skill.path:
            name = relative(link, subject.skill.path)
            title = f"`{name}` is a symbolic link to the skill's own folder"
            advice = "What follows links, as `zip -r` does, copies the skill into itself over and over."
            yield fault_at((subject.skill.manifest, 1), "not_shipped", title, advice, key=f"loop {name}")


def dropped_by_codex(subject: Subject) -> Iterator[Finding]:
    """It copies a plugin's folder to its cache, and leaves out every link."""
    listed = fields_of(subject.files, CODEX_MARKETPLACE).get("plugins")
    for source in filter(None, (mapping_of(it).get("source") for it in (listed.items() if listed else ()))):
        if not (path := text_of(source) or text_of(mapping_of(source).get("path"))).startswith("."):
            continue
        root = subject.in_repository(path)
        manifest = subject.revision.catalogue.plugins.fields(posixpath.normpath(f"{root}/{CODEX_MANIFEST}"))
        skills = posixpath.normpath(f"{root}/{text_of(manifest.get('skills')) or 'skills'}")
        links = [at for at in subject.revision.snapshot.links if skills != root and is_within(at, skills)]
        if link := min(links, default=""):
            title = f"Codex installs the plugin without `{link}`, which is a symbolic link"
            place, advice = (CODEX_MARKETPLACE, source.line), "Put the files themselves in the plugin."
            yield fault_at(place, "not_shipped", title, advice, key=f"dropped {link}", slip="dropped links")
