"""What a release stored opens whole. `0.1.0/` is that release's `.aeval` after runs on the demo's skill."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

from aeval import store
from aeval.demo import WRONG_NAMES
from tests.support.repos import PROJECT

STORED = Path(__file__).with_name("0.1.0")
RESULT = json.loads((STORED / "result.json").read_text())


@pytest.fixture
def upgraded(repo):
    shutil.copytree(PROJECT / "skills/segmentation", repo.root / "skills/segmentation")
    manual = repo.root / "skills/segmentation/SKILL.md"
    for right, wrong in WRONG_NAMES.items():
        manual.write_text(manual.read_text().replace(f"segment.py {right} ", f"segment.py {wrong} ", 1))
    repo.commit()
    shutil.copytree(STORED, repo.root / ".aeval")
    return repo


def holds(new, old):
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_a_result_keeps_every_value_and_serves_the_commands_that_read_it(upgraded):
    assert holds(msgspec.to_builtins(store.load(STORED)), RESULT)
    assert "invalid choice: 'binarize'" in upgraded.aeval("show", "cells").stdout
    assert upgraded.aeval("report").returncode == upgraded.aeval("apply").returncode == 0
    assert "binarize" not in (upgraded.root / "skills/segmentation/SKILL.md").read_text()


def test_a_ledger_is_added_to_and_a_finding_keeps_its_fingerprint(upgraded):
    [log] = (upgraded.root / ".aeval/aice").glob("agents/skills-*/confidence-log.jsonl")
    before = log.read_text()

    assert upgraded.aeval("run", "--all").returncode == 1
    assert log.read_text().startswith(before) and log.read_text() != before
    [old], new = (each["skills"][0]["suggestions"] for each in (RESULT, upgraded.result()))
    assert old["fingerprint"] in [each["fingerprint"] for each in new]
