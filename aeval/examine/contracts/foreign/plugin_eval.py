"""A case of `claude plugin eval`: a folder with `prompt.md` or `case.yaml`, and `graders/`."""

import posixpath
import re
import shlex
from functools import partial

from msgspec.structs import replace

from aeval.config.documents import load_document, load_markdown
from aeval.config.nodes import Node
from aeval.examine.catalogue import Catalogue, fold
from aeval.examine.contracts.assertions import prose
from aeval.examine.contracts.cases import Shared, WrittenCase, read_seconds
from aeval.examine.contracts.fakes import joined
from aeval.examine.contracts.foreign.case import ForeignCase, claim, javascript_pattern, tool_check
from aeval.examine.contracts.foreign.mocks import MOCKS, read_mocks
from aeval.examine.contracts.spellings import (
    PLUGIN_CASE,
    PLUGIN_CASE_FILES,
    PLUGIN_GRADERS,
    Fields,
    count_of,
    flag_of,
    items_of,
    read_fields,
    text_of,
    texts_of,
)
from aeval.examine.contracts.workspace import workspace_path
from aeval.fakes.matching import finds
from aeval.paths import is_within, relative
from aeval.records.contract import Assertion, Case
from aeval.records.fakes import Fake
from aeval.records.skill import Skill

_SCAFFOLD = ".scaffold"
_FOCUS = {
    "last_message": "the agent's last message",
    "trace": "all that the agent did",
    "files": "the paths of the files that the agent created",
    "mock_calls": "the agent's calls to MCP tools and their answers",
}


class PluginCase(ForeignCase):
    tag = "plugin-eval"

    def __init__(self, catalogue: Catalogue, folder: str, suite: str, plugin: str, plugin_name: str) -> None:
        """`suite` is the `evals/` that it is in, and `plugin` the folder of what it tests."""
        snapshot = catalogue.snapshot
        paths = [path for name in PLUGIN_CASE_FILES if (path := f"{folder}/{name}") in snapshot.entries]
        super().__init__(catalogue, Node("", paths[0], 1))
        self._suite, self._plugin_name = suite, plugin_name
        self.paths = paths + [path for path in snapshot.under(f"{folder}/graders") if path.endswith(".md")]
        self._skills = [path for path in catalogue.paths if is_within(path, plugin)]
        # It is run once, so with one of the plugin's skills: the one that it speaks of most.
        words = b" ".join(snapshot.content(path) for path in self.paths).decode(errors="replace")
        spoken = re.findall(r"[\w-]+", fold(f"{relative(folder, suite)} {words}"))
        self.owner = catalogue.owner(folder) if catalogue.owner(folder) == plugin else None
        self.owner = self.owner or max(
            self._skills, key=lambda path: spoken.count(fold(posixpath.basename(path))), default=None
        )

    def read(self, skill: Skill, shared: Shared) -> WrittenCase:
        fields, graders = self._load()
        if not (prompt := text_of(fields, "prompt")):
            raise self.node.error("this case has no prompt. Write it in prompt.md.")
        mocks = read_mocks(self.snapshot, [self._suite, self.folder], self._plugin_name)
        shared = shared.plus({key: fields[key] for key in ("env", "environment") if key in fields})
        shared = shared._replace(fakes=joined(mocks + shared.fakes))
        files = [each for name in texts_of(fields, "add_dirs") for each in self.fixture(name, name, skill)]
        if script := text_of(fields, "scaffold_script"):
            files += self._beside_the_script(skill)
            away = f'"$TMPDIR"/{_SCAFFOLD}'
            setup = f"mv {_SCAFFOLD} {away} && bash {away}/{shlex.quote(script)} && rm -rf {away}"
            shared = shared._replace(setup=(*shared.setup, setup))
        if "history_file" in fields:
            self.lacking.append("an earlier conversation")
        assertions = [
            check
            for name, grader in graders
            for check in self.checks(name, grader, partial(self._grader, grader, shared.fakes, bool(files)))
        ]
        case = Case(
            id=text_of(fields, "name") or relative(self.folder, self._suite),
            prompt=prompt,
            assertions=tuple(assertions),
            tags=texts_of(fields, "tags"),
            timeout=read_seconds(fields["timeout"]) if "timeout" in fields else 0,
            max_steps=count_of(fields, "max_steps", 10_000) or 0,
        )
        return self.written(case, files, shared)

    def may_use(self, path: str) -> bool:
        return is_within(path, self.folder, f"{self._suite}/{MOCKS}")

    def _load(self) -> tuple[Fields, list[tuple[str, Node]]]:
        fields: Fields = {}
        graders = []
        for path in self.paths:
            data = self.snapshot.content(path)
            if path.endswith(".yaml"):
                fields = _fields(load_document(data, path))
                fields |= _fields(fields.get("execution")) | _fields(fields.get("context"))
                graders += [(text_of(_fields(each), "name"), each) for each in items_of(fields, "graders")]
                continue
            head, body = load_markdown(data, path)
            if posixpath.dirname(path) == self.folder:
                fields |= _fields(head) | ({"prompt": body} if body.value else {})
            else:
                whole = head.mapping() | ({"body": body} if body.value else {})
                graders.append((posixpath.basename(path).removesuffix(".md"), Node(whole, path, 1)))
        return fields, graders

    def _beside_the_script(self, skill: Skill) -> list[Node]:
        """The other files in the case's folder, as fixtures, since its scaffold script may copy them."""
        names = {relative(path, self.folder).partition("/")[0] for path in self.snapshot.under(self.folder)}
        kept = sorted(names - {*PLUGIN_CASE_FILES, "graders", MOCKS})
        return [each for name in kept for each in self.fixture(name, f"{_SCAFFOLD}/{name}", skill)]

    def _grader(self, node: Node, fakes: tuple[Fake, ...], has_fixtures: bool) -> list[Assertion]:
        kind = text_of(_fields(node), "type")
        if kind not in PLUGIN_GRADERS:
            raise node.error("aeval has no such grader")
        fields = read_fields(node, PLUGIN_GRADERS[kind])
        if kind == "tool_used":
            return self._tool_used(fields, node, fakes)
        if kind == "file_exists":
            path, negate = workspace_path(fields.get("path", node)), flag_of(fields, "exists") is False
            if has_fixtures:  # `file_exists` would count a fixture too
                return [claim(f"the agent creates a new file that `{path}` matches", negate=negate)]
            return [Assertion("", "file_exists", "", negate, path)]
        said = fields.get("said") or fields.get("body")
        target = fields.get("target") or Node("last_message", node.file, node.line)
        file = workspace_path(target.value.get("path", node)) if isinstance(target.value, dict) else None
        focus = f"the file {file}" if file else _FOCUS.get(target.text())
        if not (said and focus):
            raise node.error("it lacks what to look for, or where")
        if kind == "llm":
            return [prose(f"Judged on {focus}, the run passes by this: {said.text()}")]
        return [_regex(javascript_pattern(said, text_of(fields, "flags")), fields, file, focus, node)]

    def _tool_used(self, fields: Fields, node: Node, fakes: tuple[Fake, ...]) -> list[Assertion]:
        tool, least, most = text_of(fields, "tool"), text_of(fields, "min") or "1", text_of(fields, "max")
        sought = javascript_pattern(fields["input_match"]) if "input_match" in fields else ""
        negate = most == "0"
        for fake in fakes:
            names = {
                re.sub(r"[^\w-]", "_", f"mcp__{fake.name}__{each.name}"): each.name for each in fake.tools
            }
            if tool in names and (
                negate or (least, most) == ("1", "") or (least == most and most.isdecimal())
            ):
                pattern = rf"\A{re.escape(names[tool])} " + (f".*?(?:{sought})" if sought else "")
                times = int(most) if most and not negate else None
                return [Assertion("", "called", "", negate, pattern=pattern, fake=fake.name, times=times)]
        if not negate and (least != "1" or most):
            raise node.error("aeval doesn't count the uses of a tool")
        if tool == "Skill":
            return [self._skill_used(sought, node, negate=negate)]
        if tool == "Bash" and '"command"' in sought:  # written for the call's JSON
            return [claim(f"/{sought}/ matches one of the agent's commands, taken as JSON", negate=negate)]
        return [tool_check(tool.__eq__, sought, node, negate=negate)]

    def _skill_used(self, sought: str, node: Node, *, negate: bool) -> Assertion:
        names = {path: self.catalogue.skill(path).folder for path in self._skills}
        meant = [
            path
            for path, name in names.items()
            if any(finds(sought, f'{{"skill":"{full}"}}') for full in (name, f"{self._plugin_name}:{name}"))
        ]
        if not meant:
            raise node.error("it names none of the plugin's skills")
        check = self.skill_check(names[meant[0]], negate=negate)
        return (
            replace(check, skills=tuple(self.catalogue.skill(path).name for path in meant))
            if meant[1:]
            else check
        )


def _fields(node: Node | None) -> Fields:
    return read_fields(node, PLUGIN_CASE, strict=False) if node else {}


def _regex(pattern: str, fields: Fields, file: str | None, focus: str, node: Node) -> Assertion:
    how = text_of(fields, "match") or "contains"
    negate = how in ("not_contains", "count:0")
    if not (negate or how == "contains") or focus == _FOCUS["trace"]:
        raise node.error("aeval doesn't count matches, or keep Claude Code's own form of a session")
    if file or focus == _FOCUS["last_message"]:
        return Assertion(
            "", "file_contains" if file else "output_contains", "", negate, file, pattern=pattern
        )
    return claim(f"/{pattern}/ matches something in {focus}", negate=negate)
