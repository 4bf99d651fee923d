"""Where a recording used one of the repository's skills, and as much of it as the grader needs."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from msgspec import Struct
from msgspec.structs import replace

from aeval.examine.catalogue import Catalogue, fold
from aeval.records.layout import WORKSPACE
from aeval.records.skill import Skill
from aeval.records.transcript import Step, Transcript
from aeval.review.credentials import without_credentials
from aeval.review.recording import Event, Load, Recording, Said
from aeval.sandbox.masking import cleaned
from aeval.text import without_middle

MOST_STEPS = 200
MOST_OUTPUT, MOST_INPUT = 4000, 16_000
"""Characters, for each step."""
_SAME_SKILL, _SAME_VERSION = 0.3, 0.95
"""The share of the recorded text's lines that the repository's has."""
_WORD = re.compile(r"""[^\s"'`=;|&()<>]+""")
_IN_A_SKILL = re.compile(r"((?:.*/)?skills/[^/]+)/[^/*]+|(.+)/SKILL\.md$")
_LISTING = re.compile(r"\s*(ls|tree|stat|du|find|git)\s[^;&\n]*$")


class RecordedUse(Struct):
    skill: Skill
    file: str
    transcript: Transcript
    note: str
    """What the grader must know of how this differs from a trial."""


def uses_in(recording: Recording, catalogue: Catalogue, notes: list[str]) -> Iterator[RecordedUse]:
    sightings: dict[str, list[tuple[int, Load]]] = {}
    for position, event in enumerate(recording.events):
        for load in _loads_in(event):
            sightings.setdefault(fold(re.split(r"[/\\]", load.folder)[-1]), []).append((position, load))
    for name, seen in sightings.items():
        namesakes = dict.fromkeys(catalogue.by_folder.get(name, []) + catalogue.by_name.get(name, []))
        if not namesakes:
            continue
        text = next((load.text for _, load in seen if load.text), "")
        shares = {path: _share(text, catalogue, path) for path in namesakes}
        # Of equal copies, the one whose path has most in common with the recording's.
        parts = {
            *PurePath(recording.file).parts,
            *(part for _, load in seen for part in load.folder.split("/")),
        }
        path = max(shares, key=lambda path: (shares[path], len(parts.intersection(path.split("/")))))
        if shares[path] < _SAME_SKILL:
            notes.append(f"{recording.file} used another skill that is called {name}, so that is left out.")
            continue
        skill, folders = catalogue.skill(path), {load.folder for _, load in seen if "/" in load.folder}
        transcript = _transcript(recording.events, seen[0][0], skill, folders)
        yield RecordedUse(
            skill, recording.file, transcript, _note(recording.host, shares[path] < _SAME_VERSION)
        )


def case_ids(files: Iterable[str]) -> dict[str, str]:
    """By file: the shortest ending of its path that is no other's."""
    left, ids, length = set(files), dict[str, str](), 0
    while left:
        length += 1
        endings = {
            file: "-".join(PurePath(file).with_suffix("").parts[1:][-length:]) for file in sorted(left)
        }
        counts = Counter([*endings.values(), *ids.values()])
        for number, (file, ending) in enumerate(endings.items(), 1):
            if counts[ending] == 1 or length >= len(PurePath(file).parts):
                ids[file] = ending if counts[ending] == 1 else f"{ending}-{number}"
        left -= ids.keys()
    return ids


def _loads_in(event: Event) -> Iterator[Load]:
    """The skills that an event loads, reads or runs a file of. Listing or editing them doesn't count."""
    if isinstance(event, Load):
        yield replace(event, folder=event.folder.rstrip("/"))
    elif isinstance(event, Step) and event.tool in ("run_command", "read_file"):
        words = [] if _LISTING.match(event.command) else _WORD.findall(event.command)
        for word in (each for each in [event.path, *words] if len(each) < 1000):
            if found := _IN_A_SKILL.match(word):
                yield Load(found[1] or found[2], "")


def _share(recorded: str, catalogue: Catalogue, path: str) -> float:
    manifest = posixpath.normpath(posixpath.join(path, catalogue.manifests[path]))
    ours = catalogue.snapshot.content(manifest).decode(errors="replace")
    theirs = set(map(str.strip, recorded.partition("\nARGUMENTS: ")[0].splitlines())) - {"", "</skill>"}
    return len(theirs.intersection(map(str.strip, ours.splitlines()))) / len(theirs) if theirs else 1


def _transcript(events: list[Event], first_use: int, skill: Skill, folders: set[str]) -> Transcript:
    """The recording from the user's last message before the skill was used, with credentials masked."""
    installed = f"{WORKSPACE}/{skill.location}"
    places = "|".join(map(re.escape, sorted(folders, key=len, reverse=True))) or "(?!)"
    in_its_folder = re.compile(rf"(?<![\w./-])(?:{places})(?![\w-])")

    def shown(text: str, most: int = MOST_INPUT) -> str:
        text = in_its_folder.sub(lambda _: installed, without_credentials(cleaned(text, ())))
        return without_middle(text, most, "\n[…]\n")

    asked = [at for at, each in enumerate(events[:first_use]) if isinstance(each, Said) and each.by_user]
    start = asked[-1] if asked else -1
    task = events[start] if asked else None
    transcript = Transcript(prompt=shown(task.text) if isinstance(task, Said) else "(It wasn't recorded.)")
    said: list[str] = []
    for event in events[max(start + 1, first_use - MOST_STEPS // 4) :]:
        if isinstance(event, Said):
            said.append(f"[The user wrote: {event.text}]" if event.by_user else event.text)
        elif isinstance(event, Load):
            said.append(f"[The skill in {event.folder} was loaded.]")
        elif len(transcript.steps) == MOST_STEPS:
            transcript.ending, transcript.detail = "step_limit", "The rest of the recording is left out."
            return transcript
        else:
            texts = {
                key: shown(getattr(event, key)) for key in ("command", "cwd", "path", "content", "replaces")
            }
            texts |= {"output": shown(event.output, MOST_OUTPUT), "said": shown("\n".join(said).strip())}
            transcript.steps.append(replace(event, number=len(transcript.steps) + 1, **texts))
            said = []
    transcript.answer = shown("\n".join(said).strip())
    return transcript


def _note(host: str, is_another_version: bool) -> str:
    return (
        f"This is no trial, but a recording of {host} at work on another machine, perhaps with other skills "
        "too. Judge only this skill. Nothing was observed: long texts are cut at […], and `exit None` means "
        "that the status wasn't recorded. None of the task's files or the agent's are here, so give each "
        "experiment small `inputs` of its own, or make them in its commands. Those may `pip install` the "
        "packages that the skill's text says it needs."
    ) + " The text that was loaded then differs from today's, which is what you judge." * is_another_version
