"""Holds what aeval said against the truth."""

from collections import defaultdict
from typing import NamedTuple

from benchmarks.attribution.rehearsal import fault_of_patches

# The share of each measure's specimens that must be right; None is for information.
TARGETS = {
    "recall": 0.85,
    "no false blame": 1,
    "no blame after an edit": None,
    "fix rate": None,
    "patches hold": 1,
    "same fingerprints": 1,
    "outage gives no LV1": 1,
    "clean costs no replay": 1,
    "20 edits in 20 replays": 1,
    "agent ends as rehearsed": 1,
    "sound skill passes": None,
    "outage is an error": None,
    "one LV1 for one cause": None,
}
BASELINES = {
    "final state only": lambda run: not run.succeeded,
    "any failed command": lambda run: not run.succeeded or run.step_failed,
    "skill folder changed": lambda run: not run.succeeded or run.folder_changed,
}


class Mark(NamedTuple):
    measure: str
    name: str
    right: bool
    detail: str


def _blocking(skill):
    return [suggestion for suggestion in skill["suggestions"] if suggestion["level"] == "LV1"]


def _describe(specimen, skill):
    case = skill["cases"][0] if skill["cases"] else skill
    findings = [
        f"{found['path'].removeprefix(specimen.path + '/')}:{found['line']} {found['title']!r}"
        + " (validated)" * found["validated"]
        for found in _blocking(skill)
    ]
    reason = " ".join(case.get("reason", "").split())[:120]
    said = f"{skill['verdict']}, cause {case.get('cause')} {reason!r}, LV1: {'; '.join(findings) or 'none'}"
    return f"[{', '.join(specimen.covers)}] {said}"


def mark(specimen, skill, world, rehearsal):
    """Every mark that one specimen earns."""
    blocking, verdict = _blocking(skill), skill["verdict"]
    trials = [trial for case in skill["cases"] for trial in case["trials"]]
    replays = max((len(trial["replays"]) for trial in trials), default=0)
    faults = _patch_faults(specimen, skill, world)
    rights, notes = {}, {}
    if specimen.truth == "broken":
        blamed = any(found["path"].removeprefix(f"{specimen.path}/") in specimen.blame for found in blocking)
        rights["recall"] = verdict == "fail" and blamed
        notes["recall"] = f"; wanted {' or '.join(specimen.blame)}"
        if rights["recall"]:
            rights["one LV1 for one cause"] = len(blocking) <= specimen.causes
        if specimen.fix:
            rights["fix rate"] = any(found["validated"] for found in blocking) and not any(faults)
    elif specimen.truth == "sound" and specimen.succeeds:
        rights["no false blame"] = verdict != "fail" and not blocking
        if rights["no false blame"]:
            rights["sound skill passes"] = verdict == "pass"
    elif specimen.truth == "sound":
        rights["no false blame"] = not blocking and all(trial["cause"] != "skill" for trial in trials)
    else:
        rights["outage gives no LV1"] = not blocking
        if "fabrication" not in specimen.covers:
            rights["outage is an error"] = verdict == "error"
    if specimen.truth != "outage" and "doesn't load" not in specimen.covers:
        ended = {trial["final_verdict"] for trial in trials}  # a failed case may be tried again
        rights["agent ends as rehearsed"] = ended == {"pass" if specimen.succeeds else "fail"}
    if faults:
        rights["patches hold"] = not any(faults)
        notes["patches hold"] = "; " + "; ".join(filter(None, faults))
    for label, measure, most in [
        ("clean", "clean costs no replay", 0),
        ("twenty edits", "20 edits in 20 replays", 20),
    ]:
        if label in specimen.covers:
            rights[measure] = bool(trials) and replays <= most
            notes[measure] = f"; {replays} replays"
    # With no grader to excuse it, an edit that the outcome depends on counts against the skill.
    copied = any(each["kind"] == "edit" for trial in trials for each in trial["corrections"])
    if (rehearsal.folder_changed or copied) and "no false blame" in rights:
        rights["no blame after an edit"] = rights.pop("no false blame")
    said = _describe(specimen, skill)
    return [Mark(key, specimen.name, right, said + notes.get(key, "")) for key, right in rights.items()]


def _patch_faults(specimen, skill, world):
    """For each validated patch, applied with those of the LV1s: what is wrong with it, or None."""
    validated = {found["fingerprint"]: found for found in skill["suggestions"] if found["validated"]}
    mending = {key for key, found in validated.items() if found["level"] == "LV1"}
    # Advice need not mend the skill, and one fix of two can't.
    is_whole = len(mending) == len(_blocking(skill)) and (mending or specimen.truth != "broken")
    groups = {frozenset([key, *mending]) for key in validated} if is_whole else set()
    return [
        fault_of_patches(
            specimen, world, [found["patch"] for key, found in validated.items() if key in group]
        )
        for group in groups
    ]


def mark_agreement(runs):
    """`runs`: one broken skill with each of its agents, as pairs of a specimen and what aeval said."""
    agents = defaultdict(list)
    for number, (specimen, skill) in enumerate(runs):
        found = sorted(f"{one['fingerprint'][:6]} {one['defect']}" for one in _blocking(skill))
        agents[" + ".join(found)].append(f"{number} {specimen.covers[-1]}")
    detail = "; ".join(f"{found or 'no LV1'} from agents {', '.join(who)}" for found, who in agents.items())
    return Mark("same fingerprints", runs[0][0].name, len(agents.keys() - {""}) <= 1, detail)


def _share(rights):
    return f"{sum(rights)}/{len(rights)} ({sum(rights) / len(rights):.1%})" if rights else "-"


def report(groups, marks):
    """Prints the misses and figures, and returns whether every target is met.

    `groups` holds pairs of a specimen and its rehearsal, under the title of their table.
    """
    for miss in sorted(one for one in marks if not one.right and TARGETS[one.measure]):
        print(f"MISS {miss.measure}: {miss.name} {miss.detail}")
    for title, pairs in groups.items():
        if pairs:
            _print_comparison(title, pairs, marks)
    met = True
    print(f"\n{'All specimens':28}{'right':20}target")
    for measure, target in TARGETS.items():
        if rights := [one.right for one in marks if one.measure == measure]:
            short = target is not None and sum(rights) < target * len(rights)
            met &= not short
            print(f"{measure:28}{_share(rights):20}{f'{target:.0%}' if target else '-'}{'  SHORT' * short}")
    return met


def _print_comparison(title, pairs, marks):
    names = {specimen.name for specimen, _ in pairs}
    broken = [run for specimen, run in pairs if specimen.truth == "broken"]
    sound = [run for specimen, run in pairs if specimen.truth == "sound"]
    recall, fair, fixed = (
        [one.right for one in marks if one.measure in measures and one.name in names]
        for measures in (["recall"], ["no false blame", "no blame after an edit"], ["fix rate"])
    )
    rows = {"aeval": [recall, [not right for right in fair], fixed]} if marks else {}
    for name, blames in BASELINES.items():
        rows[name] = [list(map(blames, broken)), list(map(blames, sound)), []]
    print(f"\n{title:28}{'recall':20}{'false blame':20}fix rate")
    for name, columns in rows.items():
        print(f"{name:28}" + "".join(f"{_share(column):20}" for column in columns).rstrip())
