"""Starts every script that a skill ships, and asks it for its help. What no command runs is only advice."""

import ast
import posixpath
import re
import shlex
import sys
import warnings
from collections.abc import Collection, Iterator
from functools import partial

from msgspec.structs import replace

from aeval.check.crashes import bare_percent, doubled_percents, judge_failure
from aeval.check.declared import Declared
from aeval.check.imports import judge_import
from aeval.check.probing import Probe, ProbeRequest, ProbeResult, under_watch
from aeval.check.sightings import fault_at, line_at
from aeval.check.subject import Subject
from aeval.check.used import NOT_RUN, is_shell_throughout
from aeval.documented.calls import Place, split_call
from aeval.documented.manual import Documented
from aeval.documented.markdown import Block
from aeval.documented.shell import parse
from aeval.grade.findings import Finding
from aeval.grade.observed.versions import too_old
from aeval.paths import stem

_TYPESCRIPT = (".ts", ".mts", ".cts")
_GIVEN_BY_RUNNERS = {"require", "module", "exports", "__dirname", "__filename", "Bun", "Deno"}
_A_PROGRAM = re.compile(r"\.(py|sh)$|^((scripts|bin)/)?[^/]+$")
_COMMON_JS = re.compile(r"(?m)^(?:(?:const|let|var) [^=\n]{1,200}= |if \()?(require)(?:\(|\.main)")


def shipped_scripts(subject: Subject, *suffixes: str) -> list[str]:
    """Not its tests, nor what it holds for its reader to copy."""
    files = subject.files
    return [
        name
        for name in files
        if name.endswith(suffixes)
        and not files[name].link
        and not name.startswith("../")
        and not NOT_RUN.search(name)
    ]


def uncompilable(subject: Subject) -> Iterator[Finding]:
    """Python modules, which aren't started by themselves, and `require` in what can only be an ES module."""
    for name in shipped_scripts(subject, ".py"):
        error = _is_a_module(subject, name) and _syntax_error(subject.files[name].data)
        if error and not too_old("SyntaxError", 'File "', subject.manual):
            advice = (
                f"{error.msg}. This is Python 3.{sys.version_info.minor}; if it needs a newer one, say which."
            )
            yield fault_at(
                (name, error.lineno or 1), "crash", f"`{name}` doesn't compile", advice, key=f"{name}: syntax"
            )
    for name in shipped_scripts(subject, ".mts"):
        text = subject.files[name].text
        if (
            (use := _COMMON_JS.search(text))
            and "createRequire" not in text
            and "bun " not in subject.manual.text
        ):
            title, advice = (
                f"`{name}` uses `require`, which an ES module doesn't have",
                "It throws a ReferenceError.",
            )
            yield fault_at(
                (name, line_at(text, use.start(1))), "crash", title, advice, key=f"{name}: require"
            )


def _syntax_error(source: bytes) -> SyntaxError | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(source)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError):
        pass
    return None


def _is_a_module(subject: Subject, name: str) -> bool:
    text = subject.files[name].text
    if name.endswith("__.py") or re.search(r"(?m)^from \.", text):
        return True
    in_package = posixpath.join(posixpath.dirname(name), "__init__.py") in subject.files
    return "__main__" not in text and (
        in_package
        or bool(re.search(rf"(import|from) [\w.]{{0,99}}\b{re.escape(stem(name))}\b", subject.manual.code))
    )


def starts(subject: Subject, tried: list[Documented], among: Collection[str]) -> Iterator[Probe]:
    documented = {entry.tool: entry for entry in tried}
    declared = Declared(subject)
    for name in shipped_scripts(subject, ".py", ".sh", ".js", ".mjs", ".cjs", *_TYPESCRIPT):
        text, path = subject.files[name].text, shlex.quote(name)
        has_help = bool(re.search(r"argparse|import click|--help", text))
        if name not in among or (name in documented and (not has_help or documented[name].call.module)):
            continue
        if name.endswith(".py"):
            if name not in documented and _is_a_module(subject, name):
                continue
            entry = _as_if_documented(name, "python3", has_help)
            request = under_watch(subject.manual, entry, go_on=False)
        elif name.endswith(".sh"):
            if not is_shell_throughout(text) or not re.match(r"#!.{0,40}\b(ba)?sh\b|[^#]|#[^!]", text):
                continue
            entry = _as_if_documented(name, "bash", has_help)
            request = ProbeRequest(shell=f"bash -n {path}" + f" && bash {path} --help" * has_help)
        else:
            entry = _as_if_documented(name, "node", has_help)
            command = f"node {path} --help" if has_help else f"node --check {path}"
            if name.endswith(_TYPESCRIPT):  # from Node 22.6
                command = f"node --experimental-strip-types --no-warnings {path} {'--help' * has_help}"
            request = ProbeRequest(shell=command)
        subject.effort.scripts.add(name)
        yield Probe(request, partial(_judge, subject, declared, entry, name in documented))


def _as_if_documented(name: str, runner: str, with_help: bool) -> Documented:
    text = shlex.join([runner, name, *["--help"] * with_help])
    command = parse(text)[0]
    call = split_call(command.words)
    assert call
    block = Block(file=name, line=1, text=text, language="bash")
    return Documented(block=block, command=command, call=call, place=Place("relative", name), path=name)


def _judge(
    subject: Subject, declared: Declared, entry: Documented, is_documented: bool, outcome: ProbeResult
) -> Iterator[Finding]:
    """Only what would have blocked, had the text run the script in this way."""
    name = entry.tool
    unknown = re.search(r"ReferenceError: (\w+) is not defined", outcome.output)
    if unknown and unknown[1] in {"window", "document"}:
        return  # it is for a browser
    if "unexpected token `newline'" in outcome.output:
        return  # a line ends in a `<placeholder>`, so it is a list of commands to copy from
    if name.endswith(_TYPESCRIPT) and (
        not unknown or (unknown[1] in _GIVEN_BY_RUNNERS and name[-4:] != ".mts")
    ):
        return  # it may be written for a runner that does more than strip types
    imports = [judge_import(subject, declared, entry, each) for each in outcome.absent if not is_documented]
    # We don't know how it is meant to be started, which decides whether it finds its own modules.
    faults = [each for each in imports if each and each.symptom.defect == "dependency"]
    # A documented script's other failures have been seen with its own arguments.
    is_new = not is_documented or re.search(r"format|must be real|not enough arg", outcome.output)
    if outcome.status and not outcome.refusal and "Cannot find" not in outcome.output and is_new:
        faults += filter(None, [_bad_help(subject, name, outcome) or judge_failure(subject, entry, outcome)])
    for fault in faults:
        if fault.proven:
            title = fault.symptom.title.replace("fails when it is run as documented", "doesn't start")
            title = title.replace("doesn't run as documented", "doesn't start")
            key = f"{name}: require" if "require is not defined" in outcome.output else fault.symptom.key
            if "SyntaxError" in outcome.output:  # one cause, however many scripts import that file
                key = f"{fault.symptom.file}: syntax"
            symptom = replace(fault.symptom, entry=None, title=title, key=key)
            # Other JavaScript may be for a browser, a bundler or a host's own engine.
            is_a_program = is_documented or _A_PROGRAM.search(name) or subject.files[name].data[:2] == b"#!"
            yield replace(fault, symptoms=[symptom], proven=False, minor=not is_a_program)


def _bad_help(subject: Subject, name: str, outcome: ProbeResult) -> Finding | None:
    text = subject.files[name].text
    if not re.search(
        r"(Value|Type)Error: .{0,99}(format|must be real number|not enough arg)", outcome.output
    ):
        return None
    if not (bare := bare_percent(text)):
        return None
    advice = "A `%` in an option's help must be `%%`. From Python 3.14 every call fails."
    place, title = (name, line_at(text, bare.start())), f"`{name} --help` crashes"
    return fault_at(
        place, "crash", title, advice, key=f"{name}: help", sure=True, cure=doubled_percents(subject, name)
    )
