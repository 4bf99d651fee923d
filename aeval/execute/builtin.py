"""The `builtin` runtime: our own agent, and the delegates that it hands work to."""

import json
from collections.abc import Iterable
from functools import partial
from typing import Any, cast

from msgspec.structs import replace

from aeval.errors import Unavailable
from aeval.execute import prompts
from aeval.execute.loading import Loader, NotLoaded
from aeval.execute.mcp import McpTools
from aeval.execute.recorder import Recorder
from aeval.execute.roles import Role
from aeval.execute.runtime import Runtime
from aeval.execute.skills_used import trigger_is_settled
from aeval.execute.tools import TOOLS, result_of, with_our_names
from aeval.execute.trial import DENIED
from aeval.models.loop import Agent, Tool, ToolError, TurnEnd
from aeval.models.wire import bare_name
from aeval.records import transcript
from aeval.records.messages import Reply, Request, ToolCall
from aeval.records.transcript import Step
from aeval.text import one_line


class _Settled(Exception):
    """The case asks only which skill is chosen, and we have seen that."""


class Builtin(Runtime):
    def run(self, recorder: Recorder) -> TurnEnd:
        self._recorder = recorder
        self._roles = {_key(role.name): role for role in self._task.roles}
        system = prompts.system_prompt(self._task, self._roles.values())
        self._mcp, self._loader = McpTools(recorder), Loader(recorder, self._perform)
        agent = self._agent("", self._task.models[0], system, [*TOOLS, *self._mcp.specs])
        try:
            return agent.run(self._loader.as_asked(self._task.case.prompt), self._task.case.replies)
        except _Settled:
            return TurnEnd("answered")
        finally:
            self._mcp.close()

    def _agent(self, name: str, model: str, system: str, tools: Iterable[str]) -> Agent:
        said: list[str] = []

        def signed(step: Step) -> Step:
            step = replace(step, agent=name, said="\n\n".join(said))
            said.clear()
            return step

        def hear(text: str) -> None:
            said[:] = [text]
            self._main.on_text(name, text)

        def refuse(call: ToolCall, problem: str) -> None:
            tool = cast(transcript.Tool, call.name if call.name in TOOLS else "run_command")
            asked = one_line(f"{call.name} {call.arguments}", 2000)
            self._recorder.refuse(signed(Step(number=0, tool=tool, command=asked)), problem)

        def use(arguments: Any) -> str:
            return self._take(signed(arguments.step()))

        def use_mcp(tool: str, arguments: dict[str, Any]) -> str:
            given = json.dumps(arguments, ensure_ascii=False)
            return self._take(signed(Step(number=0, tool="mcp_tool", path=tool, command=given)))

        def offer(tool: str) -> Tool:
            if tool in TOOLS:
                return Tool(tool, TOOLS[tool][1], TOOLS[tool][0], use)
            return Tool(tool, "", dict, partial(use_mcp, tool))

        def ask(request: Request) -> Reply:
            """An MCP tool is described as its server describes it."""
            specs = tuple(self._mcp.specs.get(spec.name, spec) for spec in request.tools)
            assert self._main.ask
            return with_our_names(self._main.ask(replace(request, tools=specs)))

        return Agent(
            ask,
            model,
            system,
            list(map(offer, tools)),
            self._allowance,
            on_text=hear,
            on_refused=refuse,
        )

    def _take(self, step: Step) -> str:
        step = self._perform(step)
        if trigger_is_settled(self._task.case, self._task.skill, self._recorder.skills_used):
            raise _Settled
        if step.exit_code != 0:
            raise ToolError(result_of(step))
        try:
            return (step.tool == "read_file" and self._loader.as_read(step)) or result_of(step)
        except NotLoaded as failure:
            raise ToolError(str(failure)) from None

    def _perform(self, step: Step) -> Step:
        if not self._allowance.permits(step):
            step = self._recorder.refuse(step, DENIED)
        elif step.tool == "delegate_task":
            step = self._delegate(step)
        elif step.tool == "mcp_tool":
            step = self._mcp.call(step, self._allowance.command_seconds)
        else:
            step = self._recorder.perform(step, self._allowance.command_seconds)
        if step.timed_out:
            self._allowance.command_was_stopped()
        return step

    def _delegate(self, step: Step) -> Step:
        role, model, note = self._cast(step.path)
        if mismatch := role.mismatch(model):
            return self._recorder.refuse(step, mismatch)
        is_limited = role.tools != Role("").tools
        tools = [*role.tools, *(() if is_limited else self._mcp.specs)]
        delegate = self._agent(role.name, model, prompts.delegate_prompt(self._task, role), tools)
        try:
            outcome = delegate.turn(step.command)
            if outcome.ending in transcript.TURNED_AWAY:
                raise Unavailable(outcome.detail)
        except Unavailable as error:
            self._recorder.record(replace(step, exit_code=1, output=str(error)))
            raise
        output = note + "\n".join(filter(None, (outcome.answer, outcome.detail)))
        return self._recorder.record(
            replace(step, exit_code=int(outcome.ending != "answered"), output=output)
        )

    def _cast(self, name: str) -> tuple[Role, str, str]:
        """The role and its model, and a note for the agent if either isn't the one that was asked for."""
        own = self._task.models[0]
        if not (role := self._roles.get(_key(name))):
            note = f"[There is no role named {name!r}, so a temporary agent took the task.]\n"
            return Role(f"{one_line(name, 60)} (temporary)".strip()), own, note
        if role.model in ("", "inherit"):
            return role, own, ""
        for model in self._task.models:  # only the operator's
            if role.model in (model, bare_name(model)):
                return role, model, ""
        wanted = one_line(role.model, 60)
        return role, own, f"[The role's model, {wanted}, isn't configured, so {own} took the task.]\n"


def _key(name: str) -> str:
    """Skills write `Code Reviewer`, `code_reviewer` and `agents/code-reviewer.md` for the same role."""
    name = name.strip().lower().rpartition("/")[2].rpartition(":")[2].removesuffix(".md")
    return name.replace("_", "-").replace(" ", "-")
