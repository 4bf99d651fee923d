"""What Claude Code does to a skill's text before the agent reads it, and what it doesn't do."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from aeval.check.loading import frontmatter_of, loaded_pages
from aeval.check.sightings import fault_at, line_around, line_at, rewritten
from aeval.check.subject import Subject
from aeval.documented import reading
from aeval.documented.calls import SCRIPT_SUFFIXES
from aeval.documented.manual import SHELL_LANGUAGES, Documented, Manual
from aeval.documented.markdown import read_page
from aeval.documented.rendering import spliced
from aeval.documented.shell import parse
from aeval.examine.frontmatter import read_frontmatter
from aeval.examine.plugins import text_of
from aeval.fixes import with_texts
from aeval.grade.findings import Finding
from aeval.hosts import ARGUMENT, PLUGIN_ROOT, PROJECT_DIR, SKILL_DIR, TEXT_VARIABLES
from aeval.text import one_line

NOT_IN_ENVIRONMENT = (
    "No host puts that in a command's environment. Find the folder from the script's own path."
)
_READS = re.compile(rf"(?:process\.env\.|environ\[.)({SKILL_DIR}|{PLUGIN_ROOT})\b")
_SHELL_READS = re.compile(rf"(?<!\\)\$\{{?({SKILL_DIR}|{PLUGIN_ROOT})\b")
_DEFAULTS_TO_HERE = re.compile(
    rf"\$\{{({SKILL_DIR}|{PLUGIN_ROOT}):?-(?:\.|\$PWD|\$\(pwd\))\}}\"?/([\w./-]{{0,200}}\w)"
)
_HAS_FALLBACK = re.compile(r":[-=]|\|\||\?\?|-[nz] |\bif\b|^\s*(#|//|\*)")
_OWN_NUMBERS = re.compile(r"""\bawk\b[^'\n]{0,200}'[^']{1,2000}'|(?m:^\w+\(\) ?\{\n(?:[ \t].*\n){1,99}\})""")


def is_set_by_text(manual: Manual, name: str) -> bool:
    return bool(
        re.search(rf"\b{name}=|(?i:\b(?:set|export|replace|substitute)\w*) `?\$?\{{?{name}", manual.text)
    )


def unreplaced_variables(subject: Subject) -> Iterator[Finding]:
    """Claude Code replaces `${NAME}` in the text, and no host replaces `$NAME` or sets the variable."""
    manual, skill = subject.manual, subject.skill
    for name in TEXT_VARIABLES:
        if name not in manual.text or name in subject.env or is_set_by_text(manual, name):
            continue
        if name == PLUGIN_ROOT and not skill.plugin:
            continue
        uses = [each for each in manual.tools if name in each.path and _is_handed_to_an_agent(subject, each)]
        uses.sort(key=lambda each: each.block.inline)
        if bare := next((each for each in uses if f"${name}" in each.path), None):
            title = f"`${name}` is empty in the agent's shell"
            advice = f"Claude Code fills in only the form with braces, `${{{name}}}`."
            pages = {each.file for each in uses}
            cure = rewritten(subject, rf"\${name}(?=\"?/)", lambda use: f"${{{use[0][1:]}}}", pages)
            is_an_aside = bare.block.inline and any(f"${{{name}}}" in each.path for each in uses)
            sure = name != PROJECT_DIR and not is_an_aside
            fault = fault_at(
                (bare.file, bare.line), "host", title, advice, key=f"variable {name}", sure=sure, cure=cure
            )
            fault.symptom.entry = bare
            yield fault
        elif uses and skill.audience.chosen and "codex" in skill.audience.hosts and not skill.is_plugin:
            title, advice = f"Codex doesn't fill in `${{{name}}}`", "Give the path from the skill's folder."
            yield fault_at(
                (uses[0].file, uses[0].line), "host", title, advice, key=f"variable {name}", sure=True
            )


def defaulted_variables(subject: Subject) -> Iterator[Finding]:
    """`${NAME:-.}` isn't replaced either, so it always gives the folder that the agent is in."""
    starts = {PLUGIN_ROOT: subject.skill.plugin, SKILL_DIR: subject.skill.path}
    for page in loaded_pages(subject) if subject.skill.plugin else ():
        text = subject.files[page].text
        for use in _DEFAULTS_TO_HERE.finditer(text):
            is_shipped = posixpath.normpath(f"{starts[use[1]]}/{use[2]}") in subject.repository
            if is_shipped and not is_set_by_text(subject.manual, use[1]) and use[1] not in subject.env:
                title = f"`{use[0]}` is looked for in the user's project"
                advice = (
                    f"Claude Code fills in `${{{use[1]}}}` only with no default, and sets no such variable."
                )
                place, key = (page, line_at(text, use.start())), f"{page}: default of {use[1]}"
                yield fault_at(place, "host", title, advice, key=key, slip="defaults")
                break


def _is_handed_to_an_agent(subject: Subject, entry: Documented) -> bool:
    """It is in the text that the host loads, and not in a page that the agent opens or in a hook."""
    is_loaded = (
        entry.file.endswith(".md") if subject.skill.is_plugin else entry.file == subject.skill.manifest
    )
    found = bool(entry.place and entry.place.found)
    is_meant = not reading.is_not_for_users(entry) and not reading.is_one_guess_of_several(
        subject.manual, entry
    )
    return is_loaded and found and reading.is_command(entry) and is_meant


def variables_read_by_scripts(subject: Subject) -> Iterator[Finding]:
    manual = subject.manual
    readers = {
        name: file
        for name, file in subject.files.items()
        if b"CLAUDE_" in file.data and name not in manual.page_names
    }
    for name in sorted(readers.keys() & {entry.tool for entry in (manual.tools if readers else ())}):
        text = readers[name].text
        is_shell = name.endswith(".sh") or re.match(r"#!.{0,30}\b(ba)?sh\b", text)
        # A fallback comes at its first use, if anywhere.
        use = (_SHELL_READS if is_shell else _READS).search(text)
        if not use or _HAS_FALLBACK.search(line_around(text, use.start())) or f"{use[1]}=" in text:
            continue
        if not is_set_by_text(manual, use[1]) and use[1] not in subject.env:
            title = f"`{name}` reads `{use[1]}`, which nothing sets"
            yield fault_at(
                (name, line_at(text, use.start())),
                "host",
                title,
                NOT_IN_ENVIRONMENT,
                key=f"variable {use[1]}",
            )


def rewritten_arguments(subject: Subject) -> Iterator[Finding]:
    """`/name words` puts those words for `$0` and `$1` even in an awk program or a shell function."""
    manual, name = subject.manual, subject.skill.manifest
    text = subject.files[name].text if name in subject.files else ""
    takes_words = "$ARGUMENTS" in text or "argument-hint:" in text or subject.skill.by_name_only
    if not takes_words or "claude-code" not in subject.skill.audience.hosts or not re.search(r"\$\d", text):
        return
    places = [
        offset
        for block in manual.page(name).blocks
        if block.language in SHELL_LANGUAGES
        for code in _OWN_NUMBERS.finditer(block.text)
        for use in ARGUMENT.finditer(block.text, *code.span())
        if use[3] and not use[1] and (offset := block.offset_of(use.start())) is not None
    ]
    if places:
        title = f"Claude Code puts a word of the user's for `{text[places[0] : places[0] + 2]}` in this code"
        advice = "Escape it with a backslash, which only Claude Code takes out, or move the code to a script."
        escaped = with_texts(subject.files, {name: spliced(text, ((at, at, "\\") for at in places))})
        cure = escaped if subject.skill.audience.hosts == ("claude-code",) else None
        yield fault_at(
            (name, line_at(text, places[0])), "host", title, advice, key="argument numbers", cure=cure
        )


def commands_not_allowed(subject: Subject) -> Iterator[Finding]:
    """`allowed-tools` lists some commands, and leaves out the skill's own."""
    manual, skill = subject.manual, subject.skill
    if "Bash(" not in manual.text or not (field := frontmatter_of(subject).fields.get("allowed-tools")):
        return
    tools = " ".join(map(text_of, field.items()))
    patterns = [each for listed in re.findall(r"Bash\(([^()]*)\)", tools) for each in listed.split(", ")]
    patterns = [re.sub("[\"']", "", each).replace(":*", "*").replace(" *", "*") for each in patterns]
    if not patterns or re.search(r"\bBash(?!\()", tools):
        return

    def is_covered(entry: Documented) -> bool:
        command = " ".join(word.value for word in entry.call.words)
        program, script = entry.call.words[0].value, posixpath.basename(entry.tool)
        if re.fullmatch(r"\$\{?\w+\}?", program):
            return True  # it may hold an interpreter too
        # The agent spells the path out, so a pattern that names the script at all is meant for it.
        return any(fnmatchcase(command, it) or fnmatchcase(program, it) or script in it for it in patterns)

    own = [it for it in manual.tools if _is_handed_to_an_agent(subject, it)]
    own = [it for it in own if not reading.is_shorthand(manual, it)]
    if entry := next((each for each in own if not is_covered(each)), None):
        title = f"`allowed-tools` doesn't cover `{one_line(entry.text, 80)}`"
        advice = "Claude Code asks the user first, or refuses where nobody can answer."
        # An author who allows some of the scripts may well want to be asked about the rest.
        place, minor = (skill.manifest, field.key_line + 1), any(map(is_covered, own))
        yield fault_at(place, "host", title, advice, key="allowed-tools", minor=minor)


def arguments_not_allowed(subject: Subject) -> Iterator[Finding]:
    """A pattern with no `*` allows just that command, and the text gives its script more arguments."""
    skill = subject.skill
    pages = subject.manual.page_names if skill.is_plugin else subject.manual.page_names[:1]
    for page in pages if "claude-code" in skill.audience.hosts else ():
        file = subject.files[page]
        field = b"Bash(" in file.data and read_frontmatter(file.data).fields.get("allowed-tools")
        if not field or re.search(r"\bBash(?!\()", tools := " ".join(map(text_of, field.items()))):
            continue
        patterns = re.findall(r"Bash\(([^()]*)\)", tools)
        blocks = [
            each.text
            for each in read_page(page, file.text).blocks
            if each.language in SHELL_LANGUAGES and f"!`{each.text}" not in file.text
        ]
        for exact in (each.replace('"', "") for each in patterns if "*" not in each):
            if not exact.endswith(SCRIPT_SUFFIXES) or not any(
                exact in each.replace('"', "") for each in blocks
            ):
                continue
            calls = (" ".join(word.value for word in it.words) for each in blocks for it in parse(each))
            allowed = [each.replace('"', "").replace(":*", "*") for each in patterns]
            if any(
                it.startswith(f"{exact} ") and not any(fnmatchcase(it, each) for each in allowed)
                for it in calls
            ):
                title = f"`allowed-tools` allows `{one_line(exact, 80)}` only with no arguments"
                advice = "The text gives it some. End the pattern with `:*`."
                yield fault_at(
                    (page, field.key_line + 1), "host", title, advice, key=f"{page}: allowed {exact}"
                )
