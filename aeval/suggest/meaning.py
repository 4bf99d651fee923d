"""Whether two words of a command mean the same. That one is accepted doesn't show it."""

import posixpath
import re
from collections.abc import Container, Iterator
from difflib import SequenceMatcher
from functools import cache
from itertools import takewhile
from operator import eq

from aeval.documented.manual import Documented, Manual
from aeval.fixes import Fix, added_by, removed_by
from aeval.patches import Edit

_UNITS = re.compile(
    r"[nmu]?s|secs?|(milli|micro)?seconds?|millis|m|mins?|minutes?|h|hrs?|hours?|d|days?|weeks?|months?|years?"
    r"|[kmgt]?i?b|(kilo|mega|giga)?bytes?|bits?|px|pt|[mck]m|inch(es)?|pct|percent|deg|rad|k?g|lbs?|lines|words|chars"
    r"|[kmg]?bps|[mun]secs?"
)
_NEGATING = ("no", "non", "not", "un", "de", "dis", "a", "u", "in", "anti", "skip", "without")
_OPPOSED = [
    *(("min", "max"), ("in", "ex"), ("in", "out"), ("in", "de"), ("en", "de"), ("en", "dis"), ("im", "ex")),
    *(("up", "down"), ("upper", "lower"), ("pre", "post"), ("a", "de"), ("first", "last"), ("old", "new")),
    *(
        ("start", "stop"),
        ("start", "end"),
        ("add", "remove"),
        ("add", "delete"),
        ("keep", "drop"),
        ("on", "off"),
    ),
    *(
        ("read", "write"),
        ("get", "set"),
        ("push", "pull"),
        ("before", "after"),
        ("allow", "deny"),
        ("from", "to"),
    ),
    *(("dryrun", "force"), ("dryrun", "apply"), ("quiet", "verbose"), ("create", "delete"), ("show", "hide")),
]
# The start of a word is as often another word, as `for` is of `force`, so only customary short forms count.
_SHORT_FORMS = {
    *("out", "dir", "conf", "config", "env", "max", "repo", "num", "col", "dest", "lang", "len", "desc"),
    *("param", "arg", "doc", "info", "ref", "spec", "sep", "delim", "ext", "ver", "temp", "stat"),
}
_LONG_FORMS = re.compile(
    r"(output|configuration|config|environment|maximum|repository|directory|number|column|destination|language"
    r"|length|description|parameter|argument|document|information|reference|specification|separator|delimiter"
    r"|extension|version|temporary|statistic)s?"
)
_NAME_A_FILE = {"in", "input", "out", "output", "config", "log", "source", "template", "report"}
"""With any other, `-file` changes what the value is, as in `--password` and `--password-file`."""
_WORD = re.compile(r"""[^\s`=|{}\[\]()"',;]+""")
_COMMENT = re.compile(r"(?m)(^|\s)(#|//).*")


def is_contrary(old: str, new: str) -> bool:
    """One is the other's opposite, or the same thing in another unit."""
    parts = [_parts(word) for word in (old, new)]
    differing = [[part for part in ours if part not in theirs] for ours, theirs in (parts, parts[::-1])]
    if all(differing) and all(_UNITS.fullmatch(part) for side in differing for part in side):
        return True
    for one, other in (map("".join, differing), map("".join, differing[::-1])):
        if (not other and one in _NEGATING) or (other and any(one == start + other for start in _NEGATING)):
            return True
        if any(
            one.startswith(a) and other.startswith(b) and one[len(a) :] == other[len(b) :]
            for a, b in _OPPOSED
        ):
            return True
    return False


def is_slip(old: str, new: str) -> bool:
    """Plainly the same word, misspelt or cut short."""
    if re.fullmatch(r"-\w", old) and re.fullmatch(r"-\w", new):
        return old == new  # `-d` and `-D` are two options
    ours, theirs = _parts(old), _parts(new)
    if "".join(ours) == "".join(theirs):
        return _bits_or_bytes(old) == _bits_or_bytes(new)
    if not _is_comparable(old, new):
        return False
    is_option = new.startswith("-")
    ours, theirs = (
        each[:-1] if is_option and each[-1:] in (["file"], ["path"]) and _NAME_A_FILE & {*each[-2:]} else each
        for each in (ours, theirs)
    )
    return len(ours) == len(theirs) and all(
        _in_american(one) == _in_american(other)
        or (_is_one_slip_apart(one, other) and _is_the_misspelt_one(one, other))
        or (is_option and _abbreviates(*sorted((one, other), key=len)))
        for one, other in zip(ours, theirs, strict=True)
    )


def replaced_words(manual: Manual, fix: Fix) -> Iterator[tuple[Documented, str, str]]:
    """The documented scripts, actions and options that it changes, each with its new word, if any."""
    for part in (part for part in fix if part.path in manual.page_names):
        for edit in part.edits:
            lines = range(edit.start, edit.start + len(edit.old))
            fixed = {
                word: entry
                for entry in manual.commands
                if entry.file == part.path
                and entry.line < lines.stop
                and entry.block.line_of(entry.command.end) >= lines.start
                for word in _fixed_words(entry)
            }
            yield from ((fixed[was], was, now) for was, now in _replacements(edit) if was in fixed)


def replaced_files(manual: Manual, fix: Fix) -> Iterator[tuple[str, str]]:
    """The names of files that it changes anywhere in the text, as in a link."""
    edits = (edit for part in fix if part.path in manual.page_names for edit in part.edits)
    return (pair for edit in edits for pair in _replacements(edit) if re.search(r"\w\.\w", pair[0]))


def _replacements(edit: Edit) -> Iterator[tuple[str, str]]:
    old, new = ([*map(_name, _WORD.findall("".join(each)))] for each in (edit.old, edit.new))
    for _, i, j, k, m in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        gone = [word for word in old[i:j] if word not in new]
        come = [word for word in new[k:m] if word not in old] + [""] * len(gone)
        yield from zip(gone, come, strict=False)


def share_kept(fix: Fix) -> float:
    """How many words it puts in, for each that it takes out. Comments don't count."""
    added, removed = (
        len(re.findall(r"[\w-]+", _COMMENT.sub("", text))) for text in (added_by(fix), removed_by(fix))
    )
    return added / removed if removed else 1


def only_respells(fix: Fix) -> bool:
    """Each word that it takes out of code that crashes is a slip for one that it puts in.

    There an English word is a slip like any other, since the program has shown that it means nothing to it.
    """
    added, removed = (set(re.findall(r"\w+", _COMMENT.sub("", t))) for t in (added_by(fix), removed_by(fix)))
    return all(
        any(is_slip(old, new) or (_is_one_slip_apart(old, new) and _is_comparable(old, new)) for new in added)
        for old in removed - added
    )


def differs_only_in(before: str, now: str, words: list[str]) -> bool:
    """Whether two versions of a script are the same but for these words, in any of their spellings."""
    renamed = {part for word in words for part in _parts(word)}
    ours, theirs = (
        [
            token
            for token in re.findall(r"[^\W_]+|[^\w\s-]", _COMMENT.sub("", text).lower())
            if token not in renamed
        ]
        for text in (before, now)
    )
    return ours == theirs


def _fixed_words(entry: Documented) -> list[str]:
    words = [each.value for each in entry.arguments if each.is_option or each.is_name]
    return [*words, _name(entry.call.script.value)] if entry.place else words


def _name(word: str) -> str:
    """Without its folders, so that two paths to one file compare as the same word."""
    return posixpath.basename(word)


def _parts(word: str) -> list[str]:
    return [part.lower() for part in re.findall(r"[A-Z]?[^\W_A-Z]+|[A-Z]+", posixpath.splitext(word)[0])]


def _abbreviates(short: str, long: str) -> bool:
    is_customary = short.removesuffix("s") in _SHORT_FORMS and bool(_LONG_FORMS.fullmatch(long))
    return is_customary and long.startswith(short.removesuffix("s"))


def _in_american(word: str) -> str:
    return re.sub(r"(?<=\w{3}[iy])s(?=e[drs]?$|ation|ing$)", "z", word)


def _bits_or_bytes(word: str) -> list[str]:
    """`Mb` isn't `MB`, and `mb` could be either."""
    return re.findall(r"(?i)(?<![a-z])[kmgt]i?b(?:ps)?(?![a-z])", word)


def _is_comparable(old: str, new: str) -> bool:
    return not is_contrary(old, new) and re.findall(r"\d+", old) == re.findall(r"\d+", new)


def _is_one_slip_apart(one: str, other: str) -> bool:
    """In a short word, another letter makes another word, as `list` and `lint`."""
    same = sum(takewhile(bool, map(eq, one, other)))
    a, b = one[same:], other[same:]
    if not same or max(len(one), len(other)) < 4:
        return False
    swapped = a[:2] == b[1::-1] and a[2:] == b[2:]
    return swapped or a[1:] == b or b[1:] == a or (len(one) > 6 and a[1:] == b[1:])


def _is_the_misspelt_one(one: str, other: str) -> bool:
    """Whoever wrote a real word meant it.

    A dictionary knows no jargon, such as `json` and `jsonl`. Between two such, only swapped letters count.
    """
    if one in _english() or _UNITS.fullmatch(one) or one.removesuffix("s") in _SHORT_FORMS:
        return False
    return other in _english() or sorted(one) == sorted(other)


@cache
def _english() -> Container[str]:
    from spellchecker import SpellChecker  # slow to load, and seldom needed

    return SpellChecker().word_frequency.dictionary
