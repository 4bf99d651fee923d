"""Skills, agents and commands that a text calls on by a name, or in a way, that doesn't reach them."""

import re
from collections.abc import Iterator
from functools import lru_cache

from aeval.check.hooks import hooks_of
from aeval.check.references import ABOUT_THE_PAST
from aeval.check.sightings import fault_at, line_around, line_at, rewritten
from aeval.check.subject import Subject
from aeval.check.used import reached_from
from aeval.documented import reading
from aeval.examine.names import Callee, callees
from aeval.examine.plugins import README
from aeval.examine.revision import Revision
from aeval.grade.findings import Finding
from aeval.hosts import BUILT_IN

_PREFIXED = re.compile(
    r"(?<=[`/\"])(?<![\w.:-]/)([\w-]++):([a-z][a-z0-9-]*+)(?![.:/][\w<*\\]|[*<{=\w])(?<!name)"
)
_AN_IMPORT = re.compile(r"""\b(from |import[ (]|require\()["`]$""")
_OF_CALLING = re.compile(r"(?i)skill|agent|command|invoke")
_MAY_NOT_BE = re.compile(
    r"(?i)\b(no|not|never|if|instead of|moved|former|example|e\.g|planned|future|roadmap|todo|v\d)\b"
)
_SLASHED = re.compile(r"(?<![^\s`(\"*])/([a-z][\w-]*+(?::[\w-]++)?+)(?![.:/]\w|[*<{=/])")
_A_PREFIXED_SKILL = re.compile(r"`/?([\w-]++:[\w-]++)`\*{0,2} skill\b")
_AGENT_TYPE = re.compile(r"""((?i:agent[_ ]type)[*"'`]{0,2} ?[=:]\*{0,2} ?["'`]?)([\w-]++)(?![:.]\w)""")
_BY_THE_AGENT = re.compile(
    r"""(?:\bSkill\((?:skill[=:] ?)?["']?|\b[Ii]nvoke (?:the )?(?:skill )?\*{0,2}`?)"""
    r"/?(?:([\w-]++):)?([\w-]++)"
)
_BY_THE_USER = re.compile(
    r"(?i)\b(users?|manual\w*|not|never|cannot|don't|can't|suggest|recommend|offer|tell)\b"
)
_A_SKILL = re.compile(
    r"(?i:\b(?:use|see|invoke|load|run|to|with)) the \*{0,2}`([a-z0-9]++(?:-[a-z0-9]++)++)`\*{0,2} skill\b"
)
_FROM_ELSEWHERE = re.compile(
    r"(?i)\b(if|when) (\w+ ){0,3}(available|present|exists)|https?:|plugin|planned|future|external|install"
)


@lru_cache(maxsize=2)
def _by_name(revision: Revision) -> dict[str, list[Callee]]:
    index: dict[str, list[Callee]] = {}
    for each in callees(revision):
        for name in {*each.names, *(f"{each.plugin}:{name}" for name in each.names), f"{each.plugin}:"}:
            index.setdefault(name, []).append(each)
        nested = each.path.removeprefix(".claude/commands/")
        if nested != each.path and "/" in nested:  # a project's command is called as `folder:name`
            index.setdefault(nested.removesuffix(".md").replace("/", ":"), []).append(each)
    return index


def _uses(subject: Subject, pattern: re.Pattern[str]) -> Iterator[tuple[re.Match[str], tuple[str, int], str]]:
    """Each with its place and its line."""
    readme = [README] if subject.skill.is_plugin and README in subject.files else []
    # A hook's script speaks to the agent too.
    hooked = [each.name for each in reached_from(subject, "\n".join(it.command for it in hooks_of(subject)))]
    for page in dict.fromkeys((*subject.manual.page_names, *readme, *hooked)):
        text = "" if re.search(r"(?i)change ?log|history", page) else subject.files[page].text
        for use in pattern.finditer(text):
            if not ABOUT_THE_PAST.search(around := line_around(text, use.start())):
                yield use, (page, line_at(text, use.start())), around


def _plugin_of(subject: Subject) -> str:
    plugins = subject.revision.catalogue.plugins.by_root.get(subject.skill.plugin or "")
    return plugins[0].name if plugins else ""


def not_in_their_plugin(subject: Subject) -> Iterator[Finding]:
    """`plugin:name`, where the plugin is in this repository and has nothing of that name."""
    uses = _uses(subject, _PREFIXED) if subject.revision.catalogue.plugins.manifests else ()
    for use, place, around in uses:
        known, is_slashed = _by_name(subject.revision), use.string[use.start() - 1] == "/"
        if f"{use[1]}:" not in known or use[0] in known or not (is_slashed or _OF_CALLING.search(around)):
            continue
        above = use.string[: use.start()]
        headings = re.findall(r"(?m)^#{2,4} .*", above)[-1:]
        sentence = re.split(r"[.:!?]\s|\n(?![\w`/])", above[-200:])[-1]
        is_code = use.string.startswith((">", " -->"), use.end()) or _AN_IMPORT.search(above[-20:])
        if not is_code and not any(map(_MAY_NOT_BE.search, (around, sentence, *headings))):
            title = f"The plugin `{use[1]}` has no skill, agent or command `{use[2]}`"
            minor = not _is_acted_on(subject, place[0])
            yield fault_at(place, "reference", title, key=f"name {use[2]}", slip="names", minor=minor)


def _is_acted_on(subject: Subject, page: str) -> bool:
    """The host hands it to the agent, or it tells people what to type."""
    return subject.skill.is_plugin or page == subject.skill.manifest


def without_their_prefix(subject: Subject) -> Iterator[Finding]:
    """What a plugin brings is registered as `plugin:name`."""
    if not re.fullmatch(r"[\w.-]+", plugin := _plugin_of(subject)):
        return  # a name that the host refuses has its own finding, and would make a wrong fix
    known = _by_name(subject.revision)

    def is_bare(name: str) -> bool:
        return name not in BUILT_IN and any(
            each.kind == "agent" for each in known.get(f"{plugin}:{name}", ())
        )

    for use, place, _ in _uses(subject, _AGENT_TYPE):
        if is_bare(use[2]) and f"{plugin}:{use[2]}" not in use.string:
            title = f"Claude Code knows the agent `{use[2]}` only as `{plugin}:{use[2]}`"
            cure = rewritten(
                subject, _AGENT_TYPE, lambda it: f"{it[1]}{plugin}:{it[2]}" if is_bare(it[2]) else it[0]
            )
            yield fault_at(place, "reference", title, key=f"bare {use[2]}", cure=cure, slip="bare agents")
    for use, place, _ in (*_uses(subject, _SLASHED), *_uses(subject, _A_PREFIXED_SKILL)):
        start, _, name = use[1].rpartition(":")
        # Another plugin may have a command of the same name, but hardly such a name of its own.
        is_near = start and f"{start}:" not in known and (start in plugin.split("-") or plugin in start)
        meant = f"{plugin}:{name}" if is_near else use[1].replace(f"{plugin}-", f"{plugin}:", 1)
        if meant != use[1] and meant in known and use[1] not in known and not meant.endswith(":"):
            title = f"There is no `/{use[1]}`: the plugin's command is `/{meant}`"
            # A mere mention harms nobody, where a person types what is given and an agent invokes it.
            minor = place[0] != README and use.re is _SLASHED
            yield fault_at(place, "reference", title, key=f"name {use[1]}", slip="wrong prefix", minor=minor)


def closed_to_the_agent(subject: Subject) -> Iterator[Finding]:
    """The Skill tool refuses what has `disable-model-invocation`."""
    for use, place, around in _uses(subject, _BY_THE_AGENT):
        found = _by_name(subject.revision).get(f"{use[1]}:{use[2]}" if use[1] else use[2], [])
        found = [each for each in found if each.path != subject.in_repository(place[0])]
        is_named = use[1] or re.search("[`/(]", use[0])
        is_other = all(each.path != subject.skill.path or subject.skill.is_plugin for each in found)
        is_for_the_agent = is_named and is_other and place[0] != README and not _BY_THE_USER.search(around)
        if found and is_for_the_agent and all(each.by_name_only for each in found):
            title = f"The agent is told to invoke `{use[2]}`, which has `disable-model-invocation`"
            advice = "Claude Code refuses that. Remove the key, or have the user run it."
            yield fault_at(place, "reference", title, advice, key=f"closed {use[2]}", slip="closed")


def unknown_skills(subject: Subject) -> Iterator[Finding]:
    """The agent is sent to a skill that is named like the repository's own, and isn't there."""
    skill = subject.skill
    if skill.is_plugin or len(subject.skills) < 3 or reading.is_about_skills(subject.manual):
        return
    text = subject.files[skill.manifest].text if skill.manifest in subject.files else ""
    for use in _A_SKILL.finditer(text):
        name, known, around = use[1], _by_name(subject.revision), line_around(text, use.start())
        is_ours = name.partition("-")[0] == skill.name.partition("-")[0]
        is_absent = name not in known and f"{name}:" not in known and name not in BUILT_IN
        if is_ours and is_absent and not _FROM_ELSEWHERE.search(around) and not ABOUT_THE_PAST.search(around):
            title, place = (
                f"The repository has no skill `{name}`",
                (skill.manifest, line_at(text, use.start())),
            )
            yield fault_at(place, "reference", title, key=f"name {name}", slip="unknown skills")
