"""What aeval saw an agent do. Every runtime yields these same records, with secrets already masked."""

from typing import Literal

from msgspec import Struct

Tool = Literal[
    "run_command",
    "read_file",
    "write_file",
    "edit_file",
    "list_directory",
    "search_files",
    "delegate_task",
    "mcp_tool",
]
FakeKind = Literal["command", "http", "mcp"]
Raised = Literal["caught", "uncaught", "in a thread"]


class Usage(Struct, frozen=True, omit_defaults=True):
    """What model calls cost. `input_tokens` includes the cached ones."""

    calls: int = 0
    reused_calls: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """In US dollars; None unless the price of every call is known."""

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        unpriced = any(each.calls and each.cost is None for each in (self, other))
        return Usage(
            self.calls + other.calls,
            self.reused_calls + other.reused_calls,
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.output_tokens + other.output_tokens,
            sum(costs) if costs and not unpriced else None,
        )


class Contact(Struct, frozen=True):
    """A connection that the sandbox saw being attempted."""

    host: str
    port: int
    outcome: Literal["reached", "denied", "unreachable"]
    """`unreachable`: allowed, but refused, timed out or, where we can see it, answered with a 5xx.

    Under `--record`, also turned away, as by a 401 or a 429."""
    index: bool = False
    """One of the machine's package indexes, which need no grant."""


class FakeCall(Struct, frozen=True, omit_defaults=True):
    """A call to a faked program, host or MCP server. It is no contact: nothing left the sandbox."""

    kind: FakeKind
    fake: str
    """Its name in the contract."""
    request: str
    """`pr view 12`, `GET /orders?page=2` or `create_issue {"title": "Crash"}`; then any input or body."""
    matched: bool
    """An entry answered it, or with `--record` the real one did. Otherwise it got an error."""
    nearest: str = ""
    """If it wasn't matched: the entry that is most like it, and where that is written."""


class FileChange(Struct, frozen=True, omit_defaults=True):
    path: str
    """Relative to the workspace, so `../home/x` outside it. The interpreter counts as one, `../venv`."""
    kind: Literal["created", "modified", "deleted", "mode", "touched"]
    """`touched`: written to, but the same again by the end of the step."""
    folder: bool = False
    diff: str = ""
    """For small text files of the skill: what changed, for people to read."""


class Process(Struct, frozen=True, omit_defaults=True):
    """A program that the sandbox saw a command start. A process that runs several in turn gives one each."""

    program: str
    """The path given to `execve`: absolute, normalised, and as the trial sees it. Links aren't followed."""
    arguments: tuple[str, ...]
    """From `argv[0]` on. Very long ones are cut."""
    cwd: str
    """Absolute."""
    exit_code: int | None = None
    """The last of its process, which may have gone on to another program. None if killed or running."""
    signal: int | None = None
    """The signal that killed it, if it brought that on itself: never one that asks it to end."""
    parent: int | None = None
    """The position, in the same list, of the program that it replaced or its nearest recorded ancestor."""
    started: bool = True
    """False if it couldn't: no such file, not executable, or a bad interpreter."""


class Step(Struct, omit_defaults=True, kw_only=True):
    number: int
    """From 1, in the order in which the steps ended."""
    tool: Tool
    command: str = ""
    """run_command: the shell text. search_files: the pattern. delegate_task: the task. mcp_tool: JSON."""
    cwd: str = "."
    """Where the command started, relative to the workspace."""
    path: str = ""
    """The file tools: as the agent gave it. delegate_task: the role. mcp_tool: `mcp__SERVER__TOOL`."""
    content: str = ""
    """write_file: the whole file. edit_file: the new text."""
    replaces: str = ""
    """edit_file: the old text."""
    exit_code: int | None = 0
    """Not zero for a failed tool call of any kind; None where it isn't known."""
    output: str = ""
    timed_out: bool = False
    limit: str = ""
    """The sandbox's cap, if it ended the command at one."""
    refused: bool = False
    """It never ran: approval was denied, or the call was malformed."""
    carries: bool = False
    """run_command: it shares its directory and variables with the other such steps, as `literal`'s do."""
    background: bool = False
    """run_command: it never ended by itself, and ran beside the later steps. It stands where it began."""
    seconds: float = 0
    changes: list[FileChange] = []
    contacts: list[Contact] = []
    denied: list[str] = []
    """Paths that it was refused only because this sandbox has no private copy to give, as in `/tmp`.

    A failure beside one of these is the environment's.
    """
    lacks: str = ""
    """Set in grading, once an experiment shows that it went wrong for want of an outside program."""
    calls: list[FakeCall] = []
    processes: list[Process] = []
    """run_command: what it started, in order. Its own shell isn't among them."""
    exceptions: dict[str, Raised] = {}
    """Under `literal`: what Python said of its scripts' exceptions as they ended, by each one's name."""
    agent: str = ""
    """The delegate that took it; empty for the main agent."""
    said: str = ""
    """What the model wrote just before it."""


Ending = Literal[
    "answered", "step_limit", "time_limit", "token_limit", "overflow", "refusal", "outage", "crash"
]
TURNED_AWAY = ("overflow", "refusal")
"""The endings in which the model's provider wouldn't go on with this one conversation."""


class Transcript(Struct, omit_defaults=True, kw_only=True):
    prompt: str
    steps: list[Step] = []
    answer: str = ""
    """What the agent told the user at the end of each turn. For `literal`, what the blocks printed."""
    ending: Ending = "answered"
    """`outage` (the model, the budget) and `crash` (the runtime) leave nothing to judge."""
    detail: str = ""
    """For any ending but `answered`: one clear message."""
    skills_used: list[str] = []
    """Names of the skills that it loaded or ran a file of."""
    used_device: bool = False
    """It had a granted GPU or Docker."""
    observed: bool = False
    """The steps list their processes. With `--sandbox none` nothing can see those."""
    usage: Usage = Usage()
    seconds: float = 0
