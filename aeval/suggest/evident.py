"""Fixes that follow from a symptom alone, with no agent's correction to go by."""

import heapq
import itertools
import posixpath
import re
from collections.abc import Callable, Iterator
from itertools import islice

from aeval.differences import tree_differences
from aeval.documented.calls import RUNNERS
from aeval.documented.manual import Documented, Manual, contains_word
from aeval.documented.slots import similarity
from aeval.examine.frontmatter import mend_frontmatter
from aeval.fixes import Fix, with_texts
from aeval.grade.findings import Finding
from aeval.grade.symptoms import Symptom, unknown_words
from aeval.paths import stem
from aeval.records.layout import WORKSPACE
from aeval.records.skill import File
from aeval.shrink import shrink
from aeval.suggest import rewording
from aeval.suggest.meaning import is_slip
from aeval.suggest.rewording import reworded

_GUESSES = 8
_MAX_STALE_WORDS = 6


def certain(manual: Manual, symptom: Symptom) -> Fix:
    """The fix for a symptom that can be mended in only one way. Empty for any other."""
    files, entry = manual.package.files, symptom.entry
    if symptom.defect == "setup" and entry and (setting := manual.unexported(symptom.subject, entry)):
        return reworded(manual, [rewording.prefixed(setting, "export ")])
    if symptom.defect not in {"mode", "line_endings"} or symptom.file not in files:
        return []
    old = files[symptom.file]
    unix = old.data.replace(b"\r\n", b"\n")
    new = File(unix, old.executable or symptom.defect == "mode")
    return tree_differences(files, files | {symptom.file: new})


def nearest(manual: Manual, finding: Finding, works: Callable[[Fix], bool]) -> Iterator[Fix]:
    """The likeliest valid action, option, file or interpreter."""
    symptom = finding.symptom
    entry = symptom.entry
    if not entry or not entry.place:
        return
    if symptom.defect == "interface" and symptom.file not in manual.pages:
        yield from _nearest_in_code(manual, symptom, works)
    elif symptom.defect == "interface":
        yield from _nearest_words(manual, finding)
    elif symptom.defect == "path" and not entry.place.found:
        for file in finding.renames.get(entry.tool) or _nearest_files(manual, entry.tool):
            yield reworded(manual, rewording.renamed_script(manual, entry, file))
    elif symptom.defect == "path":
        for file in _nearest_files(manual, symptom.subject):
            yield reworded(manual, rewording.renamed_word(manual, entry, symptom.subject, file))
    elif symptom.defect in {"interpreter", "mode"} and entry.tool in manual.package.files:
        shebang = re.match(r"#!\S{,99}?(?:env +)?(\w[\w.]{,30})\s", manual.package.files[entry.tool].text)
        by_suffix = RUNNERS.get(posixpath.splitext(entry.tool)[1])
        for runner in dict.fromkeys(filter(None, [shebang and shebang[1], by_suffix])):
            yield reworded(manual, rewording.other_runner(manual, entry, runner))
    elif symptom.defect == "setup" and (folder := _unmade_folder(manual, symptom)):
        yield reworded(manual, rewording.making_folder(entry, folder))


def _unmade_folder(manual: Manual, symptom: Symptom) -> str:
    """One in the project that the skill names. `~`, `{out}` or `None` comes of a path built wrongly."""
    folder = posixpath.dirname(posixpath.normpath(symptom.subject.removeprefix(f"{WORKSPACE}/")))
    if not re.fullmatch(r"[\w.][\w ./-]*", folder):
        return ""
    in_text = (contains_word(manual.text, name) for name in folder.split("/"))
    in_code = (re.search(rf"""["'/=]{re.escape(name)}\b""", manual.code) for name in folder.split("/"))
    return folder if all(map(any, zip(in_text, in_code, strict=True))) else ""


def _nearest_in_code(manual: Manual, symptom: Symptom, works: Callable[[Fix], bool]) -> Iterator[Fix]:
    """For a wrong name in a wrapper or in configuration: the names that the refusal itself offers."""
    files, old = manual.package.files, symptom.subject
    offered = {
        word
        for word in re.findall(r"-{0,2}[A-Za-z][\w-]*", symptom.happened.partition(old)[2])
        if manual.knows(word)
    }
    for new in sorted(offered, key=lambda word: (-similarity(old, word), word))[:4] if old else ():
        text = re.sub(rf"(?<![\w-]){re.escape(old)}(?![\w-])", new, files[symptom.file].text)
        fix = with_texts(files, {symptom.file: text})
        # On another line the word may be another program's, as in `git push`.
        yield (shrink(fix, works) or []) if len(fix) > 1 else fix


def _nearest_files(manual: Manual, path: str) -> list[str]:
    def likeness(file: str) -> float:
        same_kind = posixpath.splitext(path)[1] in {"", posixpath.splitext(file)[1]}
        same_folder = posixpath.dirname(path) == posixpath.dirname(file)
        return similarity(stem(path), stem(file)) + 0.3 * same_kind + 0.2 * same_folder

    return heapq.nlargest(3, (file for file in manual.package.files if likeness(file) >= 0.6), key=likeness)


def _nearest_words(manual: Manual, finding: Finding) -> Iterator[Fix]:
    """Each fix replaces all the stale words, no two with the same. The likeliest combinations come first."""
    stale = _stale_words(manual, finding)[:_MAX_STALE_WORDS]
    ranked = [list(enumerate(_replacements(manual, finding, entry, word))) for word, entry in stale]
    distinct = (each for each in itertools.product(*ranked) if len({new for _, new in each}) == len(each))
    for choice in heapq.nsmallest(_GUESSES, distinct, key=lambda each: sum(rank for rank, _ in each)):
        changes = (
            change
            for (old, entry), (_, new) in zip(stale, choice, strict=True)
            for change in rewording.renamed_word(manual, entry, old, new)
        )
        yield reworded(manual, changes)


def _replacements(manual: Manual, finding: Finding, entry: Documented, word: str) -> list[str]:
    """First what the agent used, and what is plainly the same word."""
    nearest = nearest_words(manual, entry, word, finding.symptom.happened)
    beside = {each.value for each in entry.arguments} | {"--help", "-h"}
    valid = sorted(finding.renames.get(word, []), key=lambda each: -similarity(word, each))
    words = [
        each for each in dict.fromkeys(nearest + valid) if each not in beside and (not valid or each in valid)
    ]
    slips = [each for each in words if is_slip(word, each)]
    if len(slips) > 1:  # either could be meant
        return [each for each in slips if each in finding.worked]
    return sorted(words, key=lambda each: (each not in finding.worked, each not in slips))[:4]


def _stale_words(manual: Manual, finding: Finding) -> list[tuple[str, Documented]]:
    symptom = finding.symptom
    if finding.renames:
        return [
            (word, e)
            for word in finding.renames
            for e in [*(e for e in finding.entries if word in e.text)][:1]
        ]
    stale: dict[str, Documented] = {}
    for entry in finding.entries:
        action = next((a.value for a in entry.arguments if not a.is_option and not a.after), "")
        words = [
            word
            for word in unknown_words(manual, entry)
            if word.startswith("-") or word in {action, symptom.subject}
        ]
        stale |= dict.fromkeys(words, entry)
    if symptom.subject and symptom.entry and not stale:
        stale[symptom.subject] = symptom.entry
    return list(stale.items())


def nearest_words(manual: Manual, entry: Documented, word: str, complaint: str = "") -> list[str]:
    """The script's options or actions that `word` most resembles. One that the text lacks is likelier."""
    script = manual.package.files.get(entry.tool)
    source = script.text if script else manual.code
    present = (
        _options_in(source) if word.startswith(tuple("-–—")) else set(re.findall(r"[A-Za-z][\w-]*", source))
    )
    offered = _actions_in(source) | set(re.findall(r"[\w-]+", complaint.partition(word)[2]))
    used = {each.value for other in manual.tools if other.tool == entry.tool for each in other.call.arguments}
    described = re.findall(r"\w+", f"{entry.block.lead} {entry.block.heading}".lower())

    def likelihood(each: str) -> float:
        return (
            similarity(word, each)
            + 0.6 * (each in offered)
            + 0.2 * (each in described)
            - 0.5 * (each in used)
        )

    # Each `knows` searches all the code, so it is asked of the likeliest words only.
    ranked = sorted(sorted(present - {word}), key=likelihood, reverse=True)
    return list(islice((each for each in ranked if each in offered or manual.knows(each)), 4))


def _options_in(source: str) -> set[str]:
    keys = re.findall(r"""(?<![\w-])([\w-]++)["']?: *\{ *type""", source)  # Node's parseArgs
    return {*re.findall(r"(?<![\w-])--?[A-Za-z][\w-]*", source), *(f"--{key}" for key in keys)}


def _actions_in(source: str) -> set[str]:
    """Subparsers, the branches of a `case` or `switch`, and argparse's choices."""
    branches = re.findall(
        r"""add_parser\(\s*["']([\w-]+)|^[ \t]*([\w-]+)\)|case ["']([\w-]+)""", source, re.MULTILINE
    )
    choices = " ".join(re.findall(r"choices *= *[\[({][^\])}]*", source))
    return {*itertools.chain(*branches), *re.findall(r"[\w-]+", choices)}


def frontmatter_fix(name: str, manifest: File) -> Fix:
    return tree_differences(
        {name: manifest}, {name: File(mend_frontmatter(manifest.data), manifest.executable)}
    )
