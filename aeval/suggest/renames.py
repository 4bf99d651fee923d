"""The one test of "only renamed or moved". Likeness is none: files for two jobs may share a pattern."""

import re
from collections.abc import Mapping

from aeval.documented.manual import PAGE_SUFFIXES
from aeval.suggest.meaning import parts_of

_REACH = 300
_TOKEN = re.compile(r"\.?[\w\0-]+")
_FOR_READERS = re.compile(
    r"""(?m)^[ \t]*+(#(?!!)|//).*|[ \t]#[^"'\n]*+$"""
    r"""|\b(help|description|metavar|prog)=("[^"\n]*+"|'[^'\n]*+')"""
    r'''|(?:\A(?:#!.*\n)?|(?<=:\n))\s*+"""[^"]*+"""'''
)
"""Comments, help and docstrings."""

# Each of these is searched for in the text around a name, which has `\0` in the name's place.
_HANDED_ON = re.compile(
    r"(?m)(?:^|[);&|])[ \t]*+(?!(?:echo|printf|(?:el)?if|case|def|function|return|local|const|let|var)\b)"
    r"(?:[\w./-]++ ){1,4}\0(?![\w(-])|://\S{0,300}\0"
    r"|\b(?:run|call|Popen|check_output|check_call|system|exec|spawn)(?:Sync)?\([^)]{0,300}[\"' ]\0"
)
_ITS_OWN = re.compile(r"(?i)usage:.{0,300}\0|skills/\0|\{[\w.]{0,300}\0\w{0,300}[}:!]")
_IN_A_MESSAGE = re.compile(r'(?:echo |print\(f?)"[^"\n$]{0,300}\0')
_A_KEY = re.compile(
    r"""(?:(?:dest|name) ?= ?|(?:args|argv|opts|options|values|vars\(\w+\))(?:\[|\.get\())["']\0["']"""
    r"""|["']\0["']:"""
)
_A_CHOICE = re.compile(
    r"""(?:(?:add_parser|command)\(|(?:choices ?=|\bin|[A-Z] =) ?[\[({][^\])}]{0,300}"""
    r"""|default=|==|case|\$\S{1,300} =|[|\n])\s{0,300}["']\0["']"""
)
_A_VALUE = re.compile(
    r"""(?m)^(?:[^"'\n\0]|"[^"\n\0]{0,300}"|'[^'\n\0]{0,300}')*+["'].{0,300}\0|=\w{0,300}\0\w*+(?![),.])"""
    r"|(?:[/@]|\benv\.|\w-)\w{0,300}\0|\0\w*+(?:[/@-]|\.\w++(?!\())"
)
"""In a string, or else in a path, a host's name or a shell's assignment."""
_CALLED = re.compile(
    r"""(?im)^(?:name|description):.{0,300}\0|(?:^|[\s`("*])[/$@](?:[\w-]+:)?\0|skills/\0|`\0`"""
    r"|\0\W{1,3}(?:skill|agent|command)\b"
)


def differs_only_in(file: str, before: bytes, now: bytes, renames: Mapping[str, str]) -> bool:
    """Whether two versions of a file are the same but for these names, in any of their spellings.

    Where such a word is a value, as `staging` is in a host's name, it has to be the same.
    """
    if before == now:
        return True
    is_a_page = file.endswith(PAGE_SUFFIXES)
    names = {"".join(parts_of(word)): (at, word) for at, pair in enumerate(renames.items()) for word in pair}
    words = sorted(filter(parts_of, {*renames, *renames.values()}), key=len, reverse=True)
    spellings = "|".join(("[-_. ]?" if is_a_page else "[-_.]?").join(parts_of(word)) for word in words)

    was, text = (each.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n") for each in (before, now))
    was, text = (each if is_a_page else _FOR_READERS.sub("", each) for each in (was, text))
    known = set() if is_a_page else set(_TOKEN.findall(was))
    is_a_name = _is_a_name_in_prose if is_a_page else _is_a_name_in_code

    def masked(use: re.Match[str]) -> str:
        at, name = names.get("".join(parts_of(use[0])), (0, ""))
        start, end = use.span()
        around = f"{use.string[max(start - _REACH, 0) : start]}\0{use.string[end : end + 40]}"
        # A variable that the old code had too, such as `PRODUCTION_URL`, is another one.
        token = next(each for each in _TOKEN.findall(around) if "\0" in each).replace("\0", use[0])
        is_taken = name not in renames and token in known
        return f"\0{at}" if name and not is_taken and is_a_name(name, use, around) else use[0]

    def lines(text: str) -> list[str]:
        text = re.sub(
            rf"(?i)(?:(?<![\w-])--?)?(?<![a-z\d])(?:{spellings or '(?!)'})(?![a-z\d])", masked, text
        )
        return [line.rstrip() for line in text.split("\n") if line.strip()]

    return lines(was) == lines(text)


def _is_a_name_in_code(name: str, use: re.Match[str], around: str) -> bool:
    is_unmistakable = use[0] == name and re.search(r"^-|\.", name)  # an option, or a file's name
    if _ITS_OWN.search(around) or (is_unmistakable and _IN_A_MESSAGE.search(around)):
        return True
    if _HANDED_ON.search(around):  # as in `stop) docker stop`
        return False
    if is_unmistakable:
        return True
    if variable := re.search(
        r"\$\{?(\w{0,300})\0(\w{0,300})", around
    ):  # any other comes from the environment
        return f"{variable[1]}{use[0]}{variable[2]}=" in use.string
    is_a_choice = not name.startswith("-") and _A_CHOICE.search(around)
    return bool(is_a_choice or _A_KEY.search(around) or not _A_VALUE.search(around))


def _is_a_name_in_prose(name: str, use: re.Match[str], around: str) -> bool:
    """One plain word may just as well be what the text is about."""
    if _CALLED.search(around):
        return True
    if "." in name:
        return not re.search(r"://\S{0,300}\0", around)
    is_code = use.string.count("`", 0, use.start()) % 2 or re.search(r"[/@=]\S{0,300}\0|\0\.\w", around)
    return not is_code and bool(len(parts_of(name)) > 1 or re.search(r"(?m)^# .{0,300}\0", around))
