"""Carries out a grader's `try`, `snippet` and `prove`, outside its process."""

import posixpath
from collections.abc import Callable
from contextlib import suppress

import msgspec
from msgspec import Struct

from aeval.documented.manual import Manual
from aeval.documented.snippets import MARK, NoSuchSnippet, take, text_of
from aeval.fixes import Fix, mended, patch_text
from aeval.grade.attempt import Attempt
from aeval.grade.observed.complaints import refused_arguments
from aeval.grade.observed.crashes import has_crashed
from aeval.grade.observed.scripts import ScriptRun, last_runs, script_runs, within_skill
from aeval.grade.proving.proof import Experiment, Observation, Proof, digest_of, prove
from aeval.grade.review.claims import Refused, locate, read_patch
from aeval.grade.review.dossier import skill_file
from aeval.grade.review.forms import Cut, Prove, Try
from aeval.install.installer import Installation
from aeval.records.reproduction import Input, Quotation, Reproduction, Snippet
from aeval.sandbox import files
from aeval.sandbox.masking import mask_bytes
from aeval.shrink import shrink

MOST_SECONDS = 120
_MOST_FILES, _MOST_BYTES = 200, 5 << 20
_SEARCHERS = {"grep", "egrep", "fgrep", "rg", "diff", "cmp"}
_READERS = {"cat", "head", "tail", "sed", "awk", "wc", "nl"}

Steady = Callable[[bytes, str], str]
"""Gives the text that went with these bytes on an earlier run, or else keeps this one for them."""


class Tried(Struct, kw_only=True):
    reproduction: Reproduction
    seen: Observation
    """On the skill as shipped."""
    experiment: Experiment | None = None
    proof: Proof | None = None
    patch: Fix = []
    told: str = ""
    """Its commands and their output, for a model to read."""

    @property
    def holds(self) -> bool:
        return bool(self.proof and self.proof.holds)


class Experiments:
    def __init__(self, attempt: Attempt, steady: Steady) -> None:
        self._attempt, self._manual, self._steady = attempt, attempt.manual, steady
        self.done: dict[int, Tried] = {}

    def carry_out(self, request: Try | Cut | Prove) -> tuple[str, str]:
        """A name for its result, and what the grader is told."""
        try:
            if isinstance(request, Cut):
                return "snippet", text_of(self._manual, self._take(request))
            tried = self._prove(request) if isinstance(request, Prove) else self._try(request)
        except (Refused, NoSuchSnippet) as error:
            return "refusal", f"Nothing was tried. {error}"
        number = len(self.done) + 1
        self.done[number] = tried
        summary = f"Experiment {number}{_conditions(tried.proof) if tried.proof else '.'}"
        # Times and random names in an output mustn't cost a repeat of the same trial new model calls.
        same = msgspec.msgpack.encode(
            (digest_of(self._attempt.bundle), self._attempt.prover.case, request, summary)
        )
        tried.told = self._steady(same + tried.seen.signature.encode(errors="replace"), _told(tried.seen))
        parts = [summary, tried.told]
        if tried.proof and (control := tried.proof.control) and not control.passed:
            parts += [
                "With the patch:" if tried.patch else "On the base:",
                self._steady(same, _told(control)),
            ]
        return f"experiment {number}", "\n\n".join(parts)

    def _try(self, request: Try) -> Tried:
        reproduction = self._reproduction(Quotation("", 0, ""), request)
        seen = self._attempt.prover.run(reproduction, self._attempt.bundle, prepare=self._lend_agents_files)
        return Tried(reproduction=reproduction, seen=seen)

    def _prove(self, request: Prove) -> Tried:
        attempt, bundle = self._attempt, self._attempt.bundle
        reproduction = self._reproduction(locate(self._manual, request.promise), request)
        patch = read_patch(self._manual, request.patch)
        if patch and not patch_text(bundle, patch):
            raise Refused("A patch may change only the skill's own text files, and not its tests.")
        experiment = attempt.experiment(reproduction)
        seen = experiment(bundle)
        if altered := alterations(seen, self._manual):
            raise Refused(f"The commands change the skill's {altered[0]}. Use it as it is shipped.")
        if searched := _searched(seen, self._manual) & {part.path for part in patch}:
            raise Refused(f"The commands search the source of {min(searched)}. Check what the skill does.")
        if len(patch) > 1 and plain_failure(seen, self._manual):
            patch = self._only_for_the_failure(experiment, patch)
        proof = prove(experiment, bundle, mended(bundle, patch) if patch else attempt.changed_base)
        return Tried(reproduction=reproduction, seen=seen, experiment=experiment, proof=proof, patch=patch)

    def _only_for_the_failure(self, experiment: Experiment, patch: Fix) -> Fix:
        """Behind a crash, the second conversation can't see what else a test expects, nor agree to that."""

        def tried(parts: Fix) -> Observation:
            return experiment(mended(self._attempt.bundle, parts))

        if not tried(patch).passed:
            return patch
        needed = shrink(patch, lambda parts: not plain_failure(tried(parts), self._manual)) or patch
        if not tried(needed).passed:
            raise Refused(
                "As shipped it fails before your check is reached, and the patch also mends something else. "
                "Prove that first failure by itself, by its exit status."
            )
        return needed

    def _reproduction(self, promise: Quotation, request: Try | Prove) -> Reproduction:
        case = self._attempt.prover.case
        inputs = [Input(posixpath.normpath(each.path), each.content) for each in request.inputs]
        for each in inputs:
            if each.path.startswith(("/", "../", ".agents/", ".claude/", ".codex/")) or "\0" in each.path:
                raise Refused(f"{each.path!r} isn't a path for an input. Give one like data/input.csv.")
        if any("\0" in command for command in request.commands):
            raise Refused("A command can't hold a NUL character.")
        marks = {int(number) for command in request.commands for number in MARK.findall(command)}
        if unused := set(range(1, len(request.snippets) + 1)) - marks:
            raise Refused(f"No command has {{{{{min(unused)}}}}}, which stands for that snippet.")
        return Reproduction(
            promise=promise,
            inputs=inputs,
            case=case.id,
            origin="grader",
            steps=request.commands,
            snippets=list(map(self._take, request.snippets)),
            seconds=min(case.timeout, MOST_SECONDS),
        )

    def _take(self, cut: Cut) -> Snippet:
        return take(
            self._manual, skill_file(self._manual, cut.file), cut.line, cut.last_line, cut.values, cut.holding
        )

    def _lend_agents_files(self, fresh: Installation) -> None:
        used, steps = self._attempt.installation, self._attempt.transcript.steps
        paths = dict.fromkeys(change.path for step in steps for change in step.changes if not change.folder)
        own = [path for path in paths if not within_skill(f"/{path}", self._manual.package)]
        for path in own[:_MOST_FILES]:
            with suppress(OSError, ValueError):  # since deleted, or a link that leads out
                data = files.read_file(used.root, posixpath.normpath(f"workspace/{path}"), _MOST_BYTES)
                copy = f"home/agent/{path.removeprefix('../')}"
                files.write_file(fresh.root, copy, mask_bytes(data, used.policy.secrets))


def _told(seen: Observation) -> str:
    """Each command with all that it printed."""
    endings = ("timed out" if step.timed_out else f"exit {step.exit_code}" for step in seen.steps)
    parts = [
        f"$ {s.command}\n{s.output.rstrip()}\n[{end}]" for s, end in zip(seen.steps, endings, strict=True)
    ]
    return "\n".join(parts) or seen.obstacle


def plain_failure(seen: Observation, manual: Manual) -> ScriptRun | None:
    """The script that crashed, refused its arguments or couldn't start, which takes no reader to see."""
    for run in last_runs(script_runs(seen.steps, manual.package)).values():
        plain = has_crashed(run.process, run.step, manual.package.files) or refused_arguments(run.step.output)
        if run.failed and (plain or not run.process.started or run.script not in manual.package.files):
            return run
    return None


def alterations(seen: Observation, manual: Manual) -> list[str]:
    """The skill's code and pages that these commands changed. Its scripts may keep data in its folder."""
    changes = (change for step in seen.steps for change in step.changes if not change.folder)
    names = (within_skill(f"/{change.path}", manual.package) for change in changes)
    return [name for name in names if name in manual.page_names or manual.is_script(name)]


def _searched(seen: Observation, manual: Manual) -> set[str]:
    last = seen.steps[-1].processes if seen.steps else []

    def given_to(programs: set[str]) -> set[str]:
        return {
            within_skill(posixpath.normpath(posixpath.join(each.cwd, word)), manual.package)
            for each in last
            if posixpath.basename(each.program) in programs
            for word in each.arguments
        }

    # A template or a table may be piped into whatever uses it.
    read = {name for name in given_to(_READERS) if name in manual.page_names or manual.is_script(name)}
    return given_to(_SEARCHERS) | read


def _conditions(proof: Proof) -> str:
    no_control = "Give a patch." if not proof.control else proof.control.obstacle
    conditions = [
        (proof.fails_twice, "It fails as shipped, twice", ""),
        (proof.used_skill, "It used the skill", "Run its code, or take its text with `snippets`."),
        (proof.unobstructed, "Nothing was denied or missing", proof.shipped.obstacle),
        (proof.controlled, "It passes with the patch, or on the base", no_control),
    ]
    answers = {True: "yes.", False: "NO.", None: "not tried."}
    lines = [
        f"- {what}: {answers[held]} {hint if held is False else ''}".strip()
        for held, what, hint in conditions
    ]
    return "\n".join([" holds." if proof.holds else " doesn't hold.", *lines])
