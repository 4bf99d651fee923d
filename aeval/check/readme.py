"""Whether the install commands of a plugin's README work."""

import re
from collections.abc import Iterator

from aeval.check.sightings import fault_at, line_at
from aeval.check.subject import Subject
from aeval.config.nodes import nearest
from aeval.examine.plugins import README, mapping_of, text_of
from aeval.fixes import with_texts
from aeval.grade.findings import Finding
from aeval.hosts import MARKETPLACE

_REPOSITORY = r"(?:https://github\.com/)?(\w[\w-]{0,40}/[\w.-]{1,100}?)(?:\.git)?(?![\w./-])"
_ADD = re.compile(rf"(?:/|claude )plugins? marketplace add {_REPOSITORY}")
_INSTALL = re.compile(r"(?:/|claude )plugins? install (?:--?\w+ \w+ )?([\w.-]{1,100})@([\w./-]{0,140}\w)")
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
    added = list(_ADD.finditer(text))
    ours = [use for use in added if _is_this_repository(subject, use[1], text)]
    if ours and MARKETPLACE not in subject.repository:
        title = f"`{ours[0][0]}` fails, since there is no `{MARKETPLACE}`"
        yield fault_at((README, line_at(text, ours[0].start())), "plugin", title, key="no marketplace")
    for use in _INSTALL.finditer(text):
        plugin, market = use.groups()
        homes = [name for name, listed in offers.items() if plugin in listed and name]
        place, key = (README, line_at(text, use.start())), f"install {plugin}@{market}"
        if _STAND_IN.search(plugin) or market in homes:
            continue
        if offers.get(market) and len(ours) == len(added):
            title, advice = (
                f"The marketplace `{market}` has no plugin `{plugin}`",
                nearest(plugin, offers[market]),
            )
            yield fault_at(place, "reference", title, advice, key=key, slip="not offered")
        elif homes and ("/" in market or any(_is_named_after(market, each[1]) for each in ours)):
            title = f"`{plugin}@{market}` can't be installed: the marketplace's name is `{homes[0]}`"
            mended = re.sub(rf"(?<=\w)@{re.escape(market)}(?![\w/-])", f"@{homes[0]}".replace("\\", ""), text)
            cure = with_texts(subject.files, {README: mended})
            yield fault_at(place, "reference", title, key=f"marketplace {market}", cure=cure)


def _is_named_after(market: str, repository: str) -> bool:
    return market.lower() in {*repository.lower().split("/"), repository.lower().replace("/", "-")}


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
