"""What the readers of other tools' cases share."""

import json
import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from aeval.config.nodes import DocumentError, Node
from aeval.examine.catalogue import Catalogue
from aeval.examine.contracts.assertions import described, prose, read_pattern, unsupported
from aeval.examine.contracts.cases import Shared, WrittenCase, numbered
from aeval.paths import is_within, parent
from aeval.records.contract import Assertion, Case
from aeval.records.skill import Skill

_DEFAULT = Case("", "")
_READING = ("view", "read", "Read")
_WRITING = ("create", "edit", "Write", "Edit")
_SHELLS = ("bash", "Bash", "shell")


class ForeignCase(ABC):
    """A case in another tool's file. Only its owner is worked out at first, and the rest by `read`."""

    tag: str

    def __init__(self, catalogue: Catalogue, node: Node) -> None:
        self.catalogue, self.snapshot, self.node = catalogue, catalogue.snapshot, node
        self.folder = parent(node.file)
        self.owner: str | None = None
        """The skill that it tests."""
        self.paths = [node.file]
        """The files that it is written in."""
        self.companions: list[str] = []
        self.lacking: list[str] = []
        """What it needs and a trial can't give it."""

    @abstractmethod
    def read(self, skill: Skill, shared: Shared) -> WrittenCase: ...

    def may_use(self, path: str) -> bool:
        """Whether a file could be one of its fixtures."""
        return self.folder != "." and is_within(path, self.folder)

    def checks(self, name: str, grader: Node, read: Callable[[], list[Assertion]]) -> list[Assertion]:
        """The assertions for one of their graders. One that we can't evaluate gives an `unsupported` one."""
        try:
            found = read()
            if not found:
                raise grader.error("it checks nothing")
        except DocumentError as error:
            found = [unsupported(json.dumps(grader.data(), ensure_ascii=False), error.cause)]
        return [described(replace(each, id=name)) for each in found]

    def skill_check(self, name: str, *, negate: bool) -> Assertion:
        path = self.catalogue.named(name, self.owner or ".")
        if not path and not negate:
            return unsupported(f"The agent uses {name}", "no such skill is in this repository")
        skills = () if path == self.owner else (self.catalogue.skill(path).name if path else name,)
        return Assertion("", "skill_used", "", negate, skills=skills)

    def fixture(self, source: str, place: str, skill: Skill) -> list[Node]:
        """An entry for `files`, or none if `source` isn't there. That is a path from the case's folder."""
        real = self.snapshot.resolve(posixpath.join(self.folder, source))
        if not (real and self.snapshot.exists(real)):
            self.lacking.append(f"{source}, which isn't in the repository")
            return []
        fields = {"from": posixpath.relpath(f"/{real}", f"/{skill.path}"), "path": place}
        at = self.node.file, self.node.line
        return [Node({key: Node(text, *at) for key, text in fields.items()}, *at)]

    def written(self, case: Case, files: list[Node], shared: Shared) -> WrittenCase:
        """Finishes the case. Their limits count other things than ours do, so they only ever raise ours."""
        assertions = list(case.assertions)
        if self.lacking:  # without that, a failure would say nothing of the skill
            why = f"the case needs {' and '.join(self.lacking[:3])}"
            assertions = [unsupported(each.statement, why, id=each.id) for each in assertions]
        routing = [each for each in assertions if each.kind == "skill_used"]
        case = replace(
            case,
            assertions=numbered(assertions),
            should_trigger=any(not (each.skills or each.negate) for each in routing) if routing else None,
            timeout=max(case.timeout, _DEFAULT.timeout),
            max_steps=max(case.max_steps, _DEFAULT.max_steps),
            **shared._replace(tags=(*shared.tags, self.tag, *case.tags))._asdict(),
        )
        return WrittenCase(case, Node({}, self.node.file, self.node.line), files, [])

    def first_skill(self, names: Iterable[str]) -> str | None:
        return next(filter(None, (self.catalogue.named(name, self.folder) for name in names)), None)


def javascript_pattern(node: Node, flags: str = "") -> str:
    """A JavaScript pattern in Python's syntax. In JavaScript, `^` and `$` match at lines only with `m`."""
    source = node.text()
    if inline := re.match(r"\(\?([ims]+)\)", source):
        flags, source = flags + inline[1], source[inline.end() :]
    if not source or set(flags) - set("imsgu"):
        raise node.error("aeval can't read this pattern")
    spellings = {"(?<": "(?P<", "[^]": r"[\s\S]"}
    source = re.sub(r"\\.|\(\?<(?=\w)|\[\^\]", lambda found: spellings.get(found[0], found[0]), source)
    scoped = "".join(flag for flag in "is" if flag in flags)
    if "m" not in flags and re.search(r"(?<![\\\[])\^|(?<!\\)\$", source):
        scoped += "-m"
    return read_pattern(Node(f"(?{scoped}:{source})" if scoped else source, node.file, node.line))


def tool_check(is_meant: Callable[[str], object], sought: str, node: Node, *, negate: bool) -> Assertion:
    """An assertion on a tool's use. Agents' tools differ, so it checks what was done, with any tool."""
    shell, reads, writes = (any(map(is_meant, names)) for names in (_SHELLS, _READING, _WRITING))
    if shell and not (reads or writes) and (sought or not negate):
        return Assertion("", "ran", "", negate, pattern=sought or r"\S")
    if shell or not (reads or writes):  # an agent that has only a shell must use it even to read the skill
        raise node.error("that tool is one agent's own")
    action = " or ".join(verb for verb, meant in (("reads", reads), ("writes", writes)) if meant)
    return claim(
        f"the agent {action} a file" + (f" that /{sought}/ matches" if sought else ""), negate=negate
    )


def claim(statement: str, *, negate: bool) -> Assertion:
    """A prose assertion that the statement is true, or with `negate` that it isn't."""
    return prose(f"It is {'not ' if negate else ''}true that {statement}")
