"""Python that holds only on some Pythons: where text is UTF-8 by default, or from a certain version."""

import ast
import posixpath
import re
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from aeval.check.platforms import is_far_fetched, is_meant_for
from aeval.check.probing import Probe, ProbeResult, is_python, under_watch
from aeval.check.sightings import fault_at, line_at
from aeval.check.subject import Subject
from aeval.check.used import python_calls, python_nodes, scripts_in_use
from aeval.documented.manual import Documented
from aeval.grade.findings import Finding

_UTF8_MODE = re.compile(r"PYTHONUTF8|-X ?utf8")
_SETS_OUTPUT = re.compile(rf"reconfigure\(|PYTHONIOENCODING|TextIOWrapper\(|getwriter\(|{_UTF8_MODE.pattern}")
_PROSE = re.compile(
    r"(?i)(?<![a-z])(md|markdown|html?|jsonl|transcript|session|readme|srt|vtt|csv|template|prompt|report|content"
    r"|(?<!read_)(?<!write_)text)(?![a-z])|ensure_ascii=False"
)
_MACOS_PYTHON = 9
_STATED = re.compile(r"(?i)python(?:-version|_requires)?[^\w\n]{0,12}3\.(\d+)")
_OWN_PYTHON = re.compile(r"\b(uvx?|conda|poetry|pipx?|pip3|venv|docker)\b|requirements\.txt|version_info")
_NEWER = {
    r"(?m)^(?:import|from) (tomllib)\b": 11,
    r"(?m)^from (?:datetime|enum|typing) import .{0,200}\b(UTC|StrEnum|Self|NotRequired)\b": 11,
    r"\b(datetime\.UTC)\b": 11,
    r"(?m)^from (?:itertools|typing) import .{0,200}\b(pairwise|TypeAlias|ParamSpec|TypeGuard)\b": 10,
    r"dataclass\(.{0,40}\b((?:slots|kw_only)=True)": 10,
    r"\bzip\(.{0,200}\b(strict=(?:True|False))": 10,
}


def _fits(text: str) -> bool:
    return len(text.encode("cp1252", "ignore")) == len(text)


def needs_utf8_output(subject: Subject) -> Iterator[Finding]:
    """On Windows, Python writes cp1252 to a pipe, and an agent reads through one."""
    scripts = scripts_in_use(subject, "python")
    is_set = any(_SETS_OUTPUT.search(each.text) for each in scripts)
    for name, _, text in scripts:
        is_named = name.rpartition("/")[2] in subject.manual.text
        if _fits(text) or _SETS_OUTPUT.search(text) or (is_set and not is_named):
            continue
        if printed := next((each for each in _printed_texts(text) if not _fits(each[1])), None):
            yield from _unprintable(subject, name, *printed)


def _unprintable(subject: Subject, name: str, line: int, text: str) -> Iterator[Finding]:
    if not _SETS_OUTPUT.search(subject.manual.text) and is_meant_for(
        subject, "windows", subject.files[name].text
    ):
        title = (
            f"`{name}` prints `{next(each for each in text if not _fits(each))}`, which crashes it on Windows"
        )
        advice = 'Start it with `sys.stdout.reconfigure(encoding="utf-8")`.'
        sure = "windows" in subject.revision.platforms
        yield fault_at((name, line), "cp1252", title, advice, key=f"{name}: cp1252", sure=sure, slip="cp1252")


def _printed_texts(source: str) -> Iterator[tuple[int, str]]:
    """To standard output, with their lines. Standard error escapes what it can't encode."""
    for name, call in python_calls(source):
        given = call.args if name == "print" and all(each.arg != "file" for each in call.keywords) else []
        for part in (part for each in given for part in getattr(each, "values", [each])):
            if isinstance(part, ast.Constant) and isinstance(part.value, str):
                yield call.lineno, part.value


def with_windows_output(subject: Subject, tried: list[Documented]) -> Iterator[Probe]:
    """Runs a script again with cp1252 as its output, for what reaches `print` by way of a variable."""
    for name, entry in {each.tool: each for each in tried if is_python(subject.manual, each)}.items():
        text = subject.files[name].text
        if not _fits(text) and all(_fits(printed) for _, printed in _printed_texts(text)):
            request = replace(under_watch(subject.manual, entry, go_on=True), encoding="cp1252")
            for each in (request, *[replace(request, arguments=("--help",))] * ("argparse" in text)):
                yield Probe(each, partial(_judge_output, subject, name))


def _judge_output(subject: Subject, name: str, outcome: ProbeResult) -> Iterator[Finding]:
    source = subject.files[name].text
    if (
        outcome.status
        and "UnicodeEncodeError: 'charmap'" in outcome.output
        and not _SETS_OUTPUT.search(source)
    ):
        named = re.search(r"encode character '\\[uUx](\w+)'", outcome.output)
        sign = chr(int(named[1], 16)) if named else next(each for each in source if not _fits(each))
        yield from _unprintable(subject, name, line_at(source, max(0, source.find(sign))), sign)


def needs_utf8_files(subject: Subject) -> Iterator[Finding]:
    """With no `encoding`, Windows reads and writes text in its code page. That harms what people wrote."""
    for name, _, text in scripts_in_use(subject, "python"):
        lines = text.split("\n")
        for how, call in sorted(python_calls(text), key=lambda each: each[1].lineno):
            if not _is_in_default_encoding(how, call):
                continue
            around = " ".join(lines[call.lineno - 1 : (call.end_lineno or 0) + (how == "open")])
            is_escaped = "json.dump" in around and "ensure_ascii" not in around
            if is_escaped or not _PROSE.search(around):
                continue
            if _UTF8_MODE.search(subject.manual.text + text) or not is_meant_for(subject, "windows", text):
                break
            title = (
                f"`{name}` calls `{how.rpartition('.')[2]}` with no encoding, so Windows doesn't use UTF-8"
            )
            advice = 'Text beyond ASCII crashes it there, or is garbled. Pass `encoding="utf-8"`.'
            sure, key = "windows" in subject.revision.platforms, f"{name}: encoding"
            place, minor = (name, call.lineno), is_far_fetched(subject, "windows")
            yield fault_at(place, "encoding", title, advice, key=key, sure=sure, slip="files", minor=minor)
            break


def _is_in_default_encoding(name: str, call: ast.Call) -> bool:
    keywords = {each.arg: each.value for each in call.keywords}
    if keywords.keys() & {"encoding", None}:
        return False
    if name == "open":
        mode = keywords.get("mode") or next(iter(call.args[1:]), ast.Constant("r"))
        return isinstance(mode, ast.Constant) and "b" not in str(mode.value) and len(call.args) < 4
    if name.startswith("subprocess."):  # these print what people wrote, always as UTF-8
        return "text" in keywords and bool(call.args and re.match(r"\['gh'", ast.unparse(call.args[0])))
    return len(call.args) == {"read_text": 0, "write_text": 1}.get(name.rpartition(".")[2])


def needs_newer_python(subject: Subject) -> Iterator[Finding]:
    """Newer than the text says, or where it says nothing, than the one that macOS comes with."""
    for name, _, text in scripts_in_use(subject, "python"):
        if not (uses := sorted(_newer_uses(text), key=lambda use: (-use[0], use[1]))):
            continue
        needed, line, what = uses[0]
        own = f"{text}\n{subject.manual.text}"
        stated = [int(each) for each in _STATED.findall(own) or _stated_in_readmes(subject)]
        if (
            max(stated, default=0) >= needed
            or "version_info" in text
            or (not stated and _OWN_PYTHON.search(own))
        ):
            continue
        has = f"it is said to run on 3.{max(stated)}" if stated else f"macOS comes with 3.{_MACOS_PYTHON}"
        title = f"`{name}` needs Python 3.{needed} for `{what}`, and {has}"
        advice = "Do without it, or say which Python is needed."
        if "|" in what:
            advice = "Start it with `from __future__ import annotations`, or say which Python is needed."
        sure, key = not stated and "macos" in subject.revision.platforms, f"{name}: newer Python"
        yield fault_at((name, line), "old_python", title, advice, key=key, sure=sure, slip="version")


def _stated_in_readmes(subject: Subject) -> list[str]:
    """But for lines that are about other skills."""
    folders, versions = set(map(posixpath.basename, subject.skills)), []
    for line in filter(_STATED.search, subject.readmes.split("\n")):
        named = folders.intersection(re.findall(r"[\w-]+", line))
        versions += _STATED.findall(line) if not named or subject.skill.folder in named else []
    return versions


def _newer_uses(source: str) -> Iterator[tuple[int, int, str]]:
    """The minor version that each needs, its line and what it is."""
    for pattern, minor in _NEWER.items():
        if use := re.search(pattern, source):
            yield minor, line_at(source, use.start(1)), use[1]
    are_evaluated = not re.search(r"from __future__ import .{0,99}annotations", source)
    for node in python_nodes(source):
        if isinstance(node, ast.Match):
            yield 10, node.lineno, "match"
        hint = node.annotation if isinstance(node, ast.arg) else getattr(node, "returns", None)
        if hint and are_evaluated and any(isinstance(each, ast.BitOr) for each in ast.walk(hint)):
            yield 10, hint.lineno, ast.unparse(hint)[:60]
