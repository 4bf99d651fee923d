"""Writes each skill's draft, by a model or from its examples, and says what is left to do."""

import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from aeval.errors import UsageError
from aeval.examine.catalogue import CONTRACT
from aeval.examine.configuration import read_config
from aeval.examine.contracts.writer import to_yaml
from aeval.examine.drafting.examples import UNWRITTEN, draft_from_examples
from aeval.examine.repository import Repository
from aeval.examine.revision import Revision
from aeval.examine.snapshots import WorkingTree
from aeval.examine.targets import skills_at
from aeval.records.settings import Settings
from aeval.records.skill import Bundle, Skill
from aeval.text import one_line, plural
from aeval.writing import write_files

HEADER = """\
# A draft from `aeval init`, written {how}. Make it your own:
# - add the `files` that each case names, and fill in any empty `values`, or delete the case;
# - word each prompt as a user would;
# - give any `fakes` their entries, as in {{args: pr view 12, stdout: open}} or {{path: /orders, json: []}};
# - assert what a right result contains, as in {{type: file_contains, path: out.txt, text: "42"}}.
"""


def draft_contracts(repository: Repository, paths: tuple[str, ...], settings: Settings) -> Iterator[str]:
    """Writes an eval.config for each of these skills that has none, and yields lines to print."""
    revision = Revision(WorkingTree(repository), read_config(repository, None))
    folders = dict.fromkeys(folder for given in paths for folder in skills_at(revision, given))
    skills = list(map(revision.catalogue.skill, folders))
    existing = {skill.path: _existing(revision, skill) for skill in skills}
    if all(existing.values()):
        raise UsageError(f"{existing[skills[0].path]} exists already. Edit it, or delete it to draft anew.")
    with _drafter(settings) as draft:
        for skill in skills:
            if existing[skill.path]:
                yield f"Kept {existing[skill.path]}."
                continue
            document = draft(revision.bundler.bundle(skill, revision.contracts.for_all))
            how = f"by {one_line(settings.model)}" if settings.model else "from the examples in SKILL.md"
            if os.path.lexists(repository.root / (name := skill.in_repository(CONTRACT))):
                raise UsageError(f"{name} exists already. Edit it, or delete it to draft anew.")
            write_files(repository.root, {name: (HEADER.format(how=how) + to_yaml(document)).encode()})
            yield f"Wrote {name} with {plural(len(document['evals']), 'case')}."
            if settings.model:
                run = shlex.join(["aeval", "run", skill.path, "--model", settings.model])
                yield f"Read it over, then: {run}"
            else:
                yield from _next_steps(revision, skill, document)


@contextmanager
def _drafter(settings: Settings) -> Iterator[Callable[[Bundle], dict[str, Any]]]:
    if not (model := settings.model):
        yield draft_from_examples
        return
    from aeval.examine.generated import as_document, propose
    from aeval.models.gateway import Gateway

    with Gateway(settings) as gateway:

        def by_model(bundle: Bundle) -> dict[str, Any]:
            ask = gateway.conversation(f"{bundle.main.skill.path}|draft", reuse=False).ask
            return as_document(propose(bundle.main, ask, model, settings.cache))

        yield by_model


def _next_steps(revision: Revision, skill: Skill, document: dict[str, Any]) -> Iterator[str]:
    run, cases = f"aeval run {shlex.quote(skill.path)}", document["evals"]
    if fakes := [name for named in document.get("fakes", {}).values() for name in named]:
        grants = "".join(
            f" --allow {name}" for key in ("network", "credentials") for name in document.get(key, ())
        )
        yield f"  It needs fakes for {', '.join(fakes)}. Give each its entries, or delete it."
        if document["fakes"].keys() != {"mcp"}:
            yield f"  Or record what the real ones answer: {run} --record{grants}"
    if cases[0]["id"] == UNWRITTEN:
        yield f"  {UNWRITTEN}: SKILL.md gives no example, so write a real task in place of this prompt"
    if not any("follow" in case for case in cases):
        yield "SKILL.md has no code to follow, so only an agent can try this draft."
        yield f"With no model it is skipped, which exits 3. Edit it, then: {run} --model PROVIDER/NAME"
        return
    for case in cases:
        paths = map(skill.in_repository, case.get("files", ()))
        if missing := [path for path in paths if not revision.snapshot.exists(path)]:
            yield f"  {case['id']}: add a small {', '.join(missing)}"
        if empty := [name for name, value in case.get("values", {}).items() if value is None]:
            yield f"  {case['id']}: give a value for {', '.join(empty)}"
    yield f"Make it your own, as its first lines say. Then: {run}"


def _existing(revision: Revision, skill: Skill) -> str | None:
    """The contract that keeps a draft from being written: an eval.config, or a central one it would hide."""
    tier, paths = revision.contracts.locate(skill)
    if tier == "central" or (paths and paths[0].lower().endswith(CONTRACT)):
        return paths[0]
    path = skill.in_repository(CONTRACT)
    full = revision.snapshot.repository.root / path
    return path if full.exists() or full.is_symlink() else None  # git may ignore it
