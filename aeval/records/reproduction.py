"""The one record behind every proven finding: a promise of the skill's, and commands that show it broken."""

from typing import Literal

from msgspec import Struct


class Quotation(Struct, frozen=True):
    file: str
    """Relative to the skill."""
    line: int
    text: str


class Input(Struct, frozen=True):
    path: str
    """Relative to the workspace."""
    content: str


class Snippet(Struct, frozen=True, kw_only=True):
    """Code in the skill's text. It is looked up at each run, so a patch to the text changes what runs."""

    file: str
    block: str
    """The whole block as it was, by which it is recognised once the text has changed."""
    inline: bool
    position: int
    siblings: int
    """It was block number `position`, from 0, of that many on its page."""
    first: int
    last: int
    """The lines of the block that are meant, from 0, without `last` itself."""
    values: dict[str, str] = {}
    """What stands for its placeholders."""


class Reproduction(Struct, kw_only=True, omit_defaults=True):
    promise: Quotation
    commands: list[str] = []
    """For people: as they would be typed in one terminal, with the skill where the repository has it."""
    inputs: list[Input] = []
    case: str = ""
    """The case whose fixtures and set-up come first."""
    output: str = ""
    """The end of what the commands printed when they failed."""

    origin: Literal["check", "follow", "agent", "grader"]
    """Where the commands come from: a documented call, the case's `follow`, a trial's steps or a review."""
    steps: list[str] = []
    """The commands as the prover runs them. `{{1}}` stands for the first of `snippets`."""
    snippets: list[Snippet] = []
    fails_if: Literal["status", "crash", "script", "unrun", "assertion"] = "status"
    """The last command exits non-zero; any command crashes or hangs; the last run of `script` fails; a part
    of the skill can't be run; or only that one of `assertions` doesn't hold, which fails the others too."""
    script: str = ""
    assertions: list[str] = []
    """Ids, in the case."""
    restores: dict[str, str] = {}
    """Files that the agent's steps edit, by path in the trial, each with the skill's file that is put back
    there before any program starts."""
    seconds: float = 120
    """For each command."""
