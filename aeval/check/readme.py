"""Whether the install commands in the README of a repository or a plugin work."""

import re
from collections.abc import Iterator

from aeval.check.sightings import fault_at, line_at
from aeval.check.subject import Subject
from aeval.config.nodes import nearest
from aeval.examine.names import callees
from aeval.examine.plugins import README, mapping_of, text_of
from aeval.fixes import with_texts
from aeval.grade.findings import Finding
from aeval.hosts import MARKETPLACE, PLUGIN_MANIFEST

_REPOSITORY = r"(?:https://github\.com/)?(\w[\w-]{0,40}/[\w.-]{1,100}?)(?:\.git)?(?![\w./-])"
_ADD = re.compile(rf"(?:/|claude )plugins? marketplace add {_REPOSITORY}")
_INSTALL = re.compile(r"(?:/|claude )plugins? install (?:--?\w+ \w+ )?([\w.-]{1,100})@([\w./-]{0,140}\w)")
_SKILLS_ADD = re.compile(rf"skills add {_REPOSITORY}(.{{0,200}})")
_CLONE = re.compile(r"git clone (\S{1,200}) \S{0,20}\.claude/skills/[\w-]")
_STAND_IN = re.compile(
    r"(?i)(^|[-_/])(name|your|my|example|foo|xxx?|owner|plugin_?name)\b|^(plugin|skill)$|\.\."
)


def install_commands(subject: Subject) -> Iterator[Finding]:
    if README not in subject.files:
        return
    text, plugins = subject.files[README].text, subject.revision.catalogue.plugins
    markets = [plugins.fields(path) for path in plugins.manifests if path.endswith(MARKETPLACE)]
    offers: dict[str, list[str]] = {}
    for fields in markets:
        entries = map(mapping_of, fields["plugins"].items() if "plugins" in fields else ())
        offers.setdefault(text_of(fields.get("name")), []).extend(
            text_of(each.get("name")) for each in entries
        )
    ours = [use for use in _ADD.finditer(text) if _is_this_repository(subject, use[1], text)]
    if ours and MARKETPLACE not in subject.repository:
        title = f"`{ours[0][0]}` fails, since there is no `{MARKETPLACE}`"
        yield fault_at((README, line_at(text, ours[0].start())), "plugin", title, key="no marketplace")
    for use in _INSTALL.finditer(text):
        plugin, market = use.groups()
        homes = [name for name, listed in offers.items() if plugin in listed and name]
        place, key = (README, line_at(text, use.start())), f"install {plugin}@{market}"
        if _STAND_IN.search(plugin) or market in homes:
            continue
        if offers.get(market):
            title, advice = (
                f"The marketplace `{market}` has no plugin `{plugin}`",
                nearest(plugin, offers[market]),
            )
            yield fault_at(place, "reference", title, advice, key=key, slip="not offered")
        elif homes and any(_is_named_after(market, each) for each in _our_addresses(subject, ours)):
            title = f"`{plugin}@{market}` can't be installed: the marketplace's name is `{homes[0]}`"
            mended = re.sub(rf"(?<=\w)@{re.escape(market)}(?![\w/-])", f"@{homes[0]}".replace("\\", ""), text)
            cure = with_texts(subject.files, {README: mended})
            yield fault_at(place, "reference", title, key=f"marketplace {market}", cure=cure)


def skill_installs(subject: Subject) -> Iterator[Finding]:
    """By `npx skills add`, or by a clone into the host's folder."""
    text = subject.files[README].text if README in subject.files else ""
    for line in _SKILLS_ADD.finditer(text):
        known = {name for each in callees(subject.revision) for name in each.names}
        for name in re.findall(r"(?:^@| --skill[ =]| -s )([a-z][\w-]*+)(?![^\s`])", line[2]):
            if name not in known and not _STAND_IN.search(name) and _is_our_source(line[1], text, known):
                place, title = (README, line_at(text, line.start())), f"There is no skill `{name}` to install"
                yield fault_at(place, "reference", title, key=f"install {name}", slip="not offered")
    is_a_collection = (
        subject.skills and "." not in subject.skills and PLUGIN_MANIFEST not in subject.repository
    )
    clones = list(_CLONE.finditer(text)) if is_a_collection and subject.skill.path == "." else []
    if len({each[1] for each in clones}) == 1 and not re.search(r"\b(cp|ln|mv) |setup|install\.", text):
        title = "A clone into `.claude/skills/NAME` puts the skills deeper than Claude Code looks"
        advice = "Clone it elsewhere, and copy or link each skill."
        yield fault_at((README, line_at(text, clones[0].start())), "plugin", title, advice, key="clone")


def _is_our_source(repository: str, text: str, known: set[str]) -> bool:
    """It is the only one that the README installs from, or also gives one of our skills."""
    uses = list(_SKILLS_ADD.finditer(text))
    words = {word for each in uses if each[1] == repository for word in re.findall(r"[\w-]+", each[2])}
    return bool(words & known) or (len(uses) > 1 and len({each[1] for each in uses}) == 1)


def _our_addresses(subject: Subject, added: list[re.Match[str]]) -> list[str]:
    """A plugin may also be offered from another repository, so the first that the root's README adds wins."""
    readme = (subject.revision.snapshot.follow(README) or b"").decode(errors="replace")
    return _ADD.findall(readme)[:1] or [each[1] for each in added]


def _is_named_after(market: str, repository: str) -> bool:
    address = repository.lower()
    return market.lower() in {address, *address.split("/"), address.replace("/", "-")}


def _is_this_repository(subject: Subject, repository: str, text: str) -> bool:
    """A checkout needn't know its address, so its manifests and its other ways to install say."""
    revision, name = subject.revision, re.escape(repository)
    plugins = revision.catalogue.plugins
    own = [each.manifest | each.entry for found in plugins.by_root.values() for each in found]
    addresses = [text_of(fields.get(key)) for fields in own for key in ("repository", "homepage")]
    if any(re.search(rf"(?i)github\.com/{name}(\.git)?(/|#|$)", each) for each in addresses):
        return True
    is_the_only_one = len({each[1] for each in _ADD.finditer(text)}) == 1
    return is_the_only_one and bool(
        re.search(rf"(?i)(git clone|skills add) \S{{0,40}}{name}(\.git)?(?![\w-])", text)
    )
