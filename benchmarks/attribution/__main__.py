"""Does aeval blame broken skills, and only those? See README.md beside this file."""

import argparse
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import msgspec

from benchmarks.attribution import mutator, scoring
from benchmarks.attribution.examinee import run_aeval
from benchmarks.attribution.rehearsal import rehearse
from benchmarks.attribution.specimens import load_corpus
from benchmarks.attribution.world import open_world


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.attribution", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="for the mutator (default: 0)")
    parser.add_argument("--mutants", type=int, default=42, metavar="N", help="and half as many sound skills")
    parser.add_argument("--only", nargs="+", default=["*"], metavar="NAME", help="names or patterns")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder for the repositories")
    parser.add_argument("--sandbox", default="auto", help="as for aeval run")
    parser.add_argument("--marks", type=Path, metavar="FILE", help="save each specimen's marks as JSON")
    parser.add_argument("--self-check", action="store_true", help="only prove the truth, without aeval")
    return parser.parse_args()


def from_corpus(specimen, world):
    return [(specimen, rehearse(specimen, world))]


def prepare(draws, world, threads):
    """For each name, its specimen and rehearsal with each of its agents."""
    drawn = dict(zip(draws, threads.map(lambda draw: draw(world), draws.values()), strict=True))
    untruths = [f"{name}: {run.untruth}" for name, runs in drawn.items() for _, run in runs if run.untruth]
    if untruths:
        sys.exit("These specimens are not what they claim to be:\n" + "\n".join(untruths))
    print(f"Without aeval, all {len(drawn)} skills and their agents behave as their truth says.", flush=True)
    return drawn


def examine(drawn, world, threads, folder, sandbox):
    # A model's outage may rightly end a whole run, and each further agent of a skill needs a run of its own.
    batches = {}
    for runs in drawn.values():
        for number, (specimen, _) in enumerate(runs):
            batch = "model-outage" if "model outage" in specimen.covers else "main"
            batch = "regressions" if specimen.regression else batch
            batches.setdefault(f"agent-{number}" if len(runs) > 1 else batch, []).append(specimen)
    said = {name: [] for name in drawn}
    for batch, specimens in batches.items():
        skills = run_aeval(specimens, world, folder / batch, sandbox)
        (folder / f"{batch}.yaml").write_bytes(
            msgspec.yaml.encode({one.name: one.agent for one in specimens})
        )
        for specimen in specimens:
            said[specimen.name].append((specimen, skills[specimen.name]))
    single = [runs[0] for runs in said.values() if len(runs) == 1]
    each = threads.map(lambda run: scoring.mark(*run, world, drawn[run[0].name][0][1]), single)
    marks = [one for marks in each for one in marks]
    return marks + [scoring.mark_agreement(runs) for runs in said.values() if len(runs) > 1]


def main():
    options = parse_arguments()
    if options.keep and options.keep.exists() and any(options.keep.iterdir()):
        sys.exit(f"{options.keep} is not empty. Give --keep a new folder.")
    if not (shutil.which("node") and shutil.which("npm")):
        sys.exit("The benchmark needs node and npm.")
    corpus = {
        specimen.name: partial(from_corpus, specimen)
        for specimen in load_corpus()
        if not specimen.python_below or sys.version_info < specimen.python_below
    }
    draws = corpus | mutator.plan(options.seed, options.mutants)
    draws = {name: draw for name, draw in draws.items() if any(fnmatch(name, one) for one in options.only)}
    if not draws:
        sys.exit("No specimen has such a name. A mutant's name holds its seed, which --seed must give too.")
    with open_world() as world, tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(4) as threads:
        drawn = prepare(draws, world, threads)
        folder = (options.keep or Path(scratch)).resolve()
        marks = [] if options.self_check else examine(drawn, world, threads, folder, options.sandbox)
    if options.marks:
        options.marks.write_bytes(msgspec.json.encode(marks))
    single = {name: runs[0] for name, runs in drawn.items() if len(runs) == 1}
    groups = {
        "Corpus": [run for name, run in single.items() if name in corpus],
        f"Seed {options.seed}": [run for name, run in single.items() if name not in corpus],
    }
    sys.exit(0 if scoring.report(groups, marks) else 1)


main()
