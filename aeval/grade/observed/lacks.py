"""What a failed step needed of the machine or of the case's folder, and didn't find."""

import ctypes.util
import posixpath
import re
import shutil
import sys
from contextlib import suppress

from aeval.documented.calls import is_script_file
from aeval.documented.manual import Manual, contains_word
from aeval.grade.observed.complaints import (
    NO_INPUT_CAUSES,
    USAGE,
    complaint_in,
    missing_module,
    missing_path,
    variables_named,
)
from aeval.grade.observed.scripts import path_run_by, within_skill
from aeval.install.lfs import not_fetched, pointers
from aeval.paths import stem
from aeval.records.transcript import Process, Step
from aeval.sandbox import files
from aeval.sandbox.policy import Policy

FIXTURE = "Give it one with the case's `setup`."
"""Ends the reason for a lack that is the contract's, and not the machine's."""
# A failed `dlopen` or `setlocale` shows only in words, which are those of the system's own libraries.
_SYSTEM = {
    "a shared library": re.compile(
        r"cannot open shared object|Library not loaded|version .(GLIBC|CXXABI)\S{0,20} not found"
        r"|(?i:(cannot|could not|unable to|failed to) (load|find) .{0,40}\b(shared|dynamic) librar)"
        r"|no library called|cannot load library"
    ),
    "a locale": re.compile(
        r"unsupported locale|_S_create_c_locale"
        r"|(?i:locale).{0,60}\b[a-z]{2}_[A-Z]{2}\b|\b[a-z]{2}_[A-Z]{2}\b.{0,60}locale"
    ),
    "a display": re.compile(r"no \$DISPLAY|(?i:(can't|cannot|unable to) open (X )?display)|Missing X server"),
    "a browser": re.compile(r"Executable doesn't exist at|Could not find Chrom"),
    "a user's account": re.compile(
        r"getpw(uid|nam)\(\): \w+ not found|uv_os_get_passwd|cannot find name for (user|group) ID"
        r"|getgrgid\(\): gid not found|logname: no login name"
    ),
    "a feature of the kernel": re.compile(
        r"\] Function not implemented|\bENOSYS\b|Address family not supported"
    ),
    "the system that the skill is for": re.compile(
        r"(?i)\b(only|requires?|needs?|must)\b.{0,40}\b(mac ?os|darwin|on windows)\b"
        r"|\b(mac ?os|windows)\W?only"
    ),
    "a desktop or a service manager": re.compile(
        r"Failed to connect to (\w+ scope )?bus|not been booted with systemd|NoKeyringError"
        r"|could not find a copy/paste mechanism|could not locate runnable browser"
    ),
}
_NO_LOGIN = re.compile(r"(OS|FileNotFound)Error: \[Errno -?\d+\] [\w -]+$")
_WANTS = re.compile(r"(?i)install|missing|not found|(not|n't) (find|load)|requir|need")
_PROGRAM = re.compile(r"(?!(cd|exec|set|export|if|for|source|command)$)[\w.+-]+")
_SYSTEMS_INTERPRETER = re.compile(r"#! ?(?:/usr|/usr/local|/opt/homebrew)?/bin/(?!python)([\w.+-]+)[ \t\n]")
_OTHER_PACKAGE = re.compile(
    r"cannot load such file -- ([\w-]+)|Can't locate ([\w/]+)\.pm in @INC"
    r"|there is no package called .([\w.]+)"
)
"""Ruby's, Perl's and R's, which a contract can't install."""
_PASSED_ON = re.compile(r"CalledProcessError|Command failed")
_OF_THE_SYSTEM = re.compile(r"/(usr/(share|lib|local)|etc|sys|proc|dev|Library|Applications|System)/")
_SET_BY_THE_SYSTEM = re.compile(r"(JAVA|ANDROID)_HOME|GOPATH|(LOCAL)?APPDATA|USERPROFILE|XDG_\w+")
_LACK_OR_MISTAKE = {
    "a newer SQLite": re.compile(r"sqlite3\.OperationalError: no such (function|module)"),
    "GNU awk": re.compile(r"^m?awk: "),
    "root's privileges": re.compile(r"\[Errno 1\]|EPERM|PermissionError: [^']{0,300}$"),
}
_OF_A_REMOTE = re.compile(r"\b(remote|fetch|pull|push|origin|upstream)\b|@\{u")


def not_installed(program: str) -> str:
    return f"`{program}` isn't installed. Install it, and name it in the contract's `requires.commands`."


def is_outside_program(name: str, manual: Manual) -> bool:
    if "/" in name or name in map(posixpath.basename, manual.package.files):
        return False
    # A version of Python that the text never asks for is only our own Python, by a wrong name.
    python = re.fullmatch(r"python([\d.]*)", name)
    return not python or any(contains_word(each.text, python[1]) for each in manual.paragraphs)


def failed_to_start(processes: list[Process]) -> list[str]:
    """Programs that were sought along the PATH in vain."""
    names = (each.arguments[0] for each in processes if each.arguments and not each.started)
    return [name for name in names if "/" not in name]


def unstarted(step: Step, manual: Manual) -> str:
    """A script may do without a program that it tried, so the failure must name it or its output."""
    complaint = complaint_in(step.output) if step.exit_code else ""
    for each in step.processes if complaint else ():
        by_shell = each.exit_code == 127 and each.arguments[1:2] == ("-c",)
        words = " ".join(each.arguments[2:]).split() if by_shell else each.arguments
        is_absent = words and (not each.started or (by_shell and not shutil.which(words[0])))
        if is_absent and _PROGRAM.fullmatch(words[0]) and is_outside_program(words[0], manual):
            output = posixpath.basename(missing_path(complaint))
            if contains_word(complaint, words[0]) or (output and output in map(posixpath.basename, words)):
                return not_installed(words[0])
    return ""


def absent_interpreter(step: Step, manual: Manual) -> str:
    """A script's `#!` names a program of the system's. If that is only elsewhere, the path is at fault."""
    for each in (each for each in step.processes if not each.started):
        file = manual.package.files.get(within_skill(each.program, manual.package))
        named = file and file.executable and _SYSTEMS_INTERPRETER.match(file.text)
        if named and not shutil.which(named[1]):
            return not_installed(named[1])
    return ""


def unfetched(output: str, manual: Manual) -> str:
    """A pointer in place of a file that may have been read. A parser's error seldom names its file."""
    bundle = manual.bundle
    trees = [each.files for each in (bundle.main, *bundle.companions)] + [bundle.plugin_files, bundle.include]
    if not (paths := [path for tree in trees for path in pointers(tree)]):
        return ""
    found = [path for path in paths if contains_word(output, posixpath.basename(path))]
    complaint = complaint_in(output)
    if not (found or NO_INPUT_CAUSES.search(complaint) or USAGE.search(complaint)):
        shared = (file.text for path, file in bundle.plugin_files.items() if is_script_file(path, file))
        code = "\n".join([manual.code, *shared])
        commands = "\n".join(block.text for block in manual.blocks)
        found = [
            path
            for path in paths
            if contains_word(commands, posixpath.basename(path))
            # Code may build the name, or read all of a folder.
            or any(name and contains_word(code, name) for name in (stem(path), *path.split("/")[-2:]))
        ]
    return not_fetched(found[0]) if found else ""


def system_lack(output: str, manual: Manual) -> str:
    complaint = complaint_in(output)
    if "/skills/" in complaint.rpartition(": cannot open")[0].rpartition(" ")[2] or "Warning" in complaint:
        return ""  # a library that the skill ought to ship, or no failure at all
    what = next((what for what, words in _SYSTEM.items() if words.search(complaint)), "")
    # Python shows no lines of code that it read from its input.
    if _NO_LOGIN.match(complaint) and "getlogin(" in (manual.text if "<stdin>" in output else output):
        what = "a login name"
    if missing_module(complaint) in sys.stdlib_module_names:
        what = "a part of Python"
    for name in re.findall(r"\blib(?!rar)([a-z]{2,30})", complaint)[:3] if _WANTS.search(complaint) else ():
        if f"lib{name}" in manual.text and "ctypes" in manual.code and not ctypes.util.find_library(name):
            what = "a shared library"
    for name in map("".join, _OTHER_PACKAGE.findall(complaint)):
        is_shipped = any(stem(path) == posixpath.basename(name) for path in manual.package.files)
        if manual.mentions(name.replace("/", "::")) and not is_shipped:
            what = "a package that the skill asks for"
    return what and f"This machine lacks {what} ({complaint}). Provide it and run again."


def may_be_a_lack(step: Step) -> str:
    """The script only passed on a failure of something outside it, which it may or may not have misused."""
    complaint = complaint_in(step.output)
    failed = [each for each in step.processes if each.exit_code and each.parent is not None]
    if failed and _PASSED_ON.search(complaint) and "/skills/" not in path_run_by(failed[-1]):
        what = f"a newer `{posixpath.basename(failed[-1].program)}`, or something that it needs"
    elif _OF_THE_SYSTEM.match(path := missing_path(complaint)):
        what = f"`{path}`"
    elif name := next(filter(_SET_BY_THE_SYSTEM.fullmatch, variables_named(complaint)), ""):
        what = f"`{name}`"
    elif not (
        what := next((what for what, words in _LACK_OR_MISTAKE.items() if words.search(complaint)), "")
    ):
        return ""
    return f"The skill is wrong, or else the machine or the case's folder lacks {what} ({complaint})."


def git_lack(step: Step, policy: Policy) -> str:
    """A script gave up after git had failed, in a folder that is no repository or has no remote or commit."""
    scripts = [each for each in step.processes if each.exit_code and "/skills/" in path_run_by(each)]
    if not scripts or NO_INPUT_CAUSES.search(complaint := complaint_in(step.output)):
        return ""
    # 129 is git's status for a wrong usage.
    failed = [
        " ".join(each.arguments)
        for each in step.processes
        if posixpath.basename(each.program) == "git" and each.exit_code not in (0, 129, None)
    ]
    is_the_cause = "Traceback" not in step.output or re.search(r"\bgit\b|\braise\b", step.output)
    if "is not a git command" in step.output or not (
        (failed and is_the_cause) or re.search(r"(?i)\bgit (repo|work|check)", complaint)
    ):
        return ""
    places = (f"workspace/{'*/' * depth}.git" for depth in range(3))
    found = [each.relative_to(policy.root) for place in places for each in policy.root.glob(place)]
    lack = "" if found else "is no git repository"
    with suppress(OSError):
        configs = b"".join(files.read_file(policy.root, f"{each}/config", 1 << 16) for each in found)
        if found and b"[remote " not in configs and _OF_A_REMOTE.search(" ".join(failed)):
            lack = "has no git remote"
        elif found and not any((policy.root / each / "logs").exists() for each in found):
            lack = "has no git commit"
    return lack and f"A script of the skill's failed, and the case's folder {lack}. {FIXTURE}"
