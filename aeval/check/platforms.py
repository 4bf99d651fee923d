"""Programs, options and calls that one of Windows, macOS and Linux doesn't have."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from aeval.check.sightings import fault_at, line_at
from aeval.check.subject import Subject
from aeval.check.used import Language, Script, reached_from, scripts_in_use, shell_commands, without_comments
from aeval.documented.manual import HOOK
from aeval.documented.shell import Command
from aeval.grade.findings import Finding
from aeval.records.result import Defect


class Lack(NamedTuple):
    platform: str
    use: str
    """A pattern: for a shell, from the start of a command, and otherwise anywhere in the code."""
    remedy: str
    unless: str = "(?!)"
    """What shows that the script has another way."""


_ON_PATH = r"(command -v|which|type|hash)( -\w)? \"?(g?{0}\b|\$)"
_OPTIONS = r"(?: -\S+)*?"
_SHELL = (
    Lack("macos", rf"grep{_OPTIONS} -[a-zA-Z]*P[a-zA-Z]*", "Use `grep -E`, or `perl`.", "ggrep"),
    Lack("macos", rf"sed{_OPTIONS} -i(?= (?!''|\"\"|.?\.\w+.? ))", "Write `-i.bak`.", r"sed -i ?(''|\"\")"),
    Lack(
        "macos",
        rf"date{_OPTIONS} (-d|--date)",
        "Fall back on `date -j` or `-v`.",
        r"date( -u)? -u?[jvr]|gdate",
    ),
    Lack("macos", r"date \S*%\dN", "Count whole seconds.", r"gdate|\*N|N\$"),
    Lack("macos", r"stat (-c|--format|--printf)", "Fall back on `stat -f`.", "stat -f"),
    Lack("macos", r"head -n ?-\d+", "Use `sed '$d'`."),
    Lack("macos", r"find .{0,300} -printf", "Use `-exec` or `-print`."),
    Lack("macos", r"realpath (-m|--relative-to)", "Use `cd` and `pwd -P`.", r"realpath .*\|\|"),
    Lack("macos", r"mktemp( -\w)* (\S*XXX\.\w+|--suffix)", "End the template with its Xs."),
    *(
        Lack("macos", rf"{name}(?= |$)", "Look for it first, with `command -v`.", _ON_PATH.format(name))
        for name in ("timeout", "flock", "setsid", "tac", "shuf")
    ),
    Lack("linux", rf"sed{_OPTIONS} -i (''|\"\")", "Write `-i.bak`.", r"sed( -\w)* -i (?!''|\"\")"),
    Lack("linux", r"stat -f(?= ?[\"']?%)", "Fall back on `stat -c`.", r"stat (-c|--)"),
    Lack("linux", rf"date{_OPTIONS} -[jv]", "Fall back on `date -d`.", r"date( -u)? (-u?d|--date)"),
    Lack("linux", r"md5(?= |$)", "Use `cksum` or `shasum`.", "md5sum"),
    Lack(
        "macos",
        r"python(?= )",
        "Only `python3` is there, as on Debian and Ubuntu.",
        r"python3|activate|conda|" + _ON_PATH.format("python"),
    ),
)
_IN_A_HOOK = (
    Lack(
        "windows", r"python3(?= )", "That name opens the Store there. Fall back on `python`.", r"\bpy(thon)? "
    ),
)
_CODE: dict[Language, tuple[Lack, ...]] = {
    "python": (
        Lack(
            "windows",
            r"(?m)^(?:import|from) (?:\w+, )*(fcntl|pwd|grp|termios|tty|pty|resource)\b",
            "Import it only where it is there.",
        ),
        Lack(
            "windows",
            r"\b(os\.(?:fork|setsid|killpg|getpgid|gete?uid|uname|mkfifo)|signal\.SIG(?:ALRM|KILL|HUP|PIPE))\b",
            "Use it only where it is there.",
            r"(has|get)attr\((os|signal)|AttributeError",
        ),
        Lack("windows", r"(select\.select)\(\s*\[[\w.]*std(?:in|out|err)", "There it takes only sockets."),
        Lack("windows", r"""strftime\(f?["'][^"'\n]{0,60}(%-[a-zA-Z])""", "Format the number by itself."),
        Lack("windows", r"""["'](/dev/std(?:in|out))["']""", "Use `sys.stdin` or `sys.stdout`."),
        Lack(
            "windows",
            r"""(?:open|Path)\(f?["'](/tmp)\b""",
            "Use `tempfile.gettempdir()`.",
            "mkdir|makedirs|gettempdir",
        ),
        Lack("windows", r"""(?:\(|= )\s*\[\s*["'](python3)["'], """, "Use `sys.executable`."),
        Lack(
            "macos", r"""(?:\(|= )\s*\[\s*["'](python)["'], (?!["'](-m|\w+)["'])""", "Use `sys.executable`."
        ),
        Lack(
            "windows",
            r"""subprocess\.\w+\(\s*\[\s*["'](np[mx])["']""",
            "It is a `.cmd` there. Find it with `shutil.which`.",
            "shell=",
        ),
    ),
    "node": (
        Lack("windows", r"""Sync\(["'](/dev/stdin)["']""", "Read from the descriptor 0."),
        Lack("windows", r"(import\.meta\.url\)\.pathname)", "It starts `/C:`. Use `fileURLToPath`."),
        Lack(
            "windows", r"(file://\$\{process\.argv\[1\]\})", "It never matches. Use `pathToFileURL`.", "ToURL"
        ),
        Lack(
            "windows",
            r"""\b(?:spawn|execFile)(?:Sync)?\(\s*["'](np[mx])["']""",
            "It is a `.cmd` there, which needs `shell: true`.",
            "shell:",
        ),
        Lack("windows", r"\((process\.env\.HOME)!?,", "It isn't set. Use `os.homedir()`.", "USERPROFILE"),
    ),
}
_NAMES = {"windows": "Windows", "macos": "macOS", "linux": "Linux"}
_DEFECTS: dict[str, Defect] = {"windows": "unix_only", "macos": "not_on_macos", "linux": "macos_only"}
_ASKS_WHERE = re.compile(r"sys\.platform|os\.name|platform(\.system)?\(\)|process\.platform|\buname\b|OSTYPE")
_ON_A_MAC = re.compile(r"\b(osascript|xcodebuild|xcrun|launchctl|pbcopy|defaults (read|write))\b|~/Library/")
_ON_LINUX = re.compile(r"\b(systemctl|iptables|tcpdump|nsenter)\b|[ \"']/(proc|sys)/")
_SAYS_WHERE = re.compile(
    r"(?i)\b(?:(macos|linux|unix|posix)[- ]only"
    r"|(?:only (?:on|supports)|requires|works on) (macos|linux|unix))\b"
)
_OF_WINDOWS = re.compile(r"\bWindows\b(?! (are|is not|isn't))|(?i:\b(powershell|git bash|win32)\b)")
_EXTRA_PROGRAMS = {"jq", "yq", "bun", "bunx", "deno", "uv", "uvx", "rg", "fd", "tsx", "pnpm", "nu", "pwsh"}


def is_meant_for(subject: Subject, platform: str, code: str) -> bool:
    """Unless the skill says that it is for another, or drives another's own programs."""
    if platform in subject.revision.platforms:
        return True
    # In a README, a table's row or a line with a link is about one skill of many.
    lines = (line for line in subject.readmes.split("\n") if "|" not in line and "](" not in line)
    text = "\n".join([subject.manual.text, *lines])
    said = {"".join(each).lower() for each in _SAYS_WHERE.findall(text)}
    if _ON_A_MAC.search(code) or re.search(r"(?i)\bmac ?os\b", subject.skill.description):
        said.add("macos")
    if _ON_LINUX.search(code):
        said.add("linux")
    return not said or platform in said or (platform != "windows" and bool(said & {"unix", "posix"}))


def is_far_fetched(subject: Subject, platform: str) -> bool:
    """Authors have macOS or Linux in mind. For Windows it takes a word of it, in the skill or a README."""
    if platform != "windows" or platform in subject.revision.platforms:
        return False
    return not _OF_WINDOWS.search(f"{subject.manual.text}\n{subject.readmes}")


def in_code(subject: Subject) -> Iterator[Finding]:
    for script in scripts_in_use(subject, *_CODE):
        code = without_comments(script.text)
        for lack in () if _ASKS_WHERE.search(code) else _CODE[script.language]:
            if use := re.search(lack.use, code):
                yield from _lacking(subject, lack, (script.name, line_at(code, use.start(1))), use[1], code)


def in_shells(subject: Subject) -> Iterator[Finding]:
    """In scripts and hooks. An agent adapts a command in the text to the machine that it is on."""
    for script in scripts_in_use(subject, "shell"):
        for command in shell_commands(script.text):
            place = script.name, line_at(script.text, command.start)
            yield from _in_command(subject, _SHELL, command, place, script.text)
    for entry in subject.manual.commands if subject.skill.is_plugin else ():
        if entry.block.language == HOOK:
            place, lacks = (entry.file, entry.line), _SHELL + _IN_A_HOOK * ("hooks" in entry.file)
            yield from _in_command(subject, lacks, entry.command, place, entry.block.text)


def _in_command(
    subject: Subject, lacks: tuple[Lack, ...], command: Command, place: tuple[str, int], code: str
) -> Iterator[Finding]:
    text = " ".join(word.raw for word in command.words)
    for lack in lacks:
        if (use := re.match(lack.use, text)) and not _ASKS_WHERE.search(code):
            yield from _lacking(subject, lack, place, re.sub(r"^find .* ", "find ", use[0]), code)


def _lacking(subject: Subject, lack: Lack, place: tuple[str, int], use: str, code: str) -> Iterator[Finding]:
    if re.search(lack.unless, code.partition("\n")[2] if code.startswith("#!") else code):
        return
    if is_meant_for(subject, lack.platform, code):
        title = f"`{place[0]}` uses `{use}`, which fails on {_NAMES[lack.platform]}"
        sure, key = lack.platform in subject.revision.platforms, f"{place[0]}: {lack.platform} {use}"
        defect, minor = _DEFECTS[lack.platform], is_far_fetched(subject, lack.platform)
        yield fault_at(place, defect, title, lack.remedy, key=key, sure=sure, slip=use, minor=minor)


def programs_of_hooks(subject: Subject) -> Iterator[Finding]:
    """A hook runs by itself, with no agent at hand to install what it lacks."""
    hooks = [each for each in subject.manual.blocks if each.language == HOOK and "hooks" in each.file]
    scripts = [(each.line - 1, Script(each.file, "shell", each.text)) for each in hooks]
    reached = reached_from(subject, "\n".join(each.text for each in hooks))
    scripts += [(0, each) for each in reached if each.language == "shell"]
    code = "\n".join(script.text for _, script in scripts)
    for above, script in scripts:
        for command in shell_commands(script.text):
            name = command.program
            if name not in _EXTRA_PROGRAMS or command.tested or re.search(_ON_PATH.format(name), code):
                continue
            if not re.search(rf"(?i)\b{name.removesuffix('x')}x?\b", subject.readmes):
                title = f"A hook needs `{name}`, which neither it looks for nor a README asks for"
                advice = f"Without it the hook fails every time. Start with `command -v {name}`, or say so."
                place = script.name, above + line_at(script.text, command.start)
                yield fault_at(place, "dependency", title, advice, key=f"hook needs {name}")
