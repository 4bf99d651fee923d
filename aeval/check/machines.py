"""What works here and breaks on other machines. It blocks only for a platform that `aeval.yaml` names."""

import posixpath
import re
import shlex
from codecs import BOM_UTF8, BOM_UTF16_LE
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial

from aeval.check.platforms import is_meant_for
from aeval.check.probing import Probe, ProbeRequest, ProbeResult, shell_arguments
from aeval.check.sightings import fault_at, line_at, rewritten
from aeval.check.starting import shipped_scripts
from aeval.check.subject import Subject
from aeval.check.used import scripts_in_use
from aeval.differences import tree_differences
from aeval.documented import reading
from aeval.documented.manual import Documented
from aeval.examine.line_endings import ATTRIBUTES
from aeval.grade.findings import Finding
from aeval.paths import ancestors, relative
from aeval.records.skill import File
from aeval.suggest.rewording import other_runner, reworded

_PINS_LF = "*.sh text eol=lf\n"
_ES_PROJECT = shlex.quote('{"type": "module"}')
_SHEBANG = re.compile(r"#! ?(?:/usr/bin/env |/(?:usr/)?bin/)(bash|sh|python3|node)\r?\n")
_POWERSHELL_TEXT = re.compile(
    r"""(?s)<#.*?(?:#>|\Z)|#[^\n]*|@(["'])\s.*?(?:\n\1@|\Z)|"(?:`.|[^"`])*+"|'[^']*+'"""
)
_CURLY = {'"': "“”„", "'": "‘’‚"}
_NEW_BASH = re.compile(
    r"\b(?:mapfile|readarray) |\b(?:declare|local|typeset) -[a-z]{0,3}[An]\b|\$\{\w+(?:,,|\^\^?)\}"
    r"|&>>|(?<!\w )\bwait -n\b|\bshopt -s globstar|\$\{\w+(?:\[-1\]|@[QULu])\}|\[\[ (?:! )?-v "
)
_IS_MAIN = re.compile(r"process\.argv\[1\][^;\n]{0,20}===|===[^;\n]{0,40}process\.argv\[1\]")
_ASKS_FOR_BASH = re.compile(r"(?i)\bbash\W{0,3}(version |v|>= ?|≥ ?)?[45]")


def _run_by_the_text(subject: Subject, names: list[str]) -> list[str]:
    return [name for name in names if posixpath.basename(name) in subject.manual.text]


def needs_modes(subject: Subject) -> Iterator[Finding]:
    """Zip files and some marketplaces drop the executable bit."""
    manual = subject.manual
    has_modes = any(file.executable for file in subject.files.values())
    if not has_modes or subject.is_used_in_place or "chmod" in manual.text:
        return
    direct = [
        entry
        for entry in manual.tools
        if not entry.call.runner and entry.place and entry.place.found and entry.tool in subject.files
        if subject.files[entry.tool].executable and reading.is_command(entry)
        if not reading.is_shorthand(manual, entry) and not reading.is_not_for_users(entry)
    ]
    if not direct:
        return
    runners = [(entry, _SHEBANG.match(subject.files[entry.tool].text)) for entry in direct]
    changes = [each for entry, runner in runners if runner for each in other_runner(manual, entry, runner[1])]
    first = direct[0]
    title = f"`{first.tool}` is called directly, and some installers drop its executable bit"
    advice, cure = "Name its interpreter in the command.", reworded(manual, changes)
    fault = fault_at(
        (first.file, first.line), "stripped_modes", title, advice, key="stripped modes", cure=cure
    )
    fault.symptom.entry = first
    yield fault


def needs_lf(subject: Subject) -> Iterator[Finding]:
    """Git for Windows checks text out with CRLF, unless `.gitattributes` says otherwise."""
    scripts = _run_by_the_text(subject, shipped_scripts(subject, ".sh"))
    loose = [name for name in scripts if not _is_pinned(subject, name)]
    code = "\n".join([subject.manual.text, *(subject.files[name].text for name in loose)]) if loose else ""
    if not loose or not is_meant_for(subject, "windows", code):
        return
    title = f"`{loose[0]}` gets CRLF line endings from a checkout with `core.autocrlf`, and then fails"
    advice = f"Put `{_PINS_LF.strip()}` in the repository's `{ATTRIBUTES}`."
    sure, old = "windows" in subject.revision.platforms, subject.files.get(ATTRIBUTES)
    kept = old.data.rstrip(b"\n") + b"\n" if old else b""
    cure = tree_differences({ATTRIBUTES: old} if old else {}, {ATTRIBUTES: File(kept + _PINS_LF.encode())})
    yield fault_at(
        (loose[0], 1), "autocrlf", title, advice, key="autocrlf", sure=sure, cure=cure if sure else None
    )


def _is_pinned(subject: Subject, name: str) -> bool:
    path = subject.in_repository(name)
    for folder in ancestors(path):
        place = posixpath.normpath(f"{folder}/{ATTRIBUTES}")
        own = subject.files.get(subject.skill.route_to(place))
        data = own.data if own else subject.revision.snapshot.follow(place) or b""
        for pattern in re.findall(
            r"(?m)^([^#\s]\S*)[ \t].*(?:eol=lf|-text|binary)", data.decode(errors="replace")
        ):
            tested = relative(path, folder) if "/" in pattern else posixpath.basename(path)
            if fnmatchcase(tested, pattern.removeprefix("/").replace("**/", "*")):
                return True
    return False


def needs_byte_order_mark(subject: Subject) -> Iterator[Finding]:
    """Without one, Windows PowerShell reads a script as cp1252, and it takes curly quotes for quotes."""
    for name in _run_by_the_text(subject, shipped_scripts(subject, ".ps1")):
        data = subject.files[name].data
        if data.startswith((BOM_UTF8, BOM_UTF16_LE)) or re.search(rb"(?i)#requires -version [6-9]", data):
            continue
        if "pwsh" in subject.manual.text and not re.search(r"(?i)powershell(\.exe)? -", subject.manual.text):
            continue
        text = data.decode("cp1252", "replace")
        for part in _POWERSHELL_TEXT.finditer(text):
            if any(quote in part[0] for quote in _CURLY.get(part[0][0], "")):
                title = f"`{name}` has a character that Windows PowerShell reads as the end of its string"
                advice = "Save it as UTF-8 with a byte order mark, or keep to ASCII."
                place = name, line_at(text, part.start())
                yield fault_at(place, "cp1252", title, advice, key=f"{name}: cp1252", slip="PowerShell")
                break


def needs_new_bash(subject: Subject) -> Iterator[Finding]:
    """macOS comes with bash 3.2."""
    for name, _, text in scripts_in_use(subject, "shell"):
        if "BASH_VERSI" in text or _ASKS_FOR_BASH.search(subject.manual.text + subject.readmes):
            continue
        code = re.sub(r"(?m)^[ \t]*#.*", "", text)
        if use := _NEW_BASH.search(code) or _unset_in_old_bash(code):
            title = f"`{name}` uses `{use[0].strip()}`, which fails in the bash 3.2 of macOS"
            advice, sure = (
                "Do without it, or say that bash 4 is needed.",
                "macos" in subject.revision.platforms,
            )
            place = name, line_at(code, use.start())
            yield fault_at(place, "old_bash", title, advice, key=f"{name}: bash 3.2", sure=sure, slip="bash")


def _unset_in_old_bash(code: str) -> re.Match[str] | None:
    """Under `set -u` it takes an empty array for unset, and a byte beyond ASCII for a part of a name."""
    if not re.search(r"(?m)^set -[a-z]*u|^set -o nounset", code):
        return None
    for name in dict.fromkeys(re.findall(r"\b(\w+)=\(\)", code)):
        added = re.findall(rf"(&& |then |\n[ \t]*){name}\+?=\(([^)]+)", code)
        is_optional = 0 < len(added) < 3 and all(
            at != "\n" and what.lstrip('"')[:1] == "-" for at, what in added
        )
        is_tested = re.search(rf"#{name}\[|{name}\[[@*]\]:?[-+]", code)
        if is_optional and not is_tested and (use := re.search(rf'"\$\{{{name}\[@\]\}}"', code)):
            return use
    return re.search(r"(?<!\\)\$[A-Za-z_]\w*+[^\x00-\x7f]", code, re.ASCII)


def main_by_path(subject: Subject) -> Iterator[Finding]:
    """For the scripts that can't be run through a link, for want of their packages or of a command."""
    for name, _, text in () if subject.is_used_in_place else scripts_in_use(subject, "node"):
        copes = re.search(r"realpath|import\.meta\.main|argv\[1\].{0,80}(endsWith|basename|includes)", text)
        if "import.meta.url" in text and not copes and name[:3] != "../" and (use := _IS_MAIN.search(text)):
            yield _silent_through_link(name, line_at(text, use.start()))


def elsewhere(subject: Subject, tried: list[Documented]) -> Iterator[Probe]:
    """Node scripts again: through a link to the skill's folder, and inside a project of ES modules."""
    for name, entry in {each.tool: each for each in tried if each.call.runner[0].value == "node"}.items():
        text, rest = subject.files[name].text, f"{shlex.quote(name)} {shell_arguments(entry)} 2>&1"
        if name.startswith("../"):
            continue
        if "argv[1]" in text:
            shell = f'at=$(mktemp -d)/skill; ln -s "$PWD" $at; [ -z "$(node $at/{rest})" ] && node ./{rest}'
            yield Probe(ProbeRequest(shell=shell), partial(_judge_link, entry))
        has_its_own = any(posixpath.normpath(f"{at}/package.json") in subject.files for at in ancestors(name))
        # A plugin isn't installed inside the project.
        if name.endswith(".js") and "require(" in text and not has_its_own and not subject.skill.plugin:
            shell = f"at=$(mktemp -d); cp -R . $at/skill; echo {_ES_PROJECT} >$at/package.json"
            shell += f"; node $at/skill/{rest}"
            yield Probe(ProbeRequest(shell=shell), partial(_judge_es_module, subject, entry))


def _judge_link(entry: Documented, outcome: ProbeResult) -> Iterator[Finding]:
    if outcome.output.strip():
        yield _silent_through_link(entry.tool, 1)


def _silent_through_link(name: str, line: int) -> Finding:
    title = f"`{name}` does nothing where the skill's folder is a symbolic link, as installers make"
    advice = "Compare real paths, with `realpathSync(process.argv[1])`, to see whether it is the main script."
    return fault_at((name, line), "symlinked", title, advice, key=f"{name}: symlink", slip="symlink")


def _judge_es_module(subject: Subject, entry: Documented, outcome: ProbeResult) -> Iterator[Finding]:
    if "is not defined in ES module scope" not in outcome.output:
        return
    name, files = entry.tool, subject.files
    old, new = posixpath.basename(name), posixpath.basename(name).removesuffix("js") + "cjs"
    cure = rewritten(subject, rf"(?<![\w.-]){re.escape(old)}\b", lambda _: new)
    cure += tree_differences({name: files[name]}, {name.removesuffix(old) + new: files[name]})
    # Its own modules, and those that use it, would have to be renamed with it.
    stands_alone = not re.search(r"""require\(["'`]\.""", subject.manual.code) and subject.manual.code.count(
        old
    ) <= files[name].text.count(old)
    title = f'`{name}` crashes once it is installed in a project with `"type": "module"`'
    advice = 'Name it `.cjs`, or put a `package.json` with `"type": "commonjs"` beside it.'
    fault = fault_at(
        (name, 1),
        "es_module_project",
        title,
        advice,
        key=f"{name}: ES module",
        cure=cure if stands_alone else None,
        slip="module",
    )
    fault.symptom.entry = entry
    yield fault
