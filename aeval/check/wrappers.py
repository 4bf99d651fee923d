"""What a shell script asks of another shipped script, on a line that no probe may reach."""

import posixpath
import re
from collections.abc import Iterator

from aeval.check.interface import PASSES_ON
from aeval.check.own_paths import own_calls
from aeval.check.sightings import fault_at
from aeval.check.subject import Subject
from aeval.check.used import Script, every_script, reached_from
from aeval.grade.findings import Finding

_HAS_ACTIONS = re.compile(r'\.add_parser\(\s*["\']|\bcase "?\$\{?1\b')
_MAKES_NAMES = re.compile(r"""\.add_(?:parser|argument)\(\s*+(?!["'])|(?m:^[ \t]*[^\s*)]+\*\))""")
_OPTION = re.compile(r"--(?:no-)?([a-z][a-z\d-]+)(?:=.*)?")


def unknown_words(subject: Subject) -> Iterator[Finding]:
    scripts = {each.name: each for each in every_script(subject)}
    for caller in scripts.values():
        if subject.skill.is_plugin and subject.other_skill_at(subject.in_repository(caller.name)):
            continue  # the skill that holds it is told
        for line, path, words in own_calls(caller, "." * subject.skill.is_plugin):
            callee = scripts.get(posixpath.normpath(path))
            if words and callee and callee != caller and (word := _unknown(subject, caller, callee, words)):
                title = f"`{caller.name}` calls `{callee.name}` with `{word}`, which it doesn't seem to have"
                advice, key = "Nothing in its code has that name.", f"{callee.name}: {word}"
                yield fault_at((caller.name, line), "interface", title, advice, key=key)


def _unknown(subject: Subject, caller: Script, callee: Script, words: list[str]) -> str:
    used = (each.text for each in reached_from(subject, callee.text) if each != caller)
    code = "\n".join([callee.text, *used])
    if _MAKES_NAMES.search(code):
        return ""
    names = {}
    if _HAS_ACTIONS.search(callee.text) and re.fullmatch(r"[a-z][a-z_-]+", words[0]):
        names[words[0]] = words[0]
    if "--" in callee.text and not PASSES_ON.search(callee.text):
        names |= {word.partition("=")[0]: it[1] for word in words if (it := _OPTION.fullmatch(word))}
    code = code.replace("-", "_") + " help"
    return next((word for word, name in names.items() if name.replace("-", "_") not in code), "")
