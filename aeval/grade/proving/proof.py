"""The one meaning of `proven`, for a run, for a check and for the validation of a fix."""

import hashlib
import threading
from collections.abc import Callable

import msgspec
from msgspec import Struct

from aeval.records.skill import Bundle
from aeval.records.transcript import Step


class Observation(Struct, kw_only=True):
    """What a reproduction came to on one version of a skill."""

    failed: bool
    used_skill: bool = True
    """Shipped code ran, or the commands came from the installed text."""
    obstacle: str = ""
    """What was denied, or missing from the machine."""
    needs_control: bool = True
    """False for a documented command that can't start, or that fails whatever its input."""
    signature: str = ""
    """How it failed, less what varies between runs."""
    steps: list[Step] = []
    ran: frozenset[str] = frozenset()
    """The skill's files that were seen to run."""
    held: frozenset[str] = frozenset()
    """Ids of the case's assertions that were checked, and hold."""
    effects: str = ""
    """A digest of what it printed and wrote."""

    @property
    def passed(self) -> bool:
        return not self.failed and not self.obstacle

    @property
    def output(self) -> str:
        return "".join(step.output for step in self.steps)


class Experiment:
    """A reproduction that is ready to run. No version of the skill is tried twice, unless that is asked."""

    def __init__(self, run: Callable[[Bundle], Observation]) -> None:
        self.again = run
        self._seen: dict[object, Observation] = {}
        self._lock = threading.Lock()

    def __call__(self, bundle: Bundle) -> Observation:
        with self._lock:
            if (key := version_of(bundle)) not in self._seen:
                self._seen[key] = self.again(bundle)
            return self._seen[key]

    def know(self, bundle: Bundle, seen: Observation) -> "Experiment":
        """For where the same commands have just run on a fresh install, as in the trial itself."""
        self._seen[version_of(bundle)] = seen
        return self


class Proof(Struct, kw_only=True):
    """Each of the four conditions. One is None if an earlier one made it pointless to try."""

    shipped: Observation
    control: Observation | None = None
    fails_twice: bool
    used_skill: bool | None = None
    unobstructed: bool | None = None
    controlled: bool | None = None

    @property
    def holds(self) -> bool:
        return all((self.fails_twice, self.used_skill, self.unobstructed, self.controlled))


def prove(experiment: Experiment, bundle: Bundle, control: Bundle | None = None) -> Proof:
    """`control` is the skill with a patch, or as it is on the base."""
    shipped = experiment(bundle)
    proof = Proof(shipped=shipped, fails_twice=shipped.failed, unobstructed=not shipped.obstacle)
    if not shipped.failed or shipped.obstacle:
        return proof
    proof.control = experiment(control) if control else None
    # Code that is too broken to start is seen to run only once it is mended.
    proof.used_skill = shipped.used_skill or bool(proof.control and proof.control.used_skill)
    proof.controlled = bool(proof.control and proof.control.passed) or not shipped.needs_control
    if proof.holds:
        proof.fails_twice = experiment.again(bundle).failed
    return proof


def digest_of(bundle: Bundle) -> str:
    """Identifies a bundle's contents by a string that can be stored."""
    return hashlib.sha256(msgspec.msgpack.encode(bundle)).hexdigest()[:32]


def version_of(bundle: Bundle) -> object:
    trees = [package.files for package in (bundle.main, *bundle.companions, bundle.plugin) if package]
    return tuple(frozenset(tree.items()) for tree in (*trees, bundle.include))
