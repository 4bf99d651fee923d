"""Runs an agent CLI on a case, with the relay and the observer listening outside its sandbox."""

import math
import re
import socketserver
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from shlex import quote

from msgspec.structs import replace

from aeval.errors import AevalError, HarnessError
from aeval.execute import prompts
from aeval.execute.clis import claude_code, codex, relay, reporter
from aeval.execute.clis.cli import HOOK, REPORTER, STATE, Cli, Launch
from aeval.execute.clis.observer import Observer
from aeval.execute.file_tools import relative
from aeval.execute.recorder import Recorder
from aeval.execute.runtime import Callbacks, Runtime
from aeval.execute.skills_used import trigger_is_settled
from aeval.execute.trial import DENIED, LEAST_TO_ANSWER, Allowance, Task
from aeval.install.machine import base_python
from aeval.models.loop import TurnEnd, converse, cut_short
from aeval.models.wire import Json, bare_name
from aeval.records.layout import TRIAL, WORKSPACE
from aeval.records.transcript import Step
from aeval.sandbox import Policy

CLIS: dict[str, Cli] = {cli.runtime: cli for cli in (claude_code.CLI, codex.CLI)}
RELAY_PORT, OBSERVER_PORT = 61082, 61083
OVER = "The evaluation has ended."
# Passes the event on as one line. An answer is JSON for the CLI, or else a denial, for which it exits 2.
# It runs twice for every step, and bash starts in a fraction of Python's time.
_HOOK = f"""address=127.0.0.1:{OBSERVER_PORT}
exec 3<>"/dev/tcp/${{address/://}}" || exit 1
{{ printf '{{"hook":'; LC_ALL=C command -p tr -d '\\r\\n'; echo '}}'; }} >&3
read -r answer <&3 || exit 1
case $answer in ''|'{{'*) printf %s "$answer";; *) printf %s "$answer" >&2; exit 2;; esac
"""

Handler = Callable[[BufferedIOBase, BufferedIOBase], None]


class CliRuntime(Runtime):
    def __init__(self, task: Task, allowance: Allowance, main: Callbacks) -> None:
        super().__init__(task, allowance, main)
        assert task.program and main.forward
        self._program, self._readable = task.program
        self._cli = CLIS[task.runtime]
        self._forward = main.forward
        self._stopped: TurnEnd | None = None
        """Why we ended it. That outranks whatever the CLI then says."""
        self._rejected: TurnEnd | None = None
        """What the model's last reply means if the CLI can't get past it."""
        self._has_asked = False
        self._waits: set[threading.Thread] = set()
        """Those that are waiting for the model or the user."""

    @contextmanager
    def services(self) -> Iterator[Policy]:
        """Listens, and yields the policy of a sandbox that can reach us and run the CLI."""
        handlers: dict[int, Handler] = {
            OBSERVER_PORT: lambda *streams: self._observer.listen(*streams),
            RELAY_PORT: partial(relay.serve, self._cli.route, self._send, lambda t: self._recorder.mask(t)),
        }
        with tempfile.TemporaryDirectory(prefix="aeval-") as folder, ExitStack() as listening:
            services = {port: f"{folder}/{port}" for port in handlers}
            for port, handler in handlers.items():
                listening.enter_context(_listening(services[port], handler))
            policy = self._task.installation.policy
            yield replace(policy, services=services, readable=(*policy.readable, str(self._readable)))

    def run(self, recorder: Recorder) -> TurnEnd:
        self._recorder = recorder
        self._observer = Observer(recorder, self._allowance, self._admit, self._cli.reporting)
        turn = partial(self._turn, self._prepare())
        with self._keeping_time():
            outcome = converse(turn, self._task.case.prompt, self._task.case.replies)
        self._stopped = self._stopped or outcome
        self._observer.finish()
        return TurnEnd(outcome.ending, recorder.mask(outcome.answer), recorder.mask(outcome.detail))

    def _prepare(self) -> Launch:
        skills = self._task.installation.skills
        launch = Launch(
            program=str(self._program),
            model=bare_name(self._task.models[0]),
            at_maker=self._task.models[0].startswith(f"{self._cli.provider}/"),
            thinking=self._task.thinking,
            url=f"http://127.0.0.1:{RELAY_PORT}",
            notes=f"{prompts.HONESTY}\n\n{prompts.case_notes(self._task)}".strip(),
            mcp_servers=self._task.installation.mcp_servers,
            plugin=next((f"{WORKSPACE}/{each.plugin_location}" for each in skills[:1] if each.plugin), ""),
        )
        python = quote(base_python())
        files = self._cli.files(launch) | {
            HOOK: f"#!{self._recorder.sandbox.policy.backend.bash} -p\n{_HOOK}",
            REPORTER: f'#!/bin/sh\nexec {python} -I -S {REPORTER}.py 127.0.0.1:{OBSERVER_PORT} "$@"\n',
            f"{REPORTER}.py": Path(reporter.__file__).read_text(),
        }
        for path, text in files.items():
            command = f"mkdir -p $(dirname {path}) && cat > {path} && chmod +x {path}"
            done = self._recorder.sandbox.run(command, stdin=text.encode(), timeout=30)
            if done.exit_code:
                raise HarnessError(f"{self._cli.program} can't be set up in the sandbox: {done.output}")
        self._recorder.ignored.add(relative(STATE))
        self._recorder.watch()
        return launch

    def _turn(self, launch: Launch, message: str) -> TurnEnd:
        if self._stopped:
            return self._stopped
        for skill in self._task.installation.skills:
            if re.search(self._cli.mention.format(name=re.escape(skill.name)), message):
                self._recorder.skills_used.append(skill.name)
        command = self._cli.command(launch, self._has_asked)
        done = self._recorder.sandbox.run(
            f'export {reporter.IN_CLI}="in:$CLAUDE_PROJECT_DIR"; {command}',
            stdin=message.encode(),
            env=self._recorder.as_on_a_host,
            timeout=math.inf,
            output_limit=4_000_000,
        )
        if self._stopped:
            return self._stopped
        outcome = self._cli.outcome(done.output)
        return self._rejected if self._rejected and not outcome.answer else outcome

    @contextmanager
    def _keeping_time(self) -> Iterator[None]:
        """Ends a CLI that hangs. No timeout would do, since waits for the model or the user add time."""
        ended = threading.Event()

        def watch() -> None:
            while not ended.wait(1):
                if not self._waits and self._allowance.seconds_left < -LEAST_TO_ANSWER:
                    self._stopped = self._stopped or self._allowance.out_of_time()
                    self._recorder.sandbox.reset()

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            ended.set()

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        self._waits.add(threading.current_thread())
        try:
            yield
        finally:
            self._waits.remove(threading.current_thread())

    def _admit(self, step: Step) -> str:
        self._stopped = self._stopped or self._allowance.take_step()
        if self._stopped:
            return OVER
        with self._waiting():
            return "" if self._allowance.permits(step) else DENIED

    def _send(self, body: Json, headers: dict[str, str]) -> bytes:
        if not self._has_asked:
            self._has_asked = True
            self._allowance.start()  # again, since the CLI's own start-up isn't the agent's time
        self._stopped = self._stopped or self._reason_to_stop()
        if self._stopped:
            raise relay.RelayError(OVER)
        try:
            with self._waiting():
                reply, stream, status, problem = self._forward(body, headers)
                self._allowance.count(reply)
        except AevalError as error:
            self._stopped = TurnEnd("outage", detail=str(error))
            raise relay.RelayError(OVER) from None
        self._rejected = cut_short(reply, self._task.models[0])
        if problem:
            self._rejected = self._rejected or TurnEnd("outage", detail=problem)
            raise relay.RelayError(problem, status, stream)
        if reply.message.text:
            self._observer.said = reply.message.text.replace(str(self._task.installation.root), TRIAL)
            self._main.on_text("", reply.message.text)
        return stream

    def _reason_to_stop(self) -> TurnEnd | None:
        if not self._observer.hooked:
            detail = f"This {self._cli.program} doesn't run aeval's hooks, so its steps can't be recorded."
            return TurnEnd("crash", detail=f"{detail} Update it: npm install -g {self._cli.package}")
        if trigger_is_settled(self._task.case, self._task.skill, self._recorder.skills_used):
            return TurnEnd("answered")
        return self._allowance.spent()


@contextmanager
def _listening(path: str, handler: Handler) -> Iterator[None]:
    class Connection(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            handler(self.rfile, self.wfile)

    with socketserver.ThreadingUnixStreamServer(path, Connection) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
