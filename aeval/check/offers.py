"""Whether people can get what a repository offers, by its README's commands and from its marketplace."""

import posixpath
import re
from collections.abc import Iterator
from io import BytesIO
from zipfile import BadZipFile, ZipFile

from aeval.check.manifests import is_there
from aeval.check.sightings import fault_at, line_at
from aeval.check.subject import Subject
from aeval.documented.markdown import read_page
from aeval.examine.plugins import README, is_sample, mapping_of, text_of
from aeval.grade.findings import Finding
from aeval.hosts import MARKETPLACE, PLUGIN_MANIFEST
from aeval.paths import is_manifest
from aeval.text import one_line

INSTALLS_NOTHING = re.compile(
    r"(?m)^[ \t]*(?:[$>] )?((?:(?:claude |/)(?:plugins? (?:add|link|marketplace install)|marketplace add)"
    r"|claude (?:skills? (?:add|install)|(?:add|install)[ -](?:skill|plugin))"
    r"|codex (?:plugins?|skills?) install) \S+"
    r"|claude plugins? install (?:https?:|github:|[./~]|[\w-]++/)[^\s@]*+(?!@))"
)
"""The hosts have no such commands, and `plugin install` takes no address or folder."""
_BY_FOLDER = re.compile(
    r"skills(?:@\w+)? add (?:https://github\.com/)?([\w-]++/[\w.-]++)/(?:tree/\w+/)?([\w./-]++)(?![^\s`])"
)
_COPIED = re.compile(
    r"(?m)^[ \t]*(?:cp -[a-zA-Z]+|ln -s\w*) \"?(?:\$\(pwd\)/|\$PWD/|\./)?([\w.][\w./-]*+)\*?\"? "
    r"\S{0,40}\.(?:claude|codex|agents)/skills"
)
_UNRELEASED = re.compile(
    r"(?i)(^|/)[._]|template|archive|deprecated|legacy|draft|experiment|wip|internal|demo"
)


def unknown_commands(subject: Subject) -> Iterator[Finding]:
    text = subject.files[README].text if README in subject.files else ""
    for block in read_page(README, text).blocks if re.search("claude |codex |/plugin|/market", text) else ():
        is_denied = block.inline and re.search(r"(?i)\b(no|not|never|older|instead)\b|n['’]t", block.lead)
        if (use := INSTALLS_NOTHING.search(block.text)) and not is_denied:
            title = f"`{one_line(use[1], 80)}` installs nothing"
            advice = "The host takes no such command. Add the marketplace, then install the plugin by name."
            yield fault_at(
                (README, block.line_of(use.start(1))), "reference", title, advice, key="no command"
            )


def moved_folders(subject: Subject) -> Iterator[Finding]:
    """The README installs one of the repository's skills from a folder where it no longer is."""
    text = subject.files[README].text if README in subject.files else ""
    uses = [(use, use[2]) for use in _BY_FOLDER.finditer(text)]
    uses += [(use, use[1]) for use in _COPIED.finditer(text) if "/" in use[1].strip("/")]
    for use, written in uses:
        path = posixpath.normpath(written)
        meant = [at for at in subject.skills if posixpath.basename(at) == posixpath.basename(path)]
        is_reached = is_there(subject, path) or is_there(subject, subject.in_repository(path))
        if use.re is _COPIED:  # its reader may stand above the clone, or have entered a folder of it
            is_reached |= any(f"/{path}".endswith(f"/{at}") or at.endswith(f"/{path}") for at in meant)
        if meant and not is_reached:
            title, advice = (
                f"The repository has no folder `{written}` to install",
                f"That skill is at `{meant[0]}`.",
            )
            place = README, line_at(text, use.end())
            yield fault_at(place, "path", title, advice, key=f"install {path}", slip="moved")


def unlisted_plugin(subject: Subject) -> Iterator[Finding]:
    """The marketplace lists most of the plugins beside it, so this one was likely forgotten."""
    plugins, root = subject.revision.catalogue.plugins, subject.skill.path
    if PLUGIN_MANIFEST not in subject.files or root in plugins.offered or root not in plugins.by_root:
        return
    listed = plugins.fields(MARKETPLACE).get("plugins")
    names = {text_of(mapping_of(each).get("name")) for each in (listed.items() if listed else ())}
    beside = [at for at in plugins.by_root if posixpath.dirname(at) == posixpath.dirname(root) and at != root]
    name = plugins.by_root[root][0].name
    is_held_back = root == "." or _UNRELEASED.search(root) or is_sample(root)
    if name not in names and not is_held_back and 2 * len(plugins.offered.intersection(beside)) > len(beside):
        title = f"The plugin `{name}` can't be installed, since `{MARKETPLACE}` doesn't list it"
        minor = README not in subject.files and subject.skill.folder not in subject.readmes  # unannounced
        yield fault_at((PLUGIN_MANIFEST, 1), "plugin", title, "Add its entry.", key="unlisted", minor=minor)


def unfit_archives(subject: Subject) -> Iterator[Finding]:
    """A `.skill` file is a zip for uploading, whose `SKILL.md` must be at its top or in its one folder."""
    for path in subject.named(f"{subject.skill.folder}.skill"):
        try:
            names = ZipFile(BytesIO(subject.revision.snapshot.content(path))).namelist()
        except (BadZipFile, ValueError, NotImplementedError):
            continue  # it may be a pointer to a large file
        if not any(is_manifest(name) and name.count("/") < 2 for name in names):
            title = f"`{path}` can't be uploaded, since it has no `SKILL.md` at its top or one folder down"
            advice = "Zip the skill's own folder again."
            yield fault_at((subject.skill.manifest, 1), "not_shipped", title, advice, key=f"archive {path}")
