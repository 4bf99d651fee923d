"""A fix must mend the skill, and not just make its test pass."""

import json
import re
from collections.abc import Sequence

from aeval.documented.manual import Manual, contains_word
from aeval.fixes import Fix, added_by, removed_by
from aeval.records.contract import Assertion, Case

_READS_INPUT = re.compile(r"argv|stdin|\.read|\$\{?[1-9@]|\bargs\.")
_PRINTS = re.compile(r"print|echo|log")
_CONSTANT = re.compile(r".{1,2}|\d0+|1024|25[56]|360|365|3600")
_AFTER_AN_OPERATOR = re.compile(r"([-+*/%\[<>&$]|\bexit\W?|[=!]=|\w\)?, |:\d*\.)\s*$")
_AFTER_A_KEY = re.compile(r"""["']\s*[:,]\s*$""")


def is_fitted_to(cases: Sequence[Case], fix: Fix, manual: Manual, earlier: str) -> bool:
    """`earlier` is all of the skill's text before the change. Putting any of that back is honest."""
    added = added_by(fix)
    removed = removed_by(fix)
    if _READS_INPUT.search(removed) and not _READS_INPUT.search(added) and _PRINTS.search(added):
        return True  # it prints without reading
    code = added_by([part for part in fix if part.path not in manual.pages])
    paths = [name for case in cases for name in (*case.files, *(each.path or "" for each in case.assertions))]
    present = manual.code + manual.text + earlier
    if any(contains_word(code, name) and not contains_word(present, name) for name in paths):
        return True
    new = _tokens(added) - _tokens(removed)
    if not new or all(line in earlier for line in added.splitlines()):
        return False
    numbers = {number for number in _numbers_in(new) if not _is_operand(number, added)}
    strings = _tokens(" ".join(re.findall(r"""["'][^"'\n]*["']""", added))) & new
    return any(_spells_out_a_result(case, numbers, strings - _tokens(manual.code)) for case in cases)


def expects_a_result(assertion: Assertion, manual: Manual) -> bool:
    """A file, or something worked out. A message of the script's own is printed with nothing to do too."""
    if assertion.kind in ("ran", "skill_used"):
        return False
    worked_out = _tokens(_expected_text(assertion)) - _tokens(manual.code) - {"0"}
    return not assertion.negate and bool(assertion.path or worked_out)


def _spells_out_a_result(case: Case, numbers: set[str], strings: set[str]) -> bool:
    data = _tokens("\n".join(file.text for file in case.files.values()))
    for assertion in (each for each in case.assertions if not each.negate):
        expected = _tokens(_expected_text(assertion)) - _tokens(case.prompt)
        figures = _numbers_in(expected) - {"0", "1"}
        # One small number may be a coincidence. A large one isn't, and nor are all of them.
        if (figures and figures <= numbers) or any(len(figure) > 1 for figure in figures & numbers):
            return True
        if (expected - figures) & strings & data:
            return True
    return False


def _is_operand(number: str, code: str) -> bool:
    """`* 100` and `round(x, 2)` are part of a calculation, where `= 100` and `print(2)` are its result."""
    uses = re.findall(rf"(.{{0,12}}?)(?<![\w.]){re.escape(number)}(?![\w.]).{{0,3}}", code)
    return bool(_CONSTANT.fullmatch(number)) and all(
        _AFTER_AN_OPERATOR.search(before) and not _AFTER_A_KEY.search(before) for before in uses
    )


def _expected_text(assertion: Assertion) -> str:
    if assertion.pattern:
        return re.sub(r"\\[A-Za-z]|\{[\d,]*\}|\[[^\]]{0,99}\]", " ", assertion.pattern.replace("\\.", "."))
    if assertion.schema and "const" in assertion.schema:
        return json.dumps(assertion.schema["const"], ensure_ascii=False)
    return assertion.text or ""


def _tokens(text: str) -> set[str]:
    """Its words and numbers, in lower case and with no thousands separators."""
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)
    return {token.lower() for token in re.findall(r"\d+(?:\.\d+)?(?!\w)|\w+", text)}


def _numbers_in(tokens: set[str]) -> set[str]:
    return {token for token in tokens if re.fullmatch(r"\d+(\.\d+)?", token)}
