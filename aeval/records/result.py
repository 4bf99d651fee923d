"""`result.json`: what the five phases produce, and all that reports, GitLab, AICE and autonomy read."""

import re
from typing import Literal

from msgspec import Struct

from aeval.records.reproduction import Reproduction
from aeval.records.transcript import Usage

Verdict = Literal["pass", "fail", "error", "skipped"]
Cause = Literal["skill", "agent", "contract", "environment", "harness"]
Tier = Literal["skill", "central", "generated"]
Level = Literal["LV1", "LV2"]
Proof = Literal["proven", "judged"]
CorrectionKind = Literal["edit", "deviation", "repair", "bypass", "fabrication"]
Defect = Literal[
    "path",  # a documented file isn't there
    "interface",  # an action or option that the script doesn't take
    "mode",
    "line_endings",
    "interpreter",
    "dependency",
    "not_shipped",
    "setup",  # an unmentioned variable or folder
    "crash",
    "wrong_result",
    "procedure",
    "frontmatter",
    "instructions",
    "triggering",
    "muted",  # no defect itself: a test that would show one has been turned off
    "reference",  # the text names a page, skill, agent or command that isn't there
    "plugin",  # a manifest, or the list of hooks or MCP servers
    "host",  # what a host does to the text, or won't do
    # It works here, and wouldn't on another machine:
    "stripped_modes",
    "symlinked",
    "es_module_project",
    "cp1252",
    "autocrlf",
    "old_bash",
    "spaced_path",
    "encoding",
    "unix_only",
    "not_on_macos",
    "macos_only",
    "old_python",
    "checkout",
    "zsh",
]


OTHER_MACHINES: tuple[Defect, ...] = (
    "stripped_modes", "symlinked", "es_module_project", "cp1252", "autocrlf", "old_bash", "spaced_path",
    "encoding", "unix_only", "not_on_macos", "macos_only", "old_python", "checkout", "zsh",
)  # fmt: skip


class AssertionResult(Struct, kw_only=True):
    id: str
    statement: str
    prose: bool = False
    verdict: Verdict
    """On the first attempt: it holds, and no correction was needed to make it hold."""
    final_verdict: Verdict
    """Whether it held in the end."""
    evidence: str = ""
    """What was seen, or the grader's quotation, or why it was skipped."""
    cause: Cause | None = None
    """For an `error`, where checking it showed whose doing that is."""


class Correction(Struct, kw_only=True):
    id: str
    kind: CorrectionKind
    summary: str
    steps: list[int]
    """The steps in which the agent made it."""
    failed_step: int | None = None
    """Where the skill had failed before, if the agent tried it."""
    necessary: bool
    proof: Proof


class ReplayNote(Struct, kw_only=True):
    """One experiment."""

    description: str
    holds: bool
    without: list[str] = []
    """Ids of the corrections that it left out."""


class TrialResult(Struct, kw_only=True):
    number: int = 1
    verdict: Verdict
    final_verdict: Verdict
    cause: Cause | None = None
    reason: str = ""
    assertions: list[AssertionResult] = []
    corrections: list[Correction] = []
    replays: list[ReplayNote] = []
    reviewed: bool = False
    """A grader read the first attempt. If not, only the rules did."""
    usage: Usage = Usage()
    seconds: float = 0
    reused: bool = False
    """Every model reply came from an earlier run."""
    folder: str | None = None
    """Holds `transcript.json` and `outputs/`. Relative to the folder of `result.json`."""


class Reliability(Struct, kw_only=True):
    """First-attempt figures over a case's judged trials."""

    passes: int
    trials: int
    low: float
    high: float
    """The 95% Wilson interval of the pass rate."""
    pass_k: float
    """The chance that as many new trials would all pass."""
    flaky: bool


class Comparison(Struct, kw_only=True):
    """The same case on the target branch's skill, or with no skill."""

    against: Literal["base", "none"]
    outcome: Literal["regressed", "fixed", "unchanged", "inconclusive"]
    passes: int
    trials: int
    """On the other side."""
    lift: float
    token_change: int
    passing_anyway: list[str] = []
    """Ids of assertions that pass without the skill."""


class CaseResult(Struct, kw_only=True):
    id: str
    verdict: Verdict
    final_verdict: Verdict
    """What an ordinary eval would say."""
    cause: Cause | None = None
    reason: str = ""
    trials: list[TrialResult] = []
    excuse: str | None = None
    """Why this failure is shown but doesn't block: known, pre-existing, or from a generated contract."""
    unjudged: bool = False
    """Something was skipped that the user didn't ask to skip."""
    note: str = ""
    """What else to know, such as why trials or a comparison that were asked for are missing."""
    reliability: Reliability | None = None
    comparison: Comparison | None = None
    usage: Usage = Usage()


class Explanation(Struct, kw_only=True):
    """The few lines that a maintainer needs. Any may be empty."""

    says: str = ""
    happened: str = ""
    instead: str = ""
    replay: str = ""


class HarmfulPatch(Struct, frozen=True):
    """One that was tried, and made a case worse."""

    patch: str
    reason: str


class Suggestion(Struct, kw_only=True):
    level: Level
    path: str
    line: int
    evidence: str
    validated: bool = False
    patch: str | None = None
    """A git-style unified diff against the repository, which may change modes and add files."""
    fingerprint: str
    """Sixteen hex digits; the same for the same defect on every run."""
    title: str
    defect: Defect
    proof: Proof
    cause: Cause = "skill"
    source: Literal["run", "check"] = "run"
    """What found it, and so what can see that it is gone."""
    by_grader: bool = False
    """A grader suspected it, where no rule had seen it."""
    reproduction: Reproduction | None = None
    """For a `proven` one."""
    explanation: Explanation | None = None
    cases: list[str] = []
    cites: list[str] = []
    """Failed assertions and corrections, as `<case id>/<id>`."""
    needs: list[str] = []
    """Fingerprints of the suggestions that this patch was validated together with."""
    fresh_trials: bool | None = None
    """Whether new trials of the agent passed with the patch; None if none ran."""
    more_skills: int = 0
    """Advice that is repeated is given once for a repository. This many other skills need it too."""
    not_validated: str = ""
    """Why its patch isn't validated."""
    harmful: list[HarmfulPatch] = []
    """Kept so that a merge doesn't offer one of these on the word of a result that never ran that case."""
    pre_existing: bool = False
    """It is found at the base too."""

    @property
    def pattern(self) -> str:
        """What it says, less its names and numbers: the same wherever one mistake is repeated."""
        happened = self.explanation.happened.partition(" Also at ")[0] if self.explanation else self.evidence
        return re.sub(r"`[^`]*`|(?<!\S)[^\s/\d]*+[/\d]\S*", "…", f"{self.title} {happened}")


class AssertionChange(Struct, frozen=True):
    """An assertion that the change under review removed (`after` is None) or altered."""

    case: str
    before: str
    after: str | None = None


class Suppressed(Struct, frozen=True):
    """A finding of `check`, or of a grader, that an author has set aside."""

    fingerprint: str
    title: str
    reason: str


class SkillResult(Struct, kw_only=True):
    name: str
    path: str
    contract: Tier | None = None
    verdict: Verdict
    cases: list[CaseResult] = []
    suggestions: list[Suggestion] = []
    selected: str = ""
    """Why it ran."""
    cause: Cause | None = None
    reason: str = ""
    """What its cases don't explain. With the cause `contract` and the verdict `error`, the exit is 2."""
    checked: bool = False
    """Its documented commands were checked, as `aeval check` does."""
    scripts_tried: int = 0
    """How many of its scripts that check started."""
    is_plugin: bool = False
    """It isn't a skill, but a plugin's or a marketplace's manifests, hooks, commands and agents."""
    suppressed: list[Suppressed] = []
    mended: list[str] = []
    """Fingerprints of earlier findings whose reproductions now pass."""
    deselected: int = 0
    """How many of its cases were left out at the user's request."""
    contract_paths: list[str] = []
    assertion_changes: list[AssertionChange] = []
    dependents: list[str] = []
    tags: list[str] = []
    pool: str = ""
    """In a merge of runs with different runtimes or models: `runtime model` of the one it came from."""

    @property
    def checked_to_the_end(self) -> bool:
        """Whether `check` finished. A skill's error with no case to explain it may have cut it short."""
        return self.checked and (self.verdict != "error" or bool(self.cases))


class Shard(Struct, frozen=True):
    index: int
    """From 1."""
    total: int


class Result(Struct, kw_only=True):
    schema: Literal[1] = 1
    id: str
    """Unique to this run."""
    version: str
    command: Literal["run", "check", "review"] = "run"
    started: str
    """ISO 8601, UTC."""
    seconds: float = 0
    runtime: str = "literal"
    model: str | None = None
    grader: str | None = None
    by_caller: bool = False
    """Whoever called aeval played a model. They could have read the contract, so this can't gate CI."""
    thinking: str = "off"
    sandbox: str = ""
    base: str | None = None
    head: str | None = None
    """The commit that was checked out."""
    source_head: str | None = None
    """In a merged-results or merge-train pipeline, the merge request's own head."""
    dirty: bool = False
    shard: Shard | None = None
    everything: bool = False
    """`--all` was given."""
    picked: bool = False
    """The skills were named by path, so others that the change touches may be missing."""
    interrupted: bool = False
    problem: str = ""
    """Why it stopped before any skill was tested, if not for a signal."""
    usage: Usage = Usage()
    removed: list[str] = []
    """Paths of skills that the change deleted."""
    skills: list[SkillResult] = []

    def ran_on(self, skill: SkillResult) -> tuple[str, str | None]:
        """The runtime and model that tested it."""
        if not skill.pool:
            return self.runtime, self.model
        runtime, _, model = skill.pool.partition(" ")
        return runtime, model or None

    @property
    def exit_code(self) -> int:
        if any(skill.verdict == "error" and skill.cause == "contract" for skill in self.skills):
            return 2
        if any(skill.verdict == "fail" for skill in self.skills):
            return 1
        if any(suggestion.level == "LV1" for skill in self.skills for suggestion in skill.suggestions):
            return 1
        unjudged = any(
            skill.verdict == "error" or any(case.unjudged for case in skill.cases) for skill in self.skills
        )
        return 3 if unjudged or self.interrupted else 0
