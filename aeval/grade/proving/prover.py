"""Runs a reproduction on a fresh install, in a sandbox that is then thrown away."""

import hashlib
import os
import posixpath
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from aeval.documented.manual import Manual, contains_word
from aeval.documented.snippets import MARK, NoSuchSnippet, with_snippets
from aeval.errors import AevalError, UsageError
from aeval.execute.checks import run_checks
from aeval.execute.file_tools import relative
from aeval.execute.literal import literal_commands
from aeval.execute.recorder import Recorder
from aeval.grade.grader import Grader
from aeval.grade.observed.complaints import complaint_in, could_not_run, refused_arguments
from aeval.grade.observed.crashes import first_crash, has_crashed
from aeval.grade.observed.obstacles import obstacle_in
from aeval.grade.observed.scripts import last_runs, script_runs
from aeval.grade.proving import loading
from aeval.grade.proving.proof import Experiment, Observation
from aeval.grade.proving.replays import with_errors_shown
from aeval.install.installer import Installation, Installer
from aeval.records.contract import Case, Contract
from aeval.records.layout import SKILLS, TRIAL
from aeval.records.reproduction import Reproduction
from aeval.records.skill import Bundle, Package
from aeval.records.transcript import Process, Step, Transcript
from aeval.sandbox import files, open_sandbox

Prepare = Callable[[Installation], None]
BeforeStart = Callable[[Installation, Process], None]
_MOST_COMPARED = 1 << 20


class Prover:
    """For one case."""

    def __init__(self, installer: Installer, grader: Grader, contract: Contract, case: Case) -> None:
        self._installer, self.grader, self._contract, self.case = installer, grader, contract, case
        self.lacks: dict[str, str] = {}
        """What a step was shown to lack, by its `ending_of`."""

    def experiment(self, reproduction: Reproduction) -> Experiment:
        return Experiment(partial(self.run, reproduction))

    def without_fixtures(self) -> "Prover":
        return Prover(self._installer, self.grader, self._contract, replace(self.case, files={}, setup=()))

    def run(
        self,
        reproduction: Reproduction,
        bundle: Bundle,
        *,
        prepare: Prepare | None = None,
        before_start: BeforeStart | None = None,
    ) -> Observation:
        """`prepare` may add to the install, and `before_start` hears each program while it is paused."""
        seen = self._run(reproduction, bundle, prepare, before_start)
        looks_for_a_crash = reproduction.fails_if == "crash" and not seen.failed
        return (self.hidden_crash(reproduction, bundle, seen.steps) if looks_for_a_crash else None) or seen

    def hidden_crash(
        self, reproduction: Reproduction, bundle: Bundle, steps: list[Step]
    ) -> Observation | None:
        """Where a script failed and its errors went elsewhere, follows the text again with them shown."""
        silenced = {
            run.script
            for run in script_runs(steps, bundle.main)
            if run.failed and posixpath.basename(run.script) not in run.step.exceptions  # or Python has told
            if with_errors_shown(run.step.command) != run.step.command
        }
        if not silenced or self.case.commands:
            return None
        seen = self._run(reproduction, bundle, None, None, with_errors_shown)
        runs = script_runs(seen.steps, bundle.main)
        crashed = {run.script for run in runs if has_crashed(run.process, run.step, bundle.main.files)}
        # Any other may have crashed only for want of what had been redirected.
        return seen if crashed and crashed <= silenced else None

    def _run(
        self,
        reproduction: Reproduction,
        bundle: Bundle,
        prepare: Prepare | None,
        before_start: BeforeStart | None,
        rewrite: Callable[[str], str] = str,
    ) -> Observation:
        manual = Manual(bundle)
        try:
            commands = list(map(rewrite, self.commands(reproduction, manual)))
            with self._installer.install(bundle, self._allowed(reproduction), self.case) as installation:
                for each in reproduction.inputs:
                    files.write_file(installation.workspace, each.path, each.content.encode(errors="replace"))
                if prepare:
                    prepare(installation)
                if reproduction.restores:
                    before_start = partial(_restore, reproduction.restores, bundle.main)
                return self._observe(reproduction, commands, manual, installation, before_start)
        except (NoSuchSnippet, UsageError) as error:  # this version of the text no longer has the commands
            return Observation(failed=True, used_skill=False, signature=str(error), obstacle=str(error))
        except (AevalError, OSError) as error:  # as when a patch declares a package that doesn't exist
            return Observation(failed=True, used_skill=False, obstacle=str(error))

    def commands(self, reproduction: Reproduction, manual: Manual) -> list[str]:
        if reproduction.origin == "follow":
            return literal_commands(manual, self.case)
        return [with_snippets(manual, step, reproduction.snippets) for step in reproduction.steps]

    def _allowed(self, reproduction: Reproduction) -> Contract:
        """A grader's commands get no grant. Others reach a granted host only if the case allows replays."""
        contract = self._contract
        if reproduction.origin == "grader":
            requires = replace(contract.requires, gpu=False, docker=False)
            return replace(contract, network=(), credentials=(), requires=requires)
        return contract if self.case.replay else replace(contract, network=())

    def _observe(
        self,
        reproduction: Reproduction,
        commands: list[str],
        manual: Manual,
        installation: Installation,
        before_start: BeforeStart | None,
    ) -> Observation:
        by_grader = reproduction.origin == "grader"
        # Undoing what a case did elsewhere takes its grants, and without them nothing was done there.
        case = replace(
            self.case,
            assertions=tuple(each for each in self.case.assertions if each.id in reproduction.assertions),
            teardown=() if by_grader else self.case.teardown,
        )
        if by_grader:
            loading.watch_loading(installation)
        with open_sandbox(installation.policy) as sandbox:
            recorder = Recorder(sandbox, installation)
            recorder.ignored.add(relative(f"{TRIAL}/{loading.FOLDER}"))
            try:
                recorder.set_up(case)
                if reproduction.origin == "follow" and not case.commands:
                    recorder.hear_tracebacks()
                if before_start:
                    sandbox.before_start = partial(before_start, installation)
                for command in commands:
                    step = Step(number=0, tool="run_command", command=command, carries=len(commands) > 1)
                    if (
                        recorder.perform(step, reproduction.seconds).timed_out
                        and reproduction.origin != "agent"
                    ):
                        break
                recorder.finish()
                sandbox.before_start = None
                checks = run_checks(sandbox, installation, case)
            finally:
                recorder.tear_down(case)
        steps, skill = recorder.steps, manual.package.skill
        # With no model to write an answer, what the commands printed stands for it.
        printed = "".join(recorder.printed)
        for step in steps if self.lacks else ():
            step.lacks = self.lacks.get(ending_of(step), "")
        transcript = Transcript(prompt=case.prompt, steps=steps, answer=printed, observed=sandbox.observed)
        results = self.grader.check(case.assertions, transcript, installation.workspace, checks, skill)
        held = frozenset(each.id for each in results if each.verdict == "pass")
        seen = observe(reproduction, transcript, held, manual, installation)
        if by_grader:
            seen.ran |= loading.loaded_files(installation, steps, manual.package)
            seen.used_skill = bool(seen.ran or reproduction.snippets)
            withheld = (name for name in self._contract.credentials if contains_word(printed, name))
            if seen.failed and (name := next(withheld, "")):
                seen.obstacle = seen.obstacle or f"`{name}` is a credential, and a review is given none."
        return seen


def ending_of(step: Step) -> str:
    """How it ended, less what varies between runs."""
    return f"{step.exit_code} " + re.sub(r"\d+|/tmp\w{8}\b", "#", complaint_in(step.output))


def observe(
    reproduction: Reproduction,
    transcript: Transcript,
    held: frozenset[str],
    manual: Manual,
    installation: Installation,
) -> Observation:
    """What these steps, which have just run on this install, come to as that reproduction."""
    steps, runs = transcript.steps, script_runs(transcript.steps, manual.package)
    failing: Step | None = None
    if reproduction.fails_if == "status":
        failing = next((step for step in steps[-1:] if step.exit_code), None)
    elif reproduction.fails_if == "crash":
        failing = first_crash(transcript, manual.package.files)
    elif reproduction.fails_if == "unrun":
        failing = next((step for step in steps if could_not_run(step.output)), None)
    elif reproduction.fails_if == "script":
        last = last_runs(runs).get(reproduction.script)
        failing = (last.step if last.is_unfinished else None) if last else steps[-1]
    unmet = sorted(set(reproduction.assertions) - held)
    failed = bool(failing or unmet)
    # An agent's steps hold its false starts too, so only those in which a script failed for good count.
    telling = (
        steps if reproduction.origin != "agent" else [r.step for r in last_runs(runs).values() if r.failed]
    )
    may_be_hindered = failed and reproduction.fails_if != "unrun"  # a lost function looks like a lost program
    obstacles = (obstacle_in(step, manual, installation.policy) for step in telling if may_be_hindered)
    how = complaint_in(failing.output) if failing else ""
    return Observation(
        failed=failed,
        used_skill=bool(runs) or reproduction.origin == "follow" or bool(reproduction.restores),
        obstacle=next(filter(None, obstacles), ""),
        needs_control=not (
            _is_only_a_snippet(reproduction) and _takes_no_input(steps[0], reproduction, manual)
        ),
        signature=" ".join([str([step.exit_code for step in steps]), re.sub(r"\d+", "#", how), *unmet]),
        steps=steps,
        ran=frozenset(run.script for run in runs if run.script in manual.package.files),
        held=held,
        effects=_effects(steps, installation),
    )


def _is_only_a_snippet(reproduction: Reproduction) -> bool:
    steps = reproduction.steps
    return len(steps) == 1 and bool(reproduction.snippets and MARK.fullmatch(steps[0].strip()))


def _takes_no_input(step: Step, reproduction: Reproduction, manual: Manual) -> bool:
    """A script of the skill's can't start, or it refuses a word that the text itself gives it."""
    snippet, refused = reproduction.snippets[0], refused_arguments(complaint_in(step.output)).split()
    filled = " ".join(snippet.values.values())

    def is_the_texts(word: str) -> bool:
        return (
            contains_word(snippet.block, word)
            and not contains_word(filled, word)
            and word not in snippet.values
        )

    for run in (run for run in script_runs([step], manual.package) if run.failed and not run.inner):
        if not run.process.started or run.script not in manual.package.files:
            return is_the_texts(posixpath.basename(run.script))
        if refused and is_the_texts(word := refused[0].strip("'")):
            return not manual.knows(word)
    return False


def _restore(restores: dict[str, str], package: Package, installation: Installation, _: Process) -> None:
    """Takes back the agent's edits, however it made them, before a program can see them."""
    for path, name in restores.items():
        with suppress(OSError):
            *folders, last = files.resolve(installation.root, path)
            with files.open_folder(installation.root, folders) as folder:
                is_installed = path.startswith(f"workspace/{SKILLS}/")
                try:
                    os.unlink(last, dir_fd=folder)
                except FileNotFoundError:
                    if not is_installed:  # the agent has yet to make this copy
                        continue
                if file := package.files.get(name):
                    flags, mode = os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o755 if file.executable else 0o644
                    with open(os.open(last, flags, mode, dir_fd=folder), "wb") as restored:
                        restored.write(file.data)


def _effects(steps: list[Step], installation: Installation) -> str:
    digest = hashlib.sha256("".join(step.output for step in steps).encode(errors="replace"))
    for path in sorted({change.path for step in steps for change in step.changes}):
        digest.update(path.encode(errors="replace"))
        with suppress(OSError):
            digest.update(
                files.read_file(installation.root, posixpath.join("workspace", path), _MOST_COMPARED)
            )
    return digest.hexdigest()
