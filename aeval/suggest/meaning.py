"""Whether two words or paths mean the same. That one is accepted doesn't show it."""

import posixpath
import re
from collections.abc import Container
from functools import cache
from itertools import takewhile
from operator import eq

from aeval.fixes import Fix, added_by, removed_by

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
    *("out", "dir", "conf", "config", "env", "max", "repo", "num", "dest", "lang", "len"),
    *("param", "arg", "doc", "info", "ref", "spec", "sep", "delim", "ext", "stat"),
}
_LONG_FORMS = re.compile(
    r"(output|configuration|config|environment|maximum|repository|directory|number|destination|language"
    r"|length|parameter|argument|document|information|reference|specification|separator|delimiter"
    r"|extension|statistic)s?"
)
_NAME_A_FILE = {"in", "input", "out", "output", "config", "source", "template", "report"}
"""With any other, `-file` changes what the value is, as in `--password` and `--password-file`."""
_COMMENT = re.compile(r"(?m)(^|\s)(#|//).*")
_TOKEN = re.compile(r"\w+|[-<>=!+*/%&|^$~]+|\S")
_KEYWORDS = ("import", "from", "as", "require", "const", "let", "then", "do", "done", "fi", "esac")
_ANY_FOLDER = re.compile(
    r"skills?|plugins?|claude|dir|folder|root|home|base|path|to|this|my|repo|work|dev|src"
)
_PLAIN_FOLDER = re.compile(
    r"\.{0,2}|scripts?|bin|tools?|utils?|helpers?|src|lib|hooks|ref(erence)?s?|docs?|guides?|assets?|resources?"
    r"|templates?|data|skills|\.claude"
)
"""These say what kind of file is in them. Any other may say what it is for, as `dev` and `gcp` do."""
_ONE_KIND = (
    {".js", ".mjs", ".cjs"},
    {".sh", ".bash"},
    {".yml", ".yaml"},
    {".md", ".markdown"},
    {".htm", ".html"},
)


def is_contrary(old: str, new: str) -> bool:
    """One is the other's opposite, or the same thing in another unit."""
    parts = [parts_of(word) for word in (old, new)]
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
    if _marks(old) != _marks(new):
        return False
    if re.fullmatch(r"-\w{1,3}", old) or re.fullmatch(r"-\w{1,3}", new):
        return old.lstrip("-–—") == new.lstrip("-")  # `-d` and `-D` are two options
    ours, theirs = parts_of(old), parts_of(new)
    if "".join(ours) == "".join(theirs):
        return _bits_or_bytes(old) == _bits_or_bytes(new)
    if is_contrary(old, new):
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


def is_same_path(old: str, new: str, plain: Container[str] = ()) -> bool:
    """Plainly one file, under a wrong suffix or in a wrong folder. The `plain` folders say nothing either."""
    (ours, suffix), (theirs, new_suffix) = (posixpath.splitext(each.lower()) for each in (old, new))
    if suffix not in {"", new_suffix} and not any({suffix, new_suffix} <= kind for kind in _ONE_KIND):
        return False

    def telling(path: str) -> list[str]:
        *folders, name = path.split("/")
        return [*(each for each in folders if not _PLAIN_FOLDER.fullmatch(each) and each not in plain), name]

    ones, others = telling(ours), telling(theirs)
    return len(ones) == len(others) and all(map(is_slip, ones, others))


def names_something_else(folder: str, ours: str) -> bool:
    """A folder's or a variable's name has a word of its own, and none of those in `ours`."""
    telling = {part for part in parts_of(folder) if not _ANY_FOLDER.fullmatch(part)}
    return bool(telling) and telling.isdisjoint(parts_of(ours))


def share_kept(fix: Fix) -> float:
    """How many words it puts in, for each that it takes out. Comments don't count."""
    added, removed = (
        len(re.findall(r"[\w-]+", _COMMENT.sub("", text))) for text in (added_by(fix), removed_by(fix))
    )
    return added / removed if removed else 1


def only_respells(fix: Fix, rest: str, complaint: str) -> bool:
    """In code that crashes, it takes out only slips, and adds only what the `rest` of the skill still names.

    An English word is a slip too if the `complaint` has it, since it then means nothing to the program.
    """
    added, removed = (_TOKEN.findall(_COMMENT.sub("", text)) for text in (added_by(fix), removed_by(fix)))
    slips = {
        old: new
        for old in set(removed) - set(added)
        for new in set(added)
        if is_slip(old, new) or (_is_a_slip_in_code(old, new) and old in _TOKEN.findall(complaint))
    }
    in_order = iter(added)
    is_all_kept = all(slips.get(each, each) in in_order for each in removed)
    known = {*_TOKEN.findall(rest), *_KEYWORDS, *slips.values()}
    return is_all_kept and all(each in known for each in added if each[0].isalnum())


def parts_of(word: str) -> list[str]:
    return [part.lower() for part in re.findall(r"[A-Z]?[^\W_A-Z]+|[A-Z]+", word)]


def _marks(word: str) -> list[str]:
    """Its punctuation, less an option's dashes and those between its parts, and its numbers, as in `10M`."""
    return re.findall(r"^-+(?=\d)|\d++(?:[A-Za-z]\b)?|[^\w–—-]", word)


def _abbreviates(short: str, long: str) -> bool:
    is_customary = short.removesuffix("s") in _SHORT_FORMS and bool(_LONG_FORMS.fullmatch(long))
    return is_customary and long.startswith(short.removesuffix("s"))


def _in_american(word: str) -> str:
    return re.sub(r"(?<=\w{3}[iy])s(?=e[drs]?$|ation|ing$)", "z", word)


def _bits_or_bytes(word: str) -> list[str]:
    """`Mb` isn't `MB`, and `mb` could be either."""
    return re.findall(r"(?i)(?<![a-z])[kmgt]i?b(?:ps)?(?![a-z])", word)


def _is_a_slip_in_code(old: str, new: str) -> bool:
    return _is_one_slip_apart(old, new) and _marks(old) == _marks(new) and not is_contrary(old, new)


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
    Short jargon is often a real word with a letter more, as `docx` is, or less its last, as `scala` is.
    """
    if one in _english() or _UNITS.fullmatch(one) or one.removesuffix("s") in _SHORT_FORMS:
        return False
    if sorted(one) == sorted(other):
        return True
    is_left_out = len(one) < len(other) and not other.startswith(one)
    return other in _english() and (len(one) > 5 or is_left_out or set(one) == set(other))


@cache
def _english() -> Container[str]:
    from spellchecker import SpellChecker  # slow to load, and seldom needed

    return SpellChecker().word_frequency.dictionary
