"""What `aeval list` shows."""

from msgspec import Struct

from aeval.errors import UsageError
from aeval.examine.configuration import read_config
from aeval.examine.repository import Repository
from aeval.examine.revision import Revision
from aeval.examine.snapshots import WorkingTree
from aeval.records.result import Tier
from aeval.text import one_line, printable


class Listed(Struct, omit_defaults=True):
    name: str
    path: str
    contract: Tier | None
    cases: int
    problem: str | None = None
    """Why its contract can't be read."""


def list_skills(repository: Repository) -> tuple[list[Listed], list[str]]:
    """Every skill, and notes on the eval files whose cases don't run."""
    revision = Revision(WorkingTree(repository), read_config(repository, None))
    listed = []
    for skill in revision.catalogue.all():
        entry = Listed(printable(skill.name), printable(skill.path), revision.contracts.locate(skill)[0], 0)
        try:
            contract, cases = revision.contracts.read(skill)
            entry.contract, entry.cases = contract.tier, len(cases)
        except UsageError as error:
            entry.problem = printable(str(error))
        listed.append(entry)
    return listed, revision.contracts.foreign.notes([*revision.catalogue.paths, None])


def count_untestable(repository: Repository) -> tuple[int, int]:
    """How many skills have a contract that can't be read, and how many only cases that need an agent."""
    revision = Revision(WorkingTree(repository), read_config(repository, None))
    unreadable = agents_only = 0
    for skill in revision.catalogue.all():
        try:
            cases = revision.contracts.read(skill).cases
            agents_only += bool(cases) and all(each.case.needs_agent for each in cases)
        except UsageError:
            unreadable += 1
    return unreadable, agents_only


def as_table(listed: list[Listed]) -> str:
    if not listed:
        return "No skills here. A skill is a folder with a SKILL.md that git doesn't ignore."
    rows = [("NAME", "CONTRACT", "CASES", "PATH")]
    for entry in listed:
        cases = "?" if entry.problem else str(entry.cases) if entry.contract else "-"
        rows.append((one_line(entry.name, 64), entry.contract or "-", cases, one_line(entry.path, 4096)))
    width = max(len(row[0]) for row in rows)
    lines = [f"{name:{width}}  {tier:8}  {cases:>5}  {path}" for name, tier, cases, path in rows]
    if not any(entry.contract for entry in listed):
        lines += [
            "",
            "None has a contract. `aeval check --all` needs none, and `aeval init PATH` drafts one.",
        ]
    return "\n".join(lines)
