"""The builtin agent loads a skill, or a plugin's command, as Claude Code does."""

import re
import shlex
from collections.abc import Callable

from aeval.documented.rendering import spliced, text_variables
from aeval.execute.file_tools import relative
from aeval.execute.recorder import Recorder
from aeval.hosts import load_time_commands, with_arguments, with_variables
from aeval.records.skill import Skill
from aeval.records.transcript import Step

_BY_NAME = re.compile(r"\s*+/(?:[\w-]++:)?([\w-]++)(?:\s++|$)")


class NotLoaded(Exception):
    """A command that runs at loading has failed."""


class Loader:
    def __init__(self, recorder: Recorder, perform: Callable[[Step], Step]) -> None:
        self._recorder, self._perform = recorder, perform
        skills = [each for each in recorder.installation.skills if "claude-code" in each.audience.hosts]
        self._by_file = {f"{skill.location}/{skill.manifest}": skill for skill in skills}
        self._outputs: dict[str, str] = {}

    def as_read(self, step: Step) -> str:
        """What the agent gets for a file that it reads. Raises NotLoaded."""
        skill = self._by_file.get(relative(step.path))
        return self._filled(skill, step.output) if skill else step.output

    def as_asked(self, prompt: str) -> str:
        """A prompt that starts with `/name` brings that skill's or command's text along."""
        installation = self._recorder.installation
        if not (called := _BY_NAME.match(prompt)):
            return prompt
        files = {
            name: (each, f"{each.location}/{each.manifest}")
            for each in installation.skills[::-1]
            for name in (each.folder, each.name)
        }
        files = {name: (installation.skills[0], file) for name, file in installation.commands.items()} | files
        if called[1] not in files:
            return prompt
        (skill, file), given = files[called[1]], prompt[called.end() :].strip()
        text = self._recorder.read_file(file).output
        try:
            text = self._filled(skill, with_arguments(text, given, _words(given)))
        except NotLoaded as failure:
            return f"{prompt}\n\n{failure}"
        return f"{prompt}\n\nThe user has loaded {file}:\n\n{text}"

    def _filled(self, skill: Skill, text: str) -> str:
        text = with_variables(text, text_variables(skill))
        return spliced(text, [(*each[:2], self._output(each.command)) for each in load_time_commands(text)])

    def _output(self, command: str) -> str:
        """Reading the file again, as before an edit, doesn't run it again."""
        if command not in self._outputs:
            step = self._perform(Step(number=0, tool="run_command", command=command))
            if step.exit_code != 0:
                raise NotLoaded(f"It didn't load, because its command `{command}` failed:\n{step.output}")
            self._outputs[command] = step.output.strip()
        return self._outputs[command]


def _words(given: str) -> list[str]:
    try:
        return shlex.split(given)
    except ValueError:  # such as an apostrophe
        return given.split()
