"""The last result of each skill's check, under a digest of everything that the check can look at.

The file lies in the checkout, where a branch or a restored cache can put anything. So it is signed with a key
that is kept in the user's home, and CI, whose caches may hold a home too, does without it.
"""

import hashlib
import hmac
import os
import shutil
import sys
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

import aeval
from aeval.config.ci import in_ci
from aeval.errors import AevalError
from aeval.examine.line_endings import ATTRIBUTES
from aeval.examine.names import callees
from aeval.examine.plugins import README
from aeval.examine.programs import built_programs, program_sources
from aeval.grade.skill import outline
from aeval.hosts import CODEX_MANIFEST
from aeval.paths import ancestors
from aeval.records.contract import Target
from aeval.records.result import SkillResult
from aeval.records.skill import Skill
from aeval.runs.run import Run
from aeval.store import write_atomically

_KEY_BYTES = 32


class _Stored(Struct):
    sandbox: str = ""
    results: dict[str, tuple[str, msgspec.Raw]] = {}
    """By skill: the digest, and the result."""


class Memory:
    def __init__(self, run: Run) -> None:
        self._examination, self._settings = run.examination, run.settings
        self._path = run.settings.cache / "check"
        self._secret = b"" if in_ci() else _secret()
        self._digests: dict[Skill, str] = {}
        self._is_changed = False
        stored = self._load()
        self.sandbox, self._results = stored.sandbox, stored.results

    def recall(self, target: Target) -> SkillResult | None:
        if not self._secret:
            return None
        with suppress(AevalError):  # the check itself says why the skill can't be read
            self._digests[target.skill] = digest = self._digest(target)
            known, encoded = self._results.get(_name(target.skill), ("", b""))
            if known == digest and not self._settings.fresh:
                old = msgspec.json.decode(encoded, type=SkillResult)
                now = outline(target, old.verdict)  # why it was selected may differ
                return replace(
                    old,
                    selected=now.selected,
                    dependents=now.dependents,
                    assertion_changes=now.assertion_changes,
                )
        return None

    def keep(self, target: Target, result: SkillResult) -> None:
        if digest := self._digests.get(target.skill):
            self._results[_name(target.skill)] = digest, msgspec.Raw(msgspec.json.encode(result))
            self._is_changed = True

    def save(self) -> None:
        if self._is_changed:
            data = msgspec.json.encode(_Stored(self.sandbox, dict(self._results)))
            with suppress(OSError):  # it only saves time
                write_atomically(self._path, self._signature(data) + data)

    def _load(self) -> _Stored:
        with suppress(OSError, msgspec.DecodeError):
            data = self._path.read_bytes() if self._secret and self._path.is_file() else b""
            if hmac.compare_digest(data[:_KEY_BYTES], self._signature(data[_KEY_BYTES:])):
                return msgspec.json.decode(data[_KEY_BYTES:], type=_Stored)
        return _Stored()

    def _signature(self, data: bytes) -> bytes:
        return hmac.digest(self._secret, data, "sha256")

    def _digest(self, target: Target) -> str:
        examination, contract = self._examination, target.contract
        bundle = examination.bundle(target, whole=False)
        digest = hashlib.sha256(self._surroundings)
        for tree in (
            *(each.files for each in (bundle.main, *bundle.companions)),
            bundle.include,
            bundle.plugin.files if bundle.plugin else {},
        ):
            for path, file in tree.items():
                digest.update(ascii((path, file.executable, file.link, len(file.data))).encode() + file.data)
        texts = [file.data for path, file in bundle.main.files.items() if path.endswith(".md")]
        if any(f"{name} ".encode() in text for name in built_programs(examination.now) for text in texts):
            digest.update(self._programs)
        if target.skill.is_plugin:
            digest.update(self._manifests)
        by_change = examination.answers_for_the_change(target.reason)
        base = examination.base if by_change or target.skill.path in self._touched else None
        programs = list(map(_identity, contract.requires.commands))
        digest.update(ascii((target.skill, contract, programs, by_change, base)).encode())
        return digest.hexdigest()

    @cached_property
    def _programs(self) -> bytes:
        return hashlib.sha256(program_sources(self._examination.now)).digest()

    @cached_property
    def _manifests(self) -> bytes:
        """A plugin is held against the marketplace that lists it, and the README that offers it."""
        now = self._examination.now
        of_codex = sorted(path for path in now.snapshot.entries if path.endswith(CODEX_MANIFEST))
        texts = map(now.snapshot.follow, (README, *now.catalogue.plugins.manifests, *of_codex))
        return hashlib.sha256(b"\0".join(filter(None, texts))).digest()

    @cached_property
    def _touched(self) -> set[str]:
        return {at for path in self._examination.changed for at in ancestors(path)}

    @cached_property
    def _surroundings(self) -> bytes:
        """aeval itself, the machine, and what rules know of the rest of the repository."""
        examination = self._examination
        now, config = examination.now, examination.config
        code = [
            (str(path), path.stat().st_mtime_ns) for path in sorted(Path(aeval.__file__).parent.rglob("*.py"))
        ]
        machine = sys.version, self._settings.sandbox, [*map(_identity, ("bash", "node", "git"))]
        paths = sorted((path, entry.mode == "120000") for path, entry in now.snapshot.entries.items())
        readmes = {f"{root}/README.md".removeprefix("./") for root in (".", *now.catalogue.plugins.by_root)}
        read = (at for at, _ in paths if at.endswith((ATTRIBUTES, ".skill")) or at in readmes)
        texts = list(map(now.snapshot.follow, read))
        names = callees(now)
        settings = config.suppress, config.platforms, config.exclude, sorted(built_programs(now))
        facts = code, machine, paths, texts, names, settings, examination.losses
        return hashlib.sha256(ascii(facts).encode()).digest()


def _name(skill: Skill) -> str:
    return ascii(skill.in_repository(skill.manifest))


def _identity(program: str) -> tuple[str, int]:
    found = shutil.which(program)
    return (found, os.stat(found).st_mtime_ns) if found else ("", 0)


def _secret() -> bytes:
    """Empty where there is no home to keep one in."""
    with suppress(OSError, RuntimeError):
        path = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "aeval/check-key"
        if not path.exists():
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            write_atomically(path, os.urandom(_KEY_BYTES))
        if len(secret := path.read_bytes()) == _KEY_BYTES:
            return secret
    return b""
