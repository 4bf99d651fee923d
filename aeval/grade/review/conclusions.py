"""Turns what a grader submitted into findings, as far as the prover bore it out."""

from msgspec.structs import replace

from aeval.documented.manual import PAGE_SUFFIXES, Manual
from aeval.fixes import Fix
from aeval.grade.attempt import Attempt
from aeval.grade.findings import Finding, show
from aeval.grade.observed.obstacles import obstacle_in
from aeval.grade.observed.scripts import script_runs
from aeval.grade.review.claims import Refused, locate, read_patch
from aeval.grade.review.experiments import Tried, alterations, plain_failure
from aeval.grade.review.forms import Proven, Submission, Unprovable
from aeval.grade.rules.calls import as_documented, documented_words, nearest_entry, used_words
from aeval.grade.rules.diagnosis import diagnose_run
from aeval.grade.symptoms import Line, Symptom, unknown_words
from aeval.records.reproduction import Quotation
from aeval.records.result import Correction, Defect, Proof
from aeval.text import one_line


class Conclusions:
    def __init__(self, attempt: Attempt, facts: list[Finding], done: dict[int, Tried]) -> None:
        self._attempt, self._manual, self._facts, self._done = attempt, attempt.manual, facts, done
        self._objected = False

    def objection(self, submission: Submission) -> str | None:
        """What won't count. The grader hears that once; after that it is simply left out."""
        problems = [
            *(
                f"Experiment {each.experiment} isn't a proof that held."
                for each in submission.proven
                if not self._held(each)
            ),
            *map(self._why_not_judged, submission.unprovable),
            *(self._why_not_excused(each.fact, each.experiment) for each in submission.excuses),
        ]
        if not submission.proven and any(tried.holds for tried in self._done.values()):
            problems.append("A proof held, but `proven` is empty. List it, or submit again to drop it.")
        objection = None if self._objected else " ".join(filter(None, problems)) or None
        self._objected |= bool(objection)
        return objection

    def proven(self, submission: Submission) -> list[tuple[Finding, Tried]]:
        held = {each.experiment: each for each in submission.proven if self._held(each)}
        return [(self._proven(each, self._done[number]), self._done[number]) for number, each in held.items()]

    def judged(self, submission: Submission) -> list[tuple[Finding, Quotation]]:
        standing = [each for each in submission.unprovable if not self._why_not_judged(each)]
        return [self._judged(each) for each in standing]

    def excused(self, submission: Submission) -> dict[Finding, str]:
        """The findings that the grader showed not to be the skill's fault, each with its real cause."""
        shown = (each for each in submission.excuses if not self._why_not_excused(each.fact, each.experiment))
        return {self._facts[each.fact - 1]: each.cause for each in shown}

    def _held(self, claim: Proven) -> bool:
        return claim.experiment in self._done and self._done[claim.experiment].holds

    def _proven(self, claim: Proven, tried: Tried) -> Finding:
        attempt, manual, seen = self._attempt, self._manual, tried.seen
        cure = tried.patch if tried.proof and tried.proof.control and tried.proof.control.passed else []
        file, line = _place(manual, cure, tried.reproduction.promise)
        if run := plain_failure(seen, manual):
            # That is all that was shown, whatever the grader set out to show. A rule would name it the same.
            symptom = replace(diagnose_run(manual, run), file=file, line=line, entry=None)
        else:
            title, happened = one_line(claim.title), one_line(claim.happened, 500)
            symptom = replace(_symptom(manual, file, line), title=title, happened=happened)
        return Finding(
            [symptom],
            True,
            level="LV1" if claim.in_the_way else "LV2",
            reproduction=show(tried.reproduction, seen, manual),
            experiment=tried.experiment,
            by_grader=True,
            correction=_correction(attempt, claim, "proven") if claim.in_the_way else None,
            cures=[cure] if cure else [],
            worked=attempt.words_that_worked,
        )

    def _judged(self, claim: Unprovable) -> tuple[Finding, Quotation]:
        promise, cure = locate(self._manual, claim.promise), read_patch(self._manual, claim.patch)
        line = self._manual.package.files[promise.file].text.split("\n")[promise.line - 1].strip()
        symptom = Symptom(
            defect="instructions",
            title=one_line(claim.title),
            file=promise.file,
            line=promise.line,
            key=f"{promise.file}: {line}",
            happened=one_line(claim.happened, 500),
        )
        correction = _correction(self._attempt, claim, "judged")
        finding = Finding(
            [symptom], False, by_grader=True, correction=correction, cures=[cure] if cure else []
        )
        return finding, promise

    def _why_not_judged(self, claim: Unprovable) -> str:
        attempt = self._attempt
        try:
            promise = locate(self._manual, claim.promise)
            read_patch(self._manual, claim.patch)
        except Refused as error:
            return str(error)
        tries = [each for each in self._done.values() if each.reproduction.promise == promise]
        if any(each.seen.passed for each in tries):
            return "That promise was put to the test, and kept."
        steps, policy = attempt.transcript.steps, attempt.installation.policy
        obstructed = any(each.seen.obstacle for each in tries) or any(
            obstacle_in(s, self._manual, policy) for s in steps
        )
        can_run = self._manual.is_script(promise.file) and attempt.repeatable and not obstructed
        return f"{promise.file} can be run, so prove that with `prove`." if can_run else ""

    def _why_not_excused(self, fact: int, experiment: int) -> str:
        """Words excuse nothing: the prover has to have seen the documented command work."""
        if not 1 <= fact <= len(self._facts) or not self._facts[fact - 1].excusable:
            return f"Fact {fact} can't be excused."
        manual, entry, tried = self._manual, self._facts[fact - 1].symptom.entry, self._done.get(experiment)
        what = f"`{entry.tool}` as {entry.file}:{entry.line} has it" if entry else "the skill as documented"
        remedy = f"To excuse fact {fact}, `try` {what}, unedited, and see it exit 0."
        if not tried or not tried.seen.passed or not tried.seen.used_skill or alterations(tried.seen, manual):
            return remedy
        if not entry or entry.tool not in manual.package.files:
            return ""
        runs = [run for run in script_runs(tried.seen.steps, manual.package) if run.script == entry.tool]
        # An action or option that the agent invented has no documented command of its own.
        any_will_do = self._facts[fact - 1].may_be_the_tasks or bool(unknown_words(manual, entry))
        for run in (run for run in runs if run.worked and not run.asks_for_help):
            nearest = nearest_entry(manual, run)
            if not nearest or (
                as_documented(manual, run)
                and (
                    any_will_do or nearest.block is entry.block or documented_words(entry) <= used_words(run)
                )
            ):
                return ""
        return remedy


def _place(manual: Manual, cure: Fix, promise: Quotation) -> Line:
    """Where the patch begins, or else where the promise is."""
    for part in cure:
        if part.path in manual.package.files:
            return part.path, part.edits[0].start if part.edits else 1
    return promise.file, promise.line


def _symptom(manual: Manual, file: str, line: int) -> Symptom:
    """Identified by its file, or in a page by its section: no grader's wording goes into that."""
    defect: Defect = "wrong_result"
    key = f"{file}: wrong result"
    if file.lower().endswith(PAGE_SUFFIXES):
        around = (
            each for each in manual.page(file).blocks if each.line <= line <= each.line_of(len(each.text))
        )
        section = next((" / ".join(each.headings[-2:]) for each in around), "")
        text = "".join(manual.package.files[file].text.split("\n")[line - 1 : line]).strip()
        defect, key = "instructions", f"{file}: {f'under {section}' if section else text}"
    return Symptom(defect=defect, title="", file=file, line=line, key=key)


def _correction(attempt: Attempt, claim: Proven | Unprovable, proof: Proof) -> Correction | None:
    if not claim.correction:
        return None
    summary = one_line(claim.instead).removeprefix("The agent ").rstrip(".") or "worked round it"
    steps = sorted(set(claim.steps) & {step.number for step in attempt.transcript.steps})
    return Correction(id="", kind=claim.correction, summary=summary, steps=steps, necessary=True, proof=proof)
