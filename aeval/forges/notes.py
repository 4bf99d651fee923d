"""What a finding's thread says."""

import base64

from aeval.autonomy.records import Decision, Factor
from aeval.forges.fixes import OfferedFix, survives_in_a_note
from aeval.forges.markdown import code, fence, folded, paragraphs, prose, quotation, some, table
from aeval.forges.records import SuggestionBlock
from aeval.forges.traits import ForgeTraits
from aeval.records.result import Suggestion
from aeval.report.figures import commands_that_show, explanation
from aeval.text import printable

_LEVELS = {"LV1": "⛔ **LV1, blocks the merge**", "LV2": "💡 **LV2, advice**"}
_PROOFS = {"proven": "Proven by experiment", "judged": "Judged, not proven by experiment"}
_DECISIONS = {
    "full": "aeval may commit this fix",
    "validated": "aeval may commit this fix, which passed fresh trials",
    "consult": "aeval waits for a reviewer",
    "escalate": "A reviewer must decide",
}
_LONGEST_COMMANDS = 4000
_END = "AEVAL_PATCH"


def place(suggestion: Suggestion) -> str:
    return code(f"{suggestion.path}:{suggestion.line}")


def heading(suggestion: Suggestion) -> str:
    label = "🔇 **Muted, doesn't block**" if suggestion.defect == "muted" else _LEVELS[suggestion.level]
    return f"{label}: {prose(suggestion.title)}"


def account(suggestion: Suggestion) -> str:
    """Where the defect is, what was seen and how we know."""
    lines = "\n".join(f"- **{label}:** {prose(text)}" for label, text in explanation(suggestion))
    evidence = quotation(suggestion.evidence) if suggestion.evidence.strip() else ""
    facts = [place(suggestion), _PROOFS[suggestion.proof], f"cause: {suggestion.cause}"]
    if cited := suggestion.cites or suggestion.cases:
        facts.append(f"from {some([code(each) for each in cited], 5)}")
    elif suggestion.source == "check":
        facts.append("from `aeval check`")
    evidence = folded("Evidence", evidence) if lines and evidence else evidence
    return paragraphs(" · ".join(facts), lines, _reproduction(suggestion), evidence)


def _reproduction(suggestion: Suggestion) -> str:
    if not suggestion.reproduction or not (commands := commands_that_show(suggestion)):
        return ""
    if len(commands) > _LONGEST_COMMANDS:
        return "The commands that reproduce it are in this job's report."
    output = printable(suggestion.reproduction.output[-_LONGEST_COMMANDS:])
    shown = paragraphs(fence(printable(commands), "shell"), output and fence(output))
    return folded("The commands that reproduce it", shown)


def button(block: SuggestionBlock, label: str, fix: OfferedFix) -> str:
    offer = "**Validated fix.** It worked on a fresh install."
    if len(fix.blocks) > 1:
        others = ", ".join(code(f"{other.path}:{other.first}") for other in fix.blocks if other is not block)
        offer = (
            f"**Validated fix, part {fix.blocks.index(block) + 1} of {len(fix.blocks)}.** The parts only "
            f"work together, so apply this in one batch with {others}."
        )
    return paragraphs(offer, fence(block.text, label))


def patch(suggestion: Suggestion, fix: OfferedFix, traits: ForgeTraits) -> str:
    """What a thread says about a fix that has no button: the diff and its command, or why there is none."""
    text = suggestion.patch
    if suggestion.defect == "muted":
        return "Resolve this thread if the change is meant to break that."
    if not text:
        return "aeval has no fix that it has seen work."
    if not fix.digest and fix.obstacle:
        return f"A patch came with this finding, but it isn't offered: {fix.obstacle}."
    if len(text.encode()) > traits.longest_patch:
        return "The patch is too long for a note. It is in this job's `result.json`, for `aeval apply`."
    shown = fence(printable(text), "diff")
    if not fix.digest:
        why = prose(suggestion.not_validated) or "aeval hasn't seen this work."
        return paragraphs(f"**Possible fix, not validated.** {why}", shown)
    # A patch's lines never equal the delimiter: each starts with a sign or is a header.
    command = f"git apply <<'{_END}'\n{text}{_END}"
    if not survives_in_a_note(text) or not text.endswith("\n"):
        command = f"echo {base64.b64encode(text.encode()).decode()} | base64 -d | git apply"
    obstacle = fix.obstacle or "this thread isn't on the lines that it changes"
    return paragraphs(
        f"**Validated fix.** It worked on a fresh install, but {traits.name} can't apply it: {obstacle}.",
        shown,
        folded("The command that applies it, from the repository's root", fence(command, "shell")),
    )


def together(others: list[Suggestion]) -> str:
    places = some([place(other) for other in others], 10)
    return f"This fix only works together with the one at {places}. Apply them as one." if others else ""


def autonomy(decision: Decision | None) -> str:
    if not decision:
        return ""
    rows = [_factor_row(factor, f"{factor.weight:.2f}") for factor in decision.factors]
    rows += [_factor_row(risk, "risk") for risk in decision.risks if risk.value]
    lead = _DECISIONS[decision.level]
    if decision.commit:
        lead = f"aeval committed this fix in {code(decision.commit[:12])}"
    return paragraphs(
        f"**{lead}** (`{decision.level}`): {prose(decision.reason)}. {prose(decision.note)}".strip(),
        folded(
            f"Autonomy: confidence {decision.confidence:.2f}, risk {decision.risk:.2f} ({decision.band})",
            table(["Factor", "Value", "Weight", "Basis"], rows),
        ),
    )


def _factor_row(factor: Factor, weight: str) -> list[str]:
    return [code(factor.name), f"{factor.value:.2f}", weight, prose(factor.basis)]
