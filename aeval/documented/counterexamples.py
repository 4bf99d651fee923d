"""Commands that a text shows as what not to do."""

import re

from aeval.documented.markdown import Block
from aeval.documented.shell import Command

# Further into a sentence, a word like "bad" describes the job ("drop bad rows") and not the command.
_LABELLED_BAD = re.compile(
    r"[^\w❌✗🚫]*(❌|✗|🚫|(wrong|incorrect|bad|old|deprecated|before|avoid|don't|do not|never"
    r"|anti-?patterns?)"
    r"( (way|example|form|syntax|usage|this|command))?\s*([^\w\s]|$))",
    re.IGNORECASE,
)
_LABELLED_GOOD = re.compile(
    r"[✅✓✔]|^\W*(right|correct|good|better|new|after|do|use|instead)\b", re.IGNORECASE
)
_TOLD_NOT_TO = re.compile(
    r"(\bdo \W*not|\bmust not|n't|\bnever|\bavoid)\W+(\w+ )?(run|us|call|do|pass|invok)(e|n?ing)?\b"
    r"|no longer works?|(won't|will not|doesn't|does not) work",
    re.IGNORECASE,
)
_THE_PAST = re.compile(r"\W*(change ?log|(version|revision) history|deprecated( \w+)?)\W*", re.IGNORECASE)
_BUT_DO = re.compile(r"\b(instead|if|without|until|unless|before)\b", re.IGNORECASE)
_ONLY_SOMETIMES = re.compile(
    r"\brun(ning)? (this|these|the following)( \w+)? (on|in|against|while|during|when|twice|more than)\b",
    re.IGNORECASE,
)
"""As in "Don't run this on production data", which says where to run a sound command."""
_REJECTED_BEFORE = re.compile(
    r"\b(instead of|rather than|not|never|the old|formerly|used to be)\W*$|^\W*(formerly|previously)\b"
    r"|\bno longer\b|\b(old|older|earlier|previous) (versions?|releases?) (used|had|called|ran|needed)\b",
    re.IGNORECASE,
)
_REJECTED_AFTER = re.compile(
    r"`\W*((that|this|which|it) ((script|command|option|name) )?)?"
    r"(((is|was|has been|has) )?(deprecated|removed|obsolete|wrong|gone|no longer)"
    r"|(is|was|has been) (now )?(renamed|replaced by|retired|dropped|superseded))",
    re.IGNORECASE,
)


def is_discouraged(block: Block, command: Command) -> bool:
    """Judged from the words nearest to it, since "never edit it by hand; run this:" recommends."""
    if any(map(_THE_PAST.fullmatch, block.headings)):
        return True
    if not block.inline:
        title, comment = _title_of(block), _comment_on(block, command)
        # Under "❌ Incorrect", a comment only says why, unless it turns to the right way.
        labelled_bad = bool(_LABELLED_BAD.match(title)) and not _turns_to_good(block, command)
        return labelled_bad or _warns(comment or title)
    before, _, after = block.lead.partition(block.text)
    if f"~~`{block.text}`~~" in block.lead:
        return True
    clause = re.split(r"[.;,!?—|]\s|`[^`]+`", before)[-1]
    return bool(_REJECTED_BEFORE.search(clause) or _REJECTED_AFTER.match(after)) or _warns(clause)


def is_labelled_wrong(block: Block, command: Command) -> bool:
    """By a label such as "Wrong:", which leaves less doubt than a sentence of warning does."""
    labels = filter(None, map(_LABELLED_BAD.match, (_title_of(block), _comment_on(block, command))))
    return any(map(_THE_PAST.fullmatch, block.headings)) or any(
        # "Old-format files:" is no label, and a sign may only stress a warning.
        not re.match(r"\w-\w", label.string[label.end() - 2 :])
        and (label[2] or not _TOLD_NOT_TO.search(label.string))
        for label in labels
    )


def _turns_to_good(block: Block, command: Command) -> bool:
    line_end = f"{block.text}\n".index("\n", command.end)
    return any(map(_LABELLED_GOOD.search, re.findall(r"(?m)(?:^|\s)#(.*)", block.text[:line_end])))


def _comment_on(block: Block, command: Command) -> str:
    """The comment on the command's line, or else the last comment above it."""
    if own_comment := block.text[command.end :].partition("\n")[0].partition(" #")[2]:
        return own_comment
    return "".join(re.findall(r"(?m)^[ \t]*#(.*)", block.text[: command.start])[-1:])


def _title_of(block: Block) -> str:
    """The end of its lead, or else its heading."""
    lead = re.split(r"[.;!?—]\s|, (?=use|run|call)", block.lead.strip())[-1]
    return lead or block.heading


def _warns(label: str) -> bool:
    is_a_caution = _BUT_DO.search(label) or _ONLY_SOMETIMES.search(label)
    return bool(_LABELLED_BAD.match(label) or (_TOLD_NOT_TO.search(label) and not is_a_caution))
