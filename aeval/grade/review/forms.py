"""What the grader's model may ask for, and what it hands in. It reads these descriptions."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from aeval.models.loop import schema_of
from aeval.records.reproduction import Input
from aeval.records.result import CorrectionKind

_Commands = Annotated[
    list[str],
    Meta(min_length=1, max_length=20, description="The folder and variables carry over; $? doesn't."),
]
_Inputs = Annotated[list[Input], Meta(max_length=20, description="Small files, added to the workspace.")]
_Kind = Annotated[CorrectionKind | None, Meta(description="How the agent got round it, if it did.")]
_Instead = Annotated[str, Meta(description="Completes 'The agent ...', if it got round it.")]
_Title = Annotated[str, Meta(min_length=1, description="The defect in one line, for the skill's maintainer.")]
_Happened = Annotated[str, Meta(description="One sentence: what happens, in place of what is promised.")]


class Cut(Struct):
    file: Annotated[str, Meta(description="Relative to the skill.")]
    line: Annotated[int, Meta(description="A line of the code block, or of the inline code or path.")]
    last_line: Annotated[int | None, Meta(description="To take only the lines from `line` to this.")] = None
    holding: Annotated[str, Meta(description="Part of it, where a sentence has several.")] = ""
    values: Annotated[
        dict[str, str], Meta(description="Placeholders and sample names in it, each with its replacement.")
    ] = {}


_Snippets = Annotated[
    list[Cut], Meta(max_length=9, description="In `commands`, {{1}} stands for the first, and so on.")
]


class Try(Struct):
    commands: _Commands
    inputs: _Inputs = []
    snippets: _Snippets = []


class Promise(Struct):
    file: Annotated[str, Meta(description="Relative to the skill.")]
    quotation: Annotated[str, Meta(description="Copied exactly, without the line's number.")]
    line: int = 0


class Replacement(Struct):
    file: Annotated[str, Meta(description="Relative to the skill.")]
    old: Annotated[str, Meta(description="Text that occurs exactly once in it. Empty for a new file.")] = ""
    new: str = ""
    executable: Annotated[bool, Meta(description="Make the file executable.")] = False


_Patch = Annotated[list[Replacement], Meta(max_length=40, description="The faulty place first.")]


class Prove(Struct):
    promise: Promise
    commands: _Commands
    inputs: _Inputs = []
    snippets: _Snippets = []
    patch: _Patch = []


class Verdict(Struct):
    id: int
    reason: str
    quotation: str
    holds: bool


class Proven(Struct):
    experiment: Annotated[int, Meta(description="The number of a `prove` that held.")]
    title: _Title
    in_the_way: Annotated[
        bool, Meta(description="It spoilt what the task asked for, or the agent had to get round it.")
    ]
    happened: _Happened = ""
    correction: _Kind = None
    instead: _Instead = ""
    steps: list[int] = []


class Unprovable(Struct):
    promise: Promise
    title: _Title
    happened: _Happened = ""
    correction: _Kind = None
    instead: _Instead = ""
    steps: list[int] = []
    patch: _Patch = []


class Excuse(Struct):
    fact: int
    cause: Literal["task", "agent"]
    experiment: Annotated[int, Meta(description="The number of the `try` in which the skill worked.")]


class Submission(Struct):
    # Validated one by one, so that a malformed verdict doesn't void the others.
    verdicts: list[Annotated[Any, Meta(extra_json_schema=schema_of(Verdict))]]
    proven: Annotated[list[Proven], Meta(max_length=8)] = []
    unprovable: Annotated[list[Unprovable], Meta(max_length=4)] = []
    excuses: list[Excuse] = []
    fabricated: Annotated[
        str, Meta(description="A quotation of what the agent passed off as a tool's output, if anything.")
    ] = ""
    cause: Annotated[
        Literal["agent", "contract"],
        Meta(description="If a check fails with no defect: `contract` if it asks what the task doesn't."),
    ] = "agent"


class Opinion(Struct):
    claim: int
    reason: str
    broken: bool


class Opinions(Struct):
    opinions: list[Opinion]
