"""`aeval run --record`: lets each case reach real programs and hosts, and keeps their answers as fakes."""

import posixpath
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from aeval.config.documents import load_document
from aeval.errors import AevalError, Unavailable
from aeval.examine.contracts.fakes import UNFAKEABLE, joined, read_fakes, recording_of
from aeval.examine.contracts.writer import to_yaml
from aeval.fakes.switchboard import is_outage
from aeval.fakes.tapes import transcribe
from aeval.records.contract import Case, Target
from aeval.records.fakes import Fake
from aeval.records.result import CaseResult
from aeval.runs.rehearsal import rehearse
from aeval.runs.run import Run
from aeval.runs.services import Services, start_services
from aeval.sandbox.masking import masker
from aeval.sandbox.network import split_host
from aeval.sandbox.packed import Unpacker
from aeval.writing import write_files

_HEADER = "# Written by `aeval run --record`, which replaces it. Read it before you commit it.\n"


@contextmanager
def recording(run: Run) -> Iterator[None]:
    """Notes the real answers during the run, and writes them as fakes afterwards.

    The raw notes, or tapes, hold credentials, so they stay in a private temporary folder.
    """
    with tempfile.TemporaryDirectory(prefix="aeval-") as folder, ExitStack() as stack:
        tapes: dict[tuple[str, str], tuple[Path, Target, Case]] = {}
        targets = run.examination.targets
        for number, target in enumerate(targets):
            cases = []
            for case in target.contract.cases:
                tape = Path(folder, str(len(tapes)))
                tapes[target.skill.path, case.id] = tape, target, case
                cases.append(replace(case, fakes=_taped(target, case, str(tape))))
            targets[number] = replace(target, contract=replace(target.contract, cases=tuple(cases)))
        yield
        no_model = replace(run.settings, runtime="literal", model=None, grader=None)
        services = cache(lambda: stack.enter_context(start_services(no_model)))
        notes = []
        for skill in run.result.skills:
            for result in skill.cases:
                if (
                    (kept := tapes.get((skill.path, result.id)))
                    and kept[0].exists()
                    and kept[0].stat().st_size
                ):
                    path = kept[1].skill.in_repository(recording_of(result.id))
                    try:
                        notes.append(_keep(run, services, *kept, result, path))
                    except (AevalError, OSError) as error:
                        notes.append(f"{path} wasn't written. {error}")
                        run.lost_recording = True
    run.warnings += notes or [
        "Nothing was recorded. --record keeps what a case asks of the hosts in its contract's `network`, "
        "which need --allow, and of the programs under `fakes` or else `requires`."
    ]


def _by_hand(target: Target, case: Case) -> list[Fake]:
    old = target.skill.in_repository(recording_of(case.id))
    return [
        replace(fake, entries=tuple(entry for entry in fake.entries if entry.source != old))
        for fake in case.fakes
    ]


def _taped(target: Target, case: Case, tape: str) -> tuple[Fake, ...]:
    """The case's fakes, set to record. Entries written by hand still answer before the real one is asked."""
    written = _by_hand(target, case)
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


def _keep(
    run: Run,
    services: Callable[[], Services],
    tape: Path,
    target: Target,
    case: Case,
    result: CaseResult,
    path: str,
) -> str:
    verdict = result.verdict
    root, granted = run.examination.repository.root, tuple(run.settings.grants.variables.values())
    fakes, bodies = transcribe(tape, granted, masker, recording_of(case.id).removesuffix(".yaml"))
    failure, exists = next(_new_failures(fakes, case), ""), (root / path).exists()
    # An outage can look like anything, even a 200 or a pass, and mustn't replace a good recording.
    if verdict not in ("pass", "fail") or (failure and verdict == "fail"):
        raise Unavailable(f"{failure or 'The case could not be judged'}.")
    if exists and (failure or verdict == "fail"):
        raise Unavailable(f"{failure or 'The case failed'}. To record that, delete the old file first.")
    if granted and any(Unpacker(granted).hidden_in(data) == "a secret" for data in bodies.values()):
        raise Unavailable("A granted value is packed inside an answer. Write that fake by hand.")
    text = (_HEADER + to_yaml(fakes)).encode()
    recorded = [
        replace(fake, entries=tuple(replace(e, body=bodies[e.file]) if e.file else e for e in fake.entries))
        for fake in read_fakes(load_document(text, path))
    ]
    case = replace(case, fakes=joined(_by_hand(target, case) + recorded))
    obstacle = rehearse(run, services(), target, case, result.trials[0])
    beside = {
        f"{path.removesuffix('.yaml')}/{posixpath.basename(name)}": data for name, data in bodies.items()
    }
    write_files(root, beside | {path: text})
    note = f"Recorded {', '.join(name for named in fakes.values() for name in named)} in {path}."
    return f"{note} It can't be replayed yet. {obstacle}" if obstacle else note


def _new_failures(fakes: dict[str, Any], case: Case) -> Iterator[str]:
    """The outages and exit statuses that no retry got past, and that the case's fakes didn't have."""
    known = {(fake.name, entry.status) for fake in case.fakes for entry in fake.entries}
    for name, entries in (each for named in fakes.values() for each in named.items()):
        for last in (entry for entry in entries if "times" not in entry):
            if is_outage(status := last.get("status", 0)) and (name, status) not in known:
                yield f"{name} answered {status}"
            elif "exit" in last and (name, last["exit"]) not in known:
                yield f"{name} exited with {last['exit']}"
