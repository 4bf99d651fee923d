"""Paths to files that are shipped, by a way that holds only for one manner of installing them."""

import posixpath
import re
from collections.abc import Iterator
from functools import partial

from aeval.check.paths import ANCHORED
from aeval.check.sightings import WrittenPath, fault_at, line_around, line_at, lowered, paths_in, rewritten
from aeval.check.subject import Subject
from aeval.check.used import scripts_in_use
from aeval.documented import reading
from aeval.documented.calls import shipped_suffix
from aeval.documented.manual import SHELL_LANGUAGES, Documented
from aeval.examine.mentions import is_script
from aeval.fixes import Fix
from aeval.grade.findings import Finding
from aeval.hosts import PLUGIN_ROOT, SKILL_DIR
from aeval.paths import is_within, relative

_INSTALLS = re.compile(r"(?i)\b(cp|ln|mv|rm|rsync|unzip|clone|mkdir|copy|copied|symlink\w*|installed)\b")
_ONE_WAY_OF_SEVERAL = re.compile(
    r"(?i)\b(e\.g|for example|typically|usually|wherever|fall ?back|adjust|replace|substitute|relative to)\b"
    r"|\[ -[defx] |\|\| *\w+=|:-"
)
_OF_A_PLUGIN = ("skills", "scripts", "references", "templates", "agents", "commands", "hooks", "bin")
_IN_THE_HOME = re.compile(r"(~/|\$\{?HOME\}?/)?\.claude/")
_A_SETTING = re.compile(r'"\w+": ?["\[]')
_OTHER_PROGRAMS_HOME = re.compile(
    r"(~|\$\{?HOME\}?)/\.(?!(claude|codex|agents|gemini|cursor|copilot|config)/)"
)
_TOLD_TO_READ = re.compile(r"(?i)\b(read|load|cat)[ :][^.]{0,60}$|@$")
_RUNNER = r"(?:(?:python3?|bash|sh|source|node|bun|uv run) ){1,2}[\"']?"
_STARTS_A_COMMAND = re.compile(rf"\s*(?:\w+=\$\()?(?:{_RUNNER}|[\"']?)")
_NO_CODE = re.compile(r'''(?m)^[ \t]*(#|//|\*|print\(|echo |console\.).*|"""[\s\S]*?"""''')
# Most paths in `/home` are a server's or a container's.
_A_HOME = re.compile(
    r"""(?:= ?|Path\(|open\(|\(0, |\|\| |:-|\bcd )r?["']?"""
    r"""((?:/Users|/home(?=/[\w./-]{0,200}/skills/)|C:[\\/]+Users)[\\/]+\w[\w.-]+)[\\/]+[\w.]"""
)
STAND_IN_USER = re.compile(
    r"(?i)[\\/](home|Users)[\\/]+(you\w*|\w*user\w*|me|name|claude|agent|ubuntu|runner|node|vscode|linuxbrew"
    r"|shared|public|default|example|test\w*|foo|x+|alice|bob|jane\w*|john\w*|dev|app|sandbox|oai)\b"
)


def tied_to_one_install(subject: Subject) -> Iterator[Finding]:
    """A plugin is installed in a folder of the host's choosing, so there such a command always fails."""
    manual, skill = subject.manual, subject.skill
    found = list(_own_files_by_a_prefix(subject))
    for route in dict.fromkeys(route for route, _, _ in found):
        uses = [(prefix, use) for each, prefix, use in found if each == route]
        steps = [(prefix, use, run) for prefix, use in uses if (run := _step_at(subject, use))]
        # The other pages hold its maintainers' commands too, and so may a sentence.
        steps = [
            (prefix, use, run)
            for prefix, use, run in steps
            if use.page == skill.manifest or (route == "installed" and skill.plugin and run.place)
            if route == "installed" or not reading.is_in_a_sentence(run)
        ]
        prefix, use = steps[0][:2] if steps else uses[0]
        is_explained = reading.explains_paths(manual.text)
        has_another_way = re.search(f"{SKILL_DIR}|{PLUGIN_ROOT}|git clone", manual.text)
        sure = bool(subject.is_loaded_by_its_plugin and steps and use.page == skill.manifest)
        sure &= not (reading.may_fail(use.before, use.after) or _is_copied(subject, prefix))
        is_installed_so = _is_in_readme(subject, prefix) and "plugin install" not in subject.readmes
        sure &= not (has_another_way or is_installed_so or is_explained or route == "settings")
        may_be_meant = route == "repository" and (is_explained or not subject.is_handed_out)
        where = "its repository" if route == "repository" else "one host's install folder"
        advice = "From the skill's own folder it holds everywhere."
        if skill.plugin:
            advice = f"A plugin is installed elsewhere. Start it at `${{{SKILL_DIR}}}`."
        if route == "settings":
            advice = "Settings get no variable for a skill's folder. A plugin's own `hooks/hooks.json` does."
        # Claude Code fills in only SKILL.md, so in another page no path that we could put runs as written.
        is_left = SKILL_DIR in subject.files[skill.manifest].text and use.page != skill.manifest
        is_left &= route != "settings"
        if is_left:
            advice = f"The host fills in no variable there. Say in SKILL.md that it is in `${{{SKILL_DIR}}}`."
        fault = fault_at(
            (use.page, use.line),
            "path",
            f"`{use.path}` holds only in {where}",
            advice,
            key=f"{route} path{' in a page' * is_left}",
            sure=sure,
        )
        is_in_frontmatter = prefix in subject.files[skill.manifest].text.partition("\n---")[0]
        if sure and not is_in_frontmatter and not (skill.audience.chosen and "codex" in skill.audience.hosts):
            old = rf"(?<![\w./~}}-])(?:{'|'.join(sorted({re.escape(each) for each, _ in uses}))})"
            old = rf"{old}(?![\w-])(?=/?([\w./-]{{0,300}}))"
            fault.cures = [rewritten(subject, old, partial(_from_the_skill, subject), [skill.manifest])]
        yield lowered(fault, route != "settings" and (may_be_meant or not steps))


def _step_at(subject: Subject, use: WrittenPath) -> Documented | None:
    """The command that runs or enters this path, where the text gives users no other way to that script."""
    manual = subject.manual
    for each in manual.commands:
        if each.file != use.page or each.discouraged or reading.is_not_for_users(each):
            continue
        if each.block.text.startswith("#!"):
            continue  # a script for the reader to adapt and save, such as a git hook
        if each.tool == "cd" and each.line == use.line:
            return each
        if not each.place or not each.path.startswith(use.path):
            continue
        ways = (it.path for it in manual.tools if it.tool == each.tool)
        is_anchored_too = any("${CLAUDE_" in path or ANCHORED.match(path) for path in ways)
        is_a_test = re.search(r"(^|/)tests?/", each.tool)  # which is run in the repository
        if reading.is_command(each) and not (
            is_anchored_too or is_a_test or reading.is_one_guess_of_several(manual, each)
        ):
            return each
    return None


def _is_in_readme(subject: Subject, prefix: str) -> bool:
    """The host's folder of skills that this path starts in."""
    folder = re.search(r"\.\w+/skills", prefix)
    return bool(folder and folder[0] in subject.readmes)


def _is_copied(subject: Subject, path: str) -> bool:
    """A line about copying or linking has it, so the reader may have it in the project too."""
    return any(_INSTALLS.search(line) for line in subject.manual.text.split("\n") if path in line)


def _from_the_skill(subject: Subject, prefix: re.Match[str]) -> str:
    """Not for what isn't shipped, nor in a file to be saved elsewhere, where nothing fills it in."""
    text, at = prefix.string, prefix.start()
    fence = text[max(at - 3000, 0) : at].rpartition("```")[2]
    is_saved = _A_SETTING.search(line_around(text, at)) or re.match(r"ya?ml\s|\w*\r?\n#!", fence)
    rest = prefix[1].rstrip("./")
    return prefix[0] if is_saved or (rest and rest not in subject.manual.paths) else f"${{{SKILL_DIR}}}"


def _own_files_by_a_prefix(subject: Subject) -> Iterator[tuple[str, str, WrittenPath]]:
    """Each with its route, and the part of it that stands for the skill's folder."""
    manual, skill = subject.manual, subject.skill
    for use in paths_in(subject, f"/{skill.folder}") if skill.path != "." or "skills/" in manual.text else ():
        is_entered = re.search(r"(\bcd |\w=)[\"']?$", use.before)
        place = manual.locate(use.path)
        if place.route == "missing" and is_entered and use.path.endswith(f"/{skill.folder}"):
            place = manual.locate(f"{use.path}/{skill.manifest}")
        elif place.file == skill.manifest or (place.file not in subject.files and not is_entered):
            continue
        prefix = use.path.removesuffix(place.file).rstrip("/")
        route = "installed" if place.route == "foreign" and "/.claude/plugins/" in prefix else place.route
        if route not in {"installed", "repository"} or ".." in prefix or "/" not in prefix:
            continue
        if PLUGIN_ROOT in prefix or subject.is_in_marketplace_clone(use.path):
            continue
        if subject.is_used_in_place and (route == "repository" or f"/{prefix}".endswith(f"/{skill.path}")):
            continue
        is_used = is_entered or is_script(place.file) or _TOLD_TO_READ.search(use.before)
        if route == "repository" and not is_used:
            continue  # it only says where a file is
        is_as_told = not skill.plugin and _is_in_readme(subject, prefix)
        if route == "installed" and (is_as_told or _OTHER_PROGRAMS_HOME.match(prefix)):
            continue  # its README, or its own installer, puts it there
        around = f"{use.before} {use.after}"
        is_a_setting = route == "installed" and skill.plugin and _A_SETTING.search(around)
        if use.before.startswith("allowed-tools"):
            continue
        if not (
            _INSTALLS.search(around)
            or _ONE_WAY_OF_SEVERAL.search(around)
            or reading.is_for_maintainers(use.surroundings(subject)[0])
        ):
            yield "settings" if is_a_setting else route, prefix, use


def unrooted_in_pages(subject: Subject) -> Iterator[Finding]:
    """A plugin's command or agent is told of no folder of its own, and stands in the user's project."""
    root = subject.skill.path
    shipped = {relative(path, root) for path in subject.revision.snapshot.under(root)}
    for use in paths_in(subject, "/"):
        text, path = subject.files[use.page].text, posixpath.normpath(use.path)
        if home := _IN_THE_HOME.match(path):
            file = (shipped_suffix(path.partition(".claude/")[2], shipped) or ("", ""))[1]
        else:
            file = relative(path, root) if is_within(path, root) else path
        if file.endswith(".md") and file not in shipped and (meant := f"{file[:-3]}/SKILL.md") in shipped:
            title, advice = f"`{use.path}` isn't in the plugin", f"That skill's text is `{meant}`."
            yield fault_at((use.page, use.line), "path", title, advice, key=f"link {file}", slip="flat")
        if file not in shipped or not is_within(file, *_OF_A_PLUGIN) or not use.page.endswith(".md"):
            continue
        has_another_way = re.search(rf"{PLUGIN_ROOT}\W*{re.escape(file)}|\bcd ", text)
        if (
            _is_copied(subject, file)
            or has_another_way
            or reading.explains_paths(text)
            or subject.is_in_marketplace_clone(path)
        ):
            continue
        fence = use.surroundings(subject)[1]
        if (fence and fence.language not in SHELL_LANGUAGES) or _ONE_WAY_OF_SEVERAL.search(use.before):
            continue
        is_run = bool(
            fence and fence.language and _STARTS_A_COMMAND.fullmatch(use.before) and is_script(file)
        )
        is_called = is_script(file) and re.search(f"{_RUNNER}$", use.before)
        # The agent can load a skill by its name.
        is_read = _TOLD_TO_READ.search(use.before) and not file.endswith("/SKILL.md")
        if is_run or is_called or is_read or (home and home[1]):
            new = f"${{{PLUGIN_ROOT}}}/{file}"
            title = f"`{use.path}` isn't found from the user's project, where `{use.page}` runs"
            # At a repository's root it may be for maintainers, and a skill at the root names its folder.
            sure = is_run and (bool(home[1]) if home else root != "." and root not in subject.skills)
            cure = _replaced(subject, use.path, new) if sure else None
            sure &= not reading.may_fail(use.before, use.after)
            place, key = (use.page, use.line), f"unrooted {file}"
            yield fault_at(
                place,
                "path",
                title,
                f"Write `{new}`.",
                key=key,
                sure=sure,
                cure=cure,
                slip="" if sure else "page",
            )


def _replaced(subject: Subject, old: str, new: str) -> Fix:
    return rewritten(subject, rf"(?<![\w./~}}-]){re.escape(old)}(?![\w-])", lambda _: new)


def homes_in_scripts(subject: Subject) -> Iterator[Finding]:
    for script in scripts_in_use(subject, "python", "shell", "node"):
        code = _NO_CODE.sub(lambda it: "\n" * it[0].count("\n"), script.text)
        if use := next((it for it in _A_HOME.finditer(code) if not STAND_IN_USER.search(it[1])), None):
            title = f"`{script.name}` has a path in `{use[1]}`, which is only on its author's machine"
            advice = "Start from the script's own folder, or from the user's home."
            place = script.name, line_at(code, use.start())
            yield fault_at(place, "path", title, advice, key=f"{script.name}: home", slip=use[1])
