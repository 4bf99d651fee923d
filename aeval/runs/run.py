"""One run of `aeval run` or `aeval check`: what it selected, and the result that it builds and stores."""

import fcntl
import os
import re
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from aeval import __version__, store
from aeval.config.ci import in_ci
from aeval.errors import Unavailable, UsageError
from aeval.records.messages import CALLER
from aeval.records.result import Result
from aeval.records.settings import Selection, Settings

if TYPE_CHECKING:
    from aeval.examine.examination import Examination
    from aeval.install.installer import Installation
    from aeval.records.transcript import Transcript

Command = Literal["run", "check", "review"]

_RUN_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{8}")
_UNFOLLOWED = (
    "This change took away its `follow` or `commands`, so it no longer runs with no model. "
    "Put that back, or write `follow: []` if you mean it."
)
_STARTED = time.monotonic()  # before Examine


def new_result(command: Command) -> Result:
    now = time.gmtime()
    return Result(
        id=time.strftime("%Y%m%d-%H%M%S-", now) + os.urandom(4).hex(),
        version=__version__,
        command=command,
        started=time.strftime("%Y-%m-%dT%H:%M:%SZ", now),
    )


class Run:
    def __init__(
        self,
        command: Command,
        selection: Selection,
        examination: "Examination",
        settings: Settings,
    ) -> None:
        self.examination, self.settings = examination, settings
        self.warnings = list(examination.notes if command == "run" else ())
        self.stored = self.lost_recording = False
        self._writing, self._ended = threading.Lock(), False
        repository = examination.repository
        self.result = replace(
            new_result(command),
            runtime=settings.runtime if command == "run" else "literal",
            model=settings.model if command == "run" else None,
            grader=settings.grader if command != "check" else None,
            by_caller=command != "check" and CALLER in (settings.model, settings.grader),
            thinking=settings.thinking,
            base=examination.base,
            head=repository.head,
            source_head=examination.source_head,
            dirty=repository.dirty,
            shard=examination.shard,
            picked=bool(selection.paths) or selection.files is not None,
            everything=selection.all,
            removed=examination.removed,
        )
        self._trials = settings.out / store.TRIALS / self.result.id
        with suppress(OSError):  # with --out elsewhere, the checkout may be read-only
            store.make_ignored(repository.root / store.DEFAULT_FOLDER)
        try:
            store.make_ignored(settings.out)
            if examination.targets and command == "run":
                with store.locked(settings.out):
                    self._trials.mkdir(parents=True)
                    # Held until we exit, so that another run in this checkout leaves the folder alone.
                    fcntl.flock(os.open(self._trials, os.O_RDONLY), fcntl.LOCK_EX)
        except (FileExistsError, NotADirectoryError):
            raise UsageError(f"A file is in the way of {self._trials.parent}. Give another --out.") from None
        except OSError as error:
            raise Unavailable(self._unwritable("The result", error)) from None

    def keep_trial(self, installed: "Installation", transcript: "Transcript", *names: str) -> str | None:
        """Stores a transcript and outputs, and returns their folder. The verdict doesn't depend on it."""
        import hashlib

        from aeval.execute.outputs import save_outputs
        from aeval.sandbox.files import remove_tree

        readable = re.sub(r"[^\w-]+", "-", "-".join(names), flags=re.ASCII).strip("-")[-100:]
        folder = self._trials / f"{readable}-{hashlib.sha256(ascii(names).encode()).hexdigest()[:6]}"
        with self._writing:
            if self._ended:
                return None
            try:
                save_outputs(installed, transcript, folder, installed.policy.secrets)
            except OSError as error:
                remove_tree(folder)
                self.warnings.append(self._unwritable("Some transcripts and outputs", error))
                return None
        return folder.relative_to(self.settings.out).as_posix()

    def save(self) -> None:
        """Replaces the last run's result and trials."""
        result, out = self.result, self.settings.out
        with self._writing:  # after Ctrl-C, a job may still be about to write
            self._ended = True
        self._add_what_examine_saw()
        if result.skills or result.removed:
            from aeval.runs.redaction import redact

            redact(result, tuple(self.settings.grants.variables.values()))
        result.seconds = round(time.monotonic() - _STARTED, 3)
        try:
            out.mkdir(parents=True, exist_ok=True)
            with store.locked(out):
                try:
                    store.save(result, out)
                except OSError:
                    # Make room. Nor may the last run's result be taken for this one's.
                    (out / store.RESULT).unlink(missing_ok=True)
                    self._remove_old_trials()
                    store.save(result, out)
                self.stored = True
                self._remove_old_trials()
        except OSError as error:
            self.warnings.append(self._unwritable("The result", error))

    def _add_what_examine_saw(self) -> None:
        examination = self.examination
        for target, skill in zip(examination.targets, self.result.skills, strict=False):
            for case in skill.cases:
                if case.id in target.unfollowed and case.verdict == "skipped" and not case.trials:
                    case.unjudged, case.reason = True, _UNFOLLOWED
            if skill.suggestions and examination.now.snapshot.crlf:
                from aeval.runs.line_endings import as_stored

                as_stored(skill, examination.now.snapshot.crlf)
        self.result.skills += examination.dropouts

    def rate_skills(self) -> None:
        """Updates the local AICE scores. In CI, `aeval post` does that instead, on the ledger's branch."""
        if self.result.skills and not in_ci():
            from aeval.aice.feed import record_run

            self.warnings += record_run(self.result, self.examination.repository.root)

    def _remove_old_trials(self) -> None:
        for folder in self._trials.parent.glob("*"):
            if _RUN_ID.fullmatch(folder.name) and folder.is_dir() and not _is_in_use(folder):
                from aeval.sandbox.files import remove_tree

                remove_tree(folder)

    def _unwritable(self, what: str, error: OSError) -> str:
        cause = error.strerror or error
        return f"{what} can't be stored in {self.settings.out}: {cause}. Mend that, or give another --out."


def _is_in_use(folder: Path) -> bool:
    try:
        with store.locked(folder, wait=False):
            return False
    except BlockingIOError:
        return True
