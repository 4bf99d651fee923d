"""`aeval run --record`: lets each case reach real programs and hosts, and keeps their answers as fakes."""

import posixpath
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from aeval.examine.contracts.fakes import UNFAKEABLE, joined, recording_of
from aeval.examine.contracts.writer import to_yaml
from aeval.fakes.tapes import transcribe
from aeval.records.contract import Case, Target
from aeval.records.fakes import Fake
from aeval.runs.run import Run
from aeval.sandbox import files
from aeval.sandbox.masking import masker
from aeval.sandbox.network import split_host

_HEADER = "# Written by `aeval run --record`, which replaces it. Read it before you commit it.\n"


@contextmanager
def recording(run: Run) -> Iterator[None]:
    """Notes the real answers during the run, and writes them as fakes afterwards.

    The raw notes, or tapes, hold credentials, so they stay in a private temporary folder.
    """
    with tempfile.TemporaryDirectory(prefix="aeval-") as folder:
        tapes: dict[tuple[str, str], Path] = {}
        targets = run.examination.targets
        for number, target in enumerate(targets):
            cases = []
            for case in target.contract.cases:
                tape = tapes[target.skill.path, case.id] = Path(folder, str(len(tapes)))
                cases.append(replace(case, fakes=_taped(target, case, str(tape))))
            targets[number] = replace(target, contract=replace(target.contract, cases=tuple(cases)))
        yield
        skills = {target.skill.path: target.skill for target in targets}
        notes = []
        for skill in run.result.skills:
            for result in skill.cases:
                kept = tapes.get((skill.path, result.id))
                if not (kept and kept.exists() and kept.stat().st_size):
                    continue
                path = skills[skill.path].in_repository(recording_of(result.id))
                if result.verdict in ("pass", "fail"):
                    notes.append(_keep(run, kept, path, recording_of(result.id).removesuffix(".yaml")))
                else:  # an outage mustn't replace a good recording
                    notes.append(f"{path} wasn't written, since the case couldn't be judged.")
    run.warnings += notes or [
        "Nothing was recorded. --record keeps what a case asks of the hosts in its contract's `network`, "
        "which need --allow, and of the programs under `fakes` or else `requires`."
    ]


def _taped(target: Target, case: Case, tape: str) -> tuple[Fake, ...]:
    """The case's fakes, set to record. Entries written by hand still answer before the real one is asked."""
    old = target.skill.in_repository(recording_of(case.id))
    written = [
        replace(fake, entries=tuple(entry for entry in fake.entries if entry.source != old))
        for fake in case.fakes
    ]
    real = [Fake("http", host) for host in target.contract.network]
    if not any(fake.kind == "command" for fake in written):
        programs = target.contract.requires.commands
        real += [Fake("command", name) for name in programs if "/" not in name and not _runs_scripts(name)]
    asked = {split_host(host)[0] for host in target.contract.network}
    named = {split_host(fake.name)[0] for fake in written if fake.kind == "http"}
    real = [fake for fake in real if fake.kind == "command" or split_host(fake.name)[0] not in named]
    return tuple(
        replace(fake, tape=tape)
        if fake.kind == "command" or (fake.kind == "http" and split_host(fake.name)[0] in asked)
        else fake
        for fake in joined(written + real)
    )


def _runs_scripts(name: str) -> bool:
    """Whether the program runs the skill's own scripts: to fake it would be to fake the skill."""
    return name in ("node", "deno", "bun", "uv", "ruby", "perl", "php", "pwsh", "zsh") or bool(
        UNFAKEABLE.fullmatch(name)
    )


def _keep(run: Run, tape: Path, path: str, folder: str) -> str:
    fakes, bodies = transcribe(tape, tuple(run.settings.grants.variables.values()), masker, folder)
    root, beside = run.examination.repository.root, path.removesuffix(".yaml")
    try:
        for name, data in bodies.items():
            files.write_file(root, f"{beside}/{posixpath.basename(name)}", data)
        files.write_file(root, path, (_HEADER + to_yaml(fakes)).encode())
    except OSError as error:
        return f"{path} can't be written: {error.strerror}."
    return f"Recorded {', '.join(name for named in fakes.values() for name in named)} in {path}."
