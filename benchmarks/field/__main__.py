"""Replays real agents' steps on public skills, and holds a grader's findings against the truth."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.field import cases
from tests.support.model_server import ModelServer
from tests.support.repos import Repo


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.field", description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder, for the repository that is tested")
    parser.add_argument("--grader", required=True, help="as for aeval run: a model, caller or none")
    parser.add_argument("--clones", type=Path, required=True, help="where the public repositories are kept")
    parser.add_argument("--only", default="*", metavar="PATTERN", help="ids of cases")
    return parser.parse_args()


def evaluate(chosen, options):
    """Each skill's result, by its case's id."""
    repo = Repo(options.folder)
    for case in chosen:
        cases.check_out(case, options.clones, repo.root)
    repo.git("add", "--all", "--force")
    repo.commit()
    scripts = {case["case"]["prompt"][:200]: cases.replay(case, repo.root) for case in chosen}
    with ModelServer(scripts) as agent:
        # The recorded agent takes the provider that the grader leaves free.
        variables = agent.env("anthropic" if options.grader.startswith("openai/") else "openai")
        command = [sys.executable, "-m", "aeval", "run", "--all", "--trials", "1", "--grader", options.grader]
        subprocess.run(command, cwd=repo.root, env=os.environ | variables, stdout=subprocess.DEVNULL)
    return {each["path"].partition("/")[0]: each for each in repo.result()["skills"] if each["cases"]}


def main():
    options = parse_arguments()
    if options.folder.exists():
        sys.exit(f"{options.folder} is there already. Name a new folder.")
    if not (chosen := cases.load(options.only)):
        sys.exit("No case has such an id.")
    results = evaluate(chosen, options)
    broken = {c["id"]: cases.findings_at_fault(c, results[c["id"]]) for c in chosen if c["truth"] == "broken"}
    sound = {c["id"]: cases.blocking(results[c["id"]]) for c in chosen if c["truth"] == "sound"}
    missed, blamed = [id for id in broken if not broken[id]], [id for id in sound if sound[id]]
    fixed = sum(any(each["validated"] for each in found) for found in broken.values())
    print(f"Caught {len(broken) - len(missed)}/{len(broken)}, {fixed} with a validated fix. Missed:", *missed)
    print(f"Blamed {len(blamed)}/{len(sound)} sound skills:", *blamed)


main()
