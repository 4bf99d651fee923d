"""Results built from the records, and a ledger's files, for the AICE and autonomy tests."""

import json

from aeval.aice.records import Identity, ModelSetting
from aeval.patches import make_patch
from aeval.records.result import CaseResult, TrialResult
from aeval.records.skill import File
from tests.support import results

SONNET = "anthropic/claude-sonnet-4-5"


def identity(model=SONNET, thinking="high", evaluated_by="owner", **details):
    return Identity(runtime=ModelSetting(model, thinking), evaluated_by=evaluated_by, **details)


def case(name="main", verdict="pass", **trial):
    verdicts = {"verdict": verdict, "final_verdict": verdict}
    return CaseResult(id=name, trials=[TrialResult(**verdicts, **trial)], **verdicts)


def patch_of(path, before, after):
    old, new = ({} if text is None else {path: File(text.encode())} for text in (before, after))
    return make_patch(old, new, ".")


def finding(name="defect", **details):
    defaults = {"path": "skills/a/SKILL.md", "evidence": "It failed.", "cases": ["main"], "cites": []}
    return results.suggestion(name, **defaults | details)


def skill(*findings, path="skills/a", **details):
    verdict = "fail" if any(each.level == "LV1" for each in findings) else "pass"
    return results.skill(*findings, path=path, **{"name": "a", "cases": [case(verdict=verdict)]} | details)


def result(*skills, **details):
    return results.result(*skills, **{"runtime": "builtin", "model": SONNET, "grader": SONNET} | details)


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def agents(folder):
    """By role: each agent's `confidence.json`, with its ratings under `log`."""
    found = {}
    for file in sorted(folder.glob("agents/*/confidence.json")):
        log = file.with_name("confidence-log.jsonl")
        state = json.loads(file.read_text())
        found[state["role"]] = state | {"log": lines(log) if log.exists() else []}
    return found


def derived_files(folder):
    files = [folder / "pool-index.json", *folder.glob("agents/*/confidence.json")]
    return {file.relative_to(folder): file.read_bytes() for file in files}
