"""`aeval merge`: joins shards, a check with its runs, and runs of different runtimes or models."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, structs

from aeval import store
from aeval.config.ci import in_ci
from aeval.errors import Unavailable, UsageError
from aeval.records.result import Result, SkillResult, Suggestion
from aeval.records.transcript import Usage
from aeval.report.figures import WORST_FIRST
from aeval.report.findings import distinct, weighed
from aeval.report.trials import gather_trials


class Part(Struct):
    file: Path
    result: Result

    @property
    def pool(self) -> str:
        return f"{self.result.runtime} {self.result.model or ''}".strip()


def merge(paths: Sequence[Path], out: Path) -> Result:
    """Saves the joined result in `out`, with its trials. The order of `paths` doesn't matter."""
    loaded = (Part(store.locate(path), store.load(path)) for path in paths)
    parts = sorted(
        {part.result.id: part for part in loaded}.values(),
        key=lambda part: (part.result.command != "run", part.pool, part.result.id),
    )
    if in_ci():
        for part in parts:
            refuse_callers(part.result, part.file)
    _require_one_commit(parts)
    _require_every_shard(parts)
    runs = [part for part in parts if part.result.command != "check"]
    _name_pools(runs)
    result = _join_results([part.result for part in parts])
    store.make_ignored(out)
    gather_trials([(part.file.parent, part.result) for part in runs], out)
    store.save(result, out)
    return result


def refuse_callers(result: Result, file: Path) -> None:
    if result.by_caller:
        raise UsageError(
            f"{file} was made with `caller`, so it can't gate CI. Run with a real model, or none."
        )


def _name_pools(runs: list[Part]) -> None:
    """Marks each skill with its runtime and model, if the runs differ in those."""
    pools = [(skill, skill.pool or part.pool) for part in runs for skill in part.result.skills]
    if len({pool for _, pool in pools}) > 1:
        for skill, pool in pools:
            skill.pool = pool


def _require_one_commit(parts: list[Part]) -> None:
    for part in parts:
        if part.result.head != parts[0].result.head:
            first, other = (f"{each.file} ({(each.result.head or 'none')[:8]})" for each in (parts[0], part))
            raise UsageError(f"{first} and {other} are of different commits. Run both on the same one.")


def _require_every_shard(parts: list[Part]) -> None:
    groups: dict[tuple[str, str, int], Counter[int]] = {}
    for part in parts:
        if (shard := part.result.shard) and shard.total > 1:
            name = "check" if part.result.command == "check" else f"{part.pool} run"
            groups.setdefault((name, part.result.thinking, shard.total), Counter())[shard.index] += 1
    for (name, _, total), seen in groups.items():
        # Two jobs may shard different selections alike, so every shard must appear equally often.
        most = max(seen.values())
        missing = next((index for index in range(1, total + 1) if seen[index] < most), None)
        if missing and len(seen) == total:
            twice = seen.most_common(1)[0][0]
            raise UsageError(
                f"There are {most} results for shard {twice} of {total} of the {name}. Keep one."
            )
        if missing:
            raise Unavailable(
                f"Shard {missing} of {total} of the {name} is missing ({total - len(seen)} in all), so its "
                "skills weren't judged. Run that job again, and merge them all."
            )


def _join_results(results: list[Result]) -> Result:
    ran: dict[tuple[str, str], list[SkillResult]] = {}
    checked: dict[str, list[SkillResult]] = {}
    everyones: dict[str, list[Suggestion]] = {}
    for skill in (skill for result in results for skill in result.skills):
        everyones.setdefault(skill.path, []).extend(skill.suggestions)
    for result in results:
        for skill in result.skills:
            skill.suggestions = weighed(skill.suggestions, everyones[skill.path])
            if result.command != "check":
                ran.setdefault((skill.path, skill.pool), []).append(skill)
            else:
                checked.setdefault(skill.path, []).append(skill)
    for path in checked.keys() - {path for path, _ in ran}:
        ran[path, ""] = []
    return structs.replace(
        results[0],
        id=hashlib.sha256(" ".join(result.id for result in results).encode()).hexdigest()[:32],
        started=min(result.started for result in results),
        seconds=max(result.seconds for result in results),
        dirty=any(result.dirty for result in results),
        by_caller=any(result.by_caller for result in results),
        picked=all(result.picked for result in results),
        interrupted=any(result.interrupted for result in results),
        problem=next((result.problem for result in results if result.problem), ""),
        shard=None,
        usage=sum((result.usage for result in results), Usage()),
        removed=sorted({path for result in results for path in result.removed}),
        skills=[_join_skills([*ran[key], *checked.get(key[0], [])]) for key in sorted(ran)],
    )


def _join_skills(skills: list[SkillResult]) -> SkillResult:
    """One entry from several for the same skill. Those from `run` must come before those from `check`."""
    if len(skills) == 1:
        return skills[0]
    _refuse_repeated_cases(skills)
    worst = min(skills, key=_gravity)
    reasons = dict.fromkeys(skill.reason for skill in (worst, *skills) if skill.reason)
    cases = [case for skill in skills for case in skill.cases]
    return structs.replace(
        skills[0],
        verdict=worst.verdict,
        cause=worst.cause,
        reason="\n".join(reasons),
        cases=cases,
        deselected=max(0, skills[0].deselected + len(skills[0].cases) - len(cases)),
        suggestions=distinct(suggestion for skill in skills for suggestion in skill.suggestions),
        suppressed=list(dict.fromkeys(each for skill in skills for each in skill.suppressed)),
        checked=any(skill.checked_to_the_end for skill in skills),
    )


def _refuse_repeated_cases(skills: list[SkillResult]) -> None:
    names = Counter(name for skill in skills for name in {case.id for case in skill.cases})
    if repeated := [name for name, count in names.items() if count > 1]:
        raise UsageError(
            f"Case {repeated[0]} of {skills[0].path} is in two results of one runtime and model. "
            "Merge only one of them; to repeat a case, use `aeval run --trials`."
        )


def _gravity(skill: SkillResult) -> int:
    """Lower is worse. An unreadable contract decides the exit code, so nothing may hide it."""
    unreadable = skill.verdict == "error" and skill.cause == "contract"
    return -1 if unreadable else WORST_FIRST.index(skill.verdict)
