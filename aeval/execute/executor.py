"""The Execute phase: a runtime works on a case in another process, while the recorder watches."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from aeval.execute.approval import ask_user, require_terminal
from aeval.execute.builtin import Builtin
from aeval.execute.checks import run_checks
from aeval.execute.recorder import Recorder
from aeval.execute.roles import Role, skill_roles
from aeval.execute.trial import Allowance, Approve, OnStep, OnText, Task
from aeval.install.installer import Installation
from aeval.models.loop import Outcome
from aeval.records.contract import Case
from aeval.records.messages import Ask
from aeval.records.settings import Settings
from aeval.records.skill import Bundle
from aeval.records.transcript import Step, Transcript
from aeval.sandbox import Completed, open_sandbox
from aeval.text import one_line
from aeval.workers import Workers

if TYPE_CHECKING:
    from aeval.execute.clis.upstream import Forward
    from aeval.models.gateway import Conversation

CLI_RUNTIMES = ("claude-code", "codex")


class Execution(Struct):
    transcript: Transcript
    commands: dict[str, Completed]
    """What the `command_succeeds` and `pytest` assertions gave, by id. Empty if there is nothing to judge."""
    warnings: list[str] = []
    """What the user should know, though it changes no verdict."""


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
        if settings.runtime in CLI_RUNTIMES:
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


def _in_worker(
    task: Task,
    *,
    approve: Approve,
    ask: Ask | None = None,
    forward: "Forward | None" = None,
    on_step: OnStep | None = None,
    on_text: OnText = lambda agent, text: None,
) -> Execution:
    allowance = Allowance(task, approve)
    with ExitStack() as stack:
        policy = task.installation.policy
        run: Callable[[Recorder], Outcome]
        if task.runtime == "literal":
            run = partial(_follow_blocks, task, allowance)
        elif task.runtime == "builtin":
            assert ask
            run = Builtin(task, allowance, ask, on_text).run
        else:
            from aeval.execute.clis.runtime import CliRuntime

            assert forward
            cli = CliRuntime(task, allowance, forward, on_text)
            policy, run = stack.enter_context(cli.services()), cli.run
        recorder = Recorder(stack.enter_context(open_sandbox(policy)), task.installation, on_step)
        try:
            transcript = _record(run, recorder, task.case, allowance)
            judged = transcript.ending not in ("outage", "crash")
            commands = run_checks(recorder.sandbox, task.installation, task.case) if judged else {}
        finally:
            warnings = recorder.tear_down(task.case)
    return Execution(transcript, commands, warnings)


def _record(
    run: Callable[[Recorder], Outcome], recorder: Recorder, case: Case, allowance: Allowance
) -> Transcript:
    recorder.set_up(case)
    allowance.start()
    started = time.monotonic()
    outcome = run(recorder)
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


def _follow_blocks(task: Task, allowance: Allowance, recorder: Recorder) -> Outcome:
    """The `literal` runtime. As in a terminal, a block that fails doesn't stop the next."""
    printed = ""
    for block in task.blocks:
        step = Step(number=0, tool="run_command", command=block, carries=True)
        if not allowance.permits(step):
            return Outcome("crash", printed, f"You denied `{one_line(block)}`, so the case didn't run.")
        step = recorder.perform(step, max(allowance.seconds_left, 0.1))
        printed += step.output
        if step.timed_out:
            detail = (
                f"`{one_line(block)}` didn't end within the case's {allowance.seconds:g} s, and was stopped."
            )
            return Outcome("time_limit", printed, detail)
    return Outcome("answered", printed)
