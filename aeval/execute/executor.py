"""The Execute phase: a runtime works on a case in another process, while the recorder watches."""

import time
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from aeval.execute.approval import ask_user, require_terminal
from aeval.execute.blocks import Blocks
from aeval.execute.builtin import Builtin
from aeval.execute.checks import run_checks
from aeval.execute.recorder import Recorder
from aeval.execute.roles import Role, skill_roles
from aeval.execute.runtime import Callbacks, Runtime
from aeval.execute.trial import Allowance, Approve, OnStep, OnText, Task
from aeval.hosts import HOSTS
from aeval.install.installer import Installation
from aeval.records.contract import Case
from aeval.records.messages import Ask
from aeval.records.settings import RuntimeName, Settings
from aeval.records.skill import Bundle
from aeval.records.transcript import Transcript
from aeval.sandbox import Completed, open_sandbox
from aeval.workers import Workers

if TYPE_CHECKING:
    from aeval.models.gateway import Conversation


class Execution(Struct):
    transcript: Transcript
    commands: dict[str, Completed]
    """What the `command_succeeds` and `pytest` assertions gave, by id. Empty if there is nothing to judge."""
    warnings: list[str] = []
    """What the user should know, though it changes no verdict."""
    printed: str = ""
    """With no agent: the answer, with the middles of long outputs that the transcript leaves out."""


class Executor:
    """One for a run. Thread-safe."""

    def __init__(self, settings: Settings, workers: Workers) -> None:
        """Raises if the runtime or the approval mode can't work here."""
        self._settings = settings
        self._pool = workers.pool("executor")
        self._program = None
        workers.preload(__name__)
        if settings.approve == "ask":
            require_terminal()
        if settings.runtime in HOSTS:
            from aeval.execute.clis.runtime import CLIS

            workers.preload("aeval.execute.clis.runtime")
            self._program = CLIS[settings.runtime].locate(settings.model)

    def execute(
        self,
        installation: Installation,
        bundle: Bundle,
        case: Case,
        *,
        ask: Ask | None,
        conversation: "Conversation | None" = None,
        on_step: OnStep | None = None,
        on_text: OnText | None = None,
        approve: Approve = ask_user,
        roles: Sequence[Role] = (),
        entry_skill: str | None = None,
        blocks: Sequence[str] = (),
    ) -> Execution:
        """Leaves the installation's folder as the agent did. Raises SetupFailed and HarnessError.

        `builtin` needs `ask`, the CLIs `conversation` and `literal` `blocks`. `roles` are the repository's.
        """
        settings = self._settings
        task = Task(
            installation=installation,
            case=case,
            runtime="literal" if case.commands else settings.runtime,
            skill=bundle.main.skill.name,
            models=tuple(filter(None, (settings.model, settings.grader))),
            approval=settings.approve,
            entry_skill=entry_skill,
            roles=(*roles, *(skill_roles(bundle) if bundle.main.skill in installation.skills else ())),
            blocks=tuple(blocks),
            thinking=settings.thinking,
            program=self._program,
        )
        callbacks: dict[str, Any] = {"ask": ask, "on_step": on_step, "on_text": on_text, "approve": approve}
        if self._program:
            from aeval.execute.clis.upstream import forward

            assert conversation and settings.model
            callbacks["forward"] = partial(forward, conversation, settings.model)
        # The worker keeps to each of these limits itself, so this one only ever catches a fault of ours.
        patience = case.timeout * (1 + len(case.setup) + len(case.teardown) + len(case.assertions)) + 120
        given = {name: callback for name, callback in callbacks.items() if callback}
        return self._pool.call(_in_worker, task, callbacks=given, timeout=min(patience, 1e6))


def _in_worker(task: Task, *, approve: Approve, on_step: OnStep | None = None, **callbacks: Any) -> Execution:
    allowance = Allowance(task, approve)
    runtime = _runtime(task.runtime)(task, allowance, Callbacks(**callbacks))
    with runtime.services() as policy, open_sandbox(policy) as sandbox:
        recorder = Recorder(sandbox, task.installation, on_step)
        try:
            transcript = _record(runtime, recorder, task.case, allowance)
            judged = transcript.ending not in ("outage", "crash")
            commands = run_checks(sandbox, task.installation, task.case) if judged else {}
        finally:
            warnings = recorder.tear_down(task.case)
    return Execution(transcript, commands, warnings, "".join(recorder.printed) * (task.runtime == "literal"))


def _runtime(name: RuntimeName) -> type[Runtime]:
    if name in HOSTS:
        from aeval.execute.clis.runtime import CliRuntime

        return CliRuntime
    return Blocks if name == "literal" else Builtin


def _record(runtime: Runtime, recorder: Recorder, case: Case, allowance: Allowance) -> Transcript:
    recorder.set_up(case)
    allowance.start()
    started = time.monotonic()
    outcome = runtime.run(recorder)
    recorder.finish()
    return Transcript(
        prompt=case.prompt,
        steps=recorder.steps,
        answer=outcome.answer,
        ending=outcome.ending,
        detail=outcome.detail,
        skills_used=list(dict.fromkeys(recorder.skills_used)),
        used_device=recorder.sandbox.policy.gpu or recorder.sandbox.policy.docker,
        observed=recorder.sandbox.observed,
        usage=allowance.usage,
        seconds=round(time.monotonic() - started, 3),
    )
