"""Real trials of a small skill, for the tests of the Execute phase."""

import textwrap
from contextlib import contextmanager

from msgspec.structs import replace

from aeval.execute.executor import Executor
from aeval.execute.recorder import WRITING_TOOLS, Recorder
from aeval.install.installer import Installer
from aeval.models.gateway import Gateway
from aeval.records.contract import Case, Contract
from aeval.records.settings import Settings
from aeval.records.skill import Bundle, File, Package, Skill
from aeval.records.transcript import Step
from aeval.sandbox import open_sandbox
from aeval.workers import Workers
from tests.support.model_server import ModelServer

SKILL = ".agents/skills/greet"
FILES = {
    "SKILL.md": "---\nname: greet\ndescription: Greets people.\n---\nRun `sh scripts/greet.sh NAME`.\n",
    "scripts/greet.sh": 'echo "Hello, $1"\n',
}


def package(name="greet", files=FILES):
    tree = {
        path: File(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        for path, text in files.items()
    }
    return Package(Skill(f"skills/{name}", name, name, f"Use it to {name} people."), tree)


class Hands(Recorder):
    """Takes steps as an agent would."""

    def run_command(self, command, **options):
        return self.perform(Step(number=0, tool="run_command", command=command, **options))

    def repeat(self, step):
        """Takes a recorded step again. One that can't have changed anything is only copied."""
        if step.refused or step.tool not in WRITING_TOOLS:
            return self.record(replace(step, changes=[], contacts=[], denied=[], processes=[]))
        blank = replace(step, exit_code=0, output="", timed_out=False, changes=[], contacts=[], denied=[])
        return self.perform(replace(blank, calls=[]), step.seconds if step.timed_out else None)

    def write_file(self, path, content):
        return self.perform(Step(number=0, tool="write_file", path=path, content=content))

    def edit_file(self, path, old, new):
        return self.perform(Step(number=0, tool="edit_file", path=path, replaces=old, content=new))


@contextmanager
def recording(folder, case=None, contract=None, **settings):
    case = case or Case("case", "Greet Ada.")
    with (
        Installer(Settings(out=folder / "out", cache=folder / "cache", **settings)) as installer,
        installer.install(Bundle(package()), contract or Contract(), case) as installation,
        open_sandbox(installation.policy) as sandbox,
    ):
        recorder = Hands(sandbox, installation)
        recorder.set_up(case)
        yield recorder


class Trials:
    """Executes cases with a scripted model. `server` is that of the latest."""

    def __init__(self, folder, monkeypatch, workers: Workers):
        self._folder, self._monkeypatch, self._workers = folder, monkeypatch, workers

    def run(self, script=(), *, case=None, bundle=None, contract=None, settings=None, faults=None, **options):
        case = Case(**{"id": "case", "prompt": "Greet Ada."} | (case or {}))
        bundle = bundle or Bundle(package())
        chosen = {"runtime": "builtin"} | (settings or {})
        provider = "anthropic" if chosen["runtime"] == "claude-code" else "openai"
        with ModelServer(script, faults=faults) as self.server:
            for name, value in self.server.env(provider).items():
                self._monkeypatch.setenv(name, value)
            chosen = {"model": f"{provider}/scripted"} | chosen
            configured = Settings(out=self._folder / "out", cache=self._folder / "cache", **chosen)
            executor = Executor(configured, self._workers)
            with (
                Gateway(configured) as gateway,
                Installer(configured) as installer,
                installer.install(bundle, contract or Contract(), case) as installation,
            ):
                self.conversation = talk = gateway.conversation("case", reuse=False)
                self.execution = executor.execute(
                    installation, bundle, case, ask=talk.ask, conversation=talk, **options
                )
        return self.execution.transcript


def changed(step):
    return [(change.kind, change.path) for change in step.changes]
