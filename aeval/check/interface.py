"""Whether a script accepts the action and options that the text gives it."""

import re

from msgspec.structs import replace

from aeval.check.probing import ProbeResult
from aeval.check.sightings import lowered
from aeval.check.subject import Subject
from aeval.documented import reading
from aeval.documented.manual import Documented, Manual, contains_word
from aeval.documented.slots import Argument
from aeval.grade.findings import Finding
from aeval.grade.observed.complaints import complaint_in
from aeval.grade.symptoms import diagnose, unknown_words, wrong_result
from aeval.suggest.evident import nearest_words

_REFUSES = re.compile(
    r"\b(unknown|unrecogni[sz]ed|invalid|unsupported|unexpected|illegal|bad|no such|not a valid)\b"
    r".{0,20}\b(option|arg|argument|flag|switch|parameter|action|(sub-?)?command|mode|operation|format)s?\b",
    re.IGNORECASE,
)
_LACKS = re.compile(r"required|expected (one|at least|\d+) argument|^Missing|requires an argument")
_EXPANDS = re.compile(r"""(?:[^"'*?{]|"[^"]*+"|'[^']*+')*+(?:[*?]|\{[^{},]*+(?:,|\.\.)|\{\w++\.\.)""")
"""A glob or braces, of which the shell makes several arguments."""
_GENERIC = {"action", "command", "cmd", "subcommand", "mode", "type", "name", "value"}
_NAMES_A_WORD = re.compile(r"""(?<!\w)['"`‘][\w-]+['"`’]|: --?\w""")
PASSES_ON = re.compile(r'"\$@"|\$\{\w+\[@\]\}|\$\*|\.\.\.(process\.argv|args)|parse_known_args|REMAINDER')


def suspects(manual: Manual, entry: Documented) -> list[str]:
    """Its options, and its first word, where the skill's code doesn't have them."""
    given = entry.required
    return [
        word
        for word in unknown_words(manual, entry)
        if word not in {"-h", "--help", "help"} and (word.startswith("-") or word == given[0].value)
    ]


def judge_refusal(
    subject: Subject, entry: Documented, outcome: ProbeResult, accepted: list[Documented]
) -> Finding | None:
    """For a command that argparse or click refused. `accepted` are the skill's commands that weren't."""
    manual, message, given = subject.manual, outcome.refusal, entry.required
    culprit = next((each for each in given if outcome.choice and each.value == outcome.choice), None)
    if outcome.choice and (not culprit or _stands_in(culprit, outcome.choices)):
        return None
    if "unknown parser" in message:  # argparse's answer to a placeholder that we let through as an action
        return None
    renames = _refused_words(given, outcome, culprit)
    symptom = diagnose(manual, entry, outcome.status, outcome.output, blamed=renames)
    # The same complaint about other values is the same mistake.
    slip = f"{entry.tool}: " + re.sub(r"(value|arguments): .*|choice: \S+", "", message)
    if renames:
        if outcome.opaque and all(contains_word(manual.code, word) for word in renames):
            return None
        lacks_action = culprit and culprit.is_path
        advice = "" if symptom.subject in message else f"Its parser has no `{symptom.subject}`."
        return lowered(
            Finding([symptom], True, advice, renames, slip if lacks_action else ""), outcome.opaque
        )
    stands_in = re.search(r"value: '[A-Za-z_-]+'", message) or any(
        each.is_placeholder and each.value in message for each in given
    )
    if outcome.opaque or stands_in or reading.is_fragment(entry):
        return None
    if not _LACKS.search(message):
        return Finding([symptom], entry.block.language not in {"", "text"}, slip=slip)
    if _shows_one_option(entry, accepted) or any(_EXPANDS.match(each.word.raw) for each in given):
        return None
    return lowered(Finding([symptom], True), any(map(manual.mentions, re.findall(r"--[\w-]+", message))))


def _shows_one_option(entry: Documented, accepted: list[Documented]) -> bool:
    """Beside a whole command, one that lacks something is there for what it does have."""
    action = [each.value for each in entry.required[:1] if each.is_name]
    others = ([word.value for word in other.call.arguments] for other in accepted if other.tool == entry.tool)
    return any(words[: len(action)] == action and not {"-h", "--help"} & set(words) for words in others)


def _stands_in(value: Argument, choices: list[str]) -> bool:
    """It is a synopsis's `json/csv`, `a,b` or `command`, and not one value."""
    parts = re.split(r"[/,|]", value.value.strip("{}()"))
    several = len(parts) > 1 and "," not in value.value and any(part in choices for part in parts)
    generic = value.value in _GENERIC or value.value == value.after.lstrip("-")
    return several or generic or not re.match(r"[\w./~]", value.value)


def _refused_words(
    given: list[Argument], outcome: ProbeResult, culprit: Argument | None
) -> dict[str, list[str]]:
    """Each with the words that the parser offers in its place."""
    refused = {culprit.value: outcome.choices} if culprit and culprit.after not in outcome.unknown else {}
    if culprit and refused and culprit.after not in outcome.options:
        # Past an action that it doesn't have, we never saw the parser that the options are for.
        return refused
    named = [each.value for each in given if each.is_option and contains_word(outcome.refusal, each.value)]
    unrecognised = named if re.match(r"unrecognized|No such option|ambiguous", outcome.refusal) else []
    return refused | dict.fromkeys((*outcome.unknown, *unrecognised), outcome.options)


def judge_by_output(subject: Subject, entry: Documented, outcome: ProbeResult) -> Finding | None:
    """For a script that reads its arguments by itself."""
    manual = subject.manual
    if refused := _refused_in_output(subject, entry, outcome):
        symptom = diagnose(manual, entry, outcome.status, outcome.output, blamed=refused)
        return Finding(
            [symptom], True, renames={word: nearest_words(manual, entry, word) for word in refused}
        )
    absent = next((word for word in _absent_options(manual, entry) if word.startswith("--")), None)
    if not absent or outcome.accepted or PASSES_ON.search(subject.files[entry.tool].text):
        return None
    symptom = replace(
        wrong_result(manual, entry, "", absent),
        title=f"`{entry.tool}` doesn't seem to have `{absent}`",
        subject=absent,
        key=f"{entry.tool}: {absent}",
    )
    is_a_namesake = not entry.path.endswith(entry.tool.lstrip("./"))  # `./build.sh` may be the project's
    return lowered(Finding([symptom], False, "Nothing in the skill's code has that name."), is_a_namesake)


def _refused_in_output(subject: Subject, entry: Documented, outcome: ProbeResult) -> list[str]:
    """The documented words that the script's own message refuses, by name or else by elimination."""
    complaint = complaint_in(outcome.output)
    is_about_a_placeholder = any(
        it.is_placeholder and contains_word(complaint, it.value) for it in entry.required
    )
    if outcome.status is None or is_about_a_placeholder:
        return []
    stale, source = suspects(subject.manual, entry), subject.files[entry.tool].text
    refusals = "\n".join(filter(_REFUSES.search, outcome.output.splitlines()))
    words = [each.value for each in entry.required if each.is_option or each.is_name]
    named = [word for word in words if contains_word(refusals, word)]
    # A parser of its own may refuse a word that another script of the skill has.
    named = [word for word in named if word in stale or not contains_word(source, word)]
    if named or not stale or not outcome.status:
        return named
    # It refuses another word: a placeholder, or one that it gave to a program that it wraps.
    if _NAMES_A_WORD.search(refusals) or (refusals and any(each.is_placeholder for each in entry.required)):
        return []
    if refusals or _offers_other_actions(outcome.output, stale[0]):
        return [] if contains_word(source, stale[0]) else stale[:1]
    return [word for word in _absent_options(subject.manual, entry) if contains_word(complaint, word)]


def _offers_other_actions(output: str, word: str) -> bool:
    usage = "".join(re.findall(r"(?im)^[^\w\n]*usage\b.*\n?.*", output))
    lists_actions = len(usage) < 400 and re.search(r"[\w-] ?\| ?[\w-]|\{[\w-]+,", usage)
    return bool(lists_actions) and not word.startswith("-") and not contains_word(output, word)


def _absent_options(manual: Manual, entry: Documented) -> list[str]:
    """Its options that are nowhere in the skill's code, even as part of a variable's name."""
    return [
        word
        for word in suspects(manual, entry)
        if word.startswith("-") and word.lstrip("-").replace("-", "_") not in manual.code.replace("-", "_")
    ]
