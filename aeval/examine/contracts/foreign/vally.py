"""Vally's `eval.yaml`: `stimuli`, each with its `graders`."""

import posixpath
import re
import shlex
from functools import partial

from aeval.config.nodes import Node, plain_key
from aeval.examine.catalogue import Catalogue
from aeval.examine.contracts.assertions import prose
from aeval.examine.contracts.cases import Shared, WrittenCase, read_seconds
from aeval.examine.contracts.foreign.case import ForeignCase, javascript_pattern, tool_check
from aeval.examine.contracts.spellings import (
    VALLY,
    VALLY_CONFIG,
    VALLY_GRADERS,
    VALLY_TOOL,
    Fields,
    flag_of,
    items_of,
    mapping_of,
    read_fields,
    text_of,
    texts_of,
)
from aeval.examine.contracts.workspace import workspace_path
from aeval.fakes.matching import finds
from aeval.records.contract import Assertion, Case
from aeval.records.skill import Skill

_NOT_GIVEN = ("git", "attachments", "simulation", "grading_environment")
_SEARCH = "import re, sys; sys.exit(not re.search(sys.argv[1], sys.stdin.read(), re.M))"


def fields_of(node: Node | None) -> Fields:
    return read_fields(node, VALLY, strict=False) if node else {}


class Stimulus(ForeignCase):
    tag = "vally"

    def __init__(self, catalogue: Catalogue, node: Node, top: Fields, config: Fields) -> None:
        super().__init__(catalogue, node)
        self._top, self._own, self._config = top, fields_of(node), config
        self._graders = [*items_of(top, "graders"), *items_of(self._own, "graders")]
        self._environments = [
            self._environment(each["environment"]) for each in (top, self._own) if "environment" in each
        ]
        installed = [path for fields in self._environments for path in texts_of(fields, "skills")]
        names = [posixpath.basename(path.removesuffix("SKILL.md").rstrip("/")) for path in installed]
        self.companions = [path for name in names if (path := self.first_skill([name]))]
        required = (name for grader in self._graders for name in _required_skills(grader))
        self.owner = (
            self.first_skill(texts_of(fields_of(self._own.get("tags")), "skill"))
            or catalogue.named_by_path(node.file)
            or self.first_skill([*texts_of(fields_of(top.get("tags")), "skill"), *required, *names])
        )

    def read(self, skill: Skill, shared: Shared) -> WrittenCase:
        own, files = self._own, []
        for fields in self._environments:
            files += self._files(fields, skill)
            shared = shared.plus({key: fields[key] for key in ("env", "setup") if key in fields})
            faked = {fake.name for fake in shared.fakes if fake.kind == "mcp"}
            servers = mapping_of(fields, "servers")
            self.lacking += [
                f"the MCP server {name}, or a fake of it" for name in servers if name not in faked
            ]
        given = [self._top, own, *self._environments]
        self.lacking += [f"Vally's `{key}`" for key in _NOT_GIVEN if any(key in fields for fields in given)]
        prompt, *replies = texts_of(own, "turns") or [text_of(own, "prompt")]
        if not prompt:
            raise self.node.error("this stimulus has no `prompt`. Add the task, as a user would type it.")
        has_params = self.snapshot.exists(f"{posixpath.splitext(self.node.file)[0]}.params.yaml")
        if (has_params or "params" in self._config) and "${" in str(self.node.data()):
            self.lacking.append("Vally's `params`")
        assertions = [prose(text, id="rubric") for text in texts_of(own, "rubric")]
        for grader in self._graders:
            name = text_of(fields_of(grader), "name") or text_of(fields_of(grader), "type")
            assertions += self.checks(name, grader, partial(self._grader, grader))
        limits = fields_of(self._top.get("defaults")) | fields_of(own.get("constraints"))
        tags = fields_of(self._top.get("tags")) | fields_of(own.get("tags"))
        case = Case(
            id=text_of(own, "name"),
            prompt=prompt,
            replies=tuple(replies),
            assertions=tuple(assertions),
            timeout=read_seconds(limits["timeout"]) if "timeout" in limits else 0,
            tags=tuple(f"{tag.key}={value}" for tag in tags.values() for value in tag.texts()),
        )
        return self.written(case, files, shared)

    def _environment(self, node: Node) -> Fields:
        if isinstance(node.value, str):
            named = mapping_of(self._config, "environments")
            if node.value not in named:
                self.lacking.append(f"the environment `{node.value}`, which no {VALLY_CONFIG} has")
                return {}
            node = named[node.value]
        return fields_of(node)

    def _files(self, environment: Fields, skill: Skill) -> list[Node]:
        files = []
        for entry in map(fields_of, items_of(environment, "files")):
            if text_of(entry, "dest_root") == "assets":
                self.lacking.append("files outside the workspace")
            files += self.fixture(text_of(entry, "src"), text_of(entry, "dest") or ".", skill)
        return files

    def _grader(self, node: Node) -> list[Assertion]:
        grader = fields_of(node)
        kind = plain_key(text_of(grader, "type"))
        negate, kind = "_not_" in kind, kind.replace("_not_", "_")
        if kind not in VALLY_GRADERS:
            raise node.error("aeval has no such grader")
        config = read_fields(grader["config"], VALLY_GRADERS[kind]) if "config" in grader else {}
        if "scope" in grader or ("turn" in grader and kind != "prompt"):
            raise node.error("aeval can't look at one turn or agent alone")
        negate = bool(flag_of(config, "negate")) if "negate" in config else negate

        def needed(key: str) -> Node:
            if key not in config or not config[key].value:
                raise node.error(f"it has no `{key}`")
            return config[key]

        match kind.split("_"):
            case ["output", "contains"] if not flag_of(config, "case_sensitive"):
                sought = f"(?i){re.escape(needed('value').text())}"
                return [Assertion("", "output_contains", "", negate, pattern=sought)]
            case ["output", "contains"]:
                return [Assertion("", "output_contains", "", negate, text=needed("value").text())]
            case ["output", "matches"]:
                return [
                    Assertion(
                        "", "output_contains", "", negate, pattern=javascript_pattern(needed("pattern"))
                    )
                ]
            case ["file", "exists"]:
                return [Assertion("", "file_exists", "", negate, workspace_path(needed("path")))]
            case ["file", "contains"]:
                path = workspace_path(needed("path"))
                return [Assertion("", "file_contains", "", negate, path, needed("value").text())]
            case ["file", "matches"]:
                path, sought = workspace_path(needed("path")), javascript_pattern(needed("pattern"))
                return [Assertion("", "file_contains", "", negate, path, pattern=sought)]
            case ["skill", _]:
                return [
                    self.skill_check(name, negate=key == "disallowed")
                    for key in config
                    for name in texts_of(config, key)
                ]
            case ["tool", _]:
                return [
                    _tool_call(each, negate=key == "disallowed")
                    for key in config
                    for each in items_of(config, key)
                ]
            case ["run", _]:
                statement = f"`{needed('command').text()}` gives what is expected"
                return [Assertion("", "command_succeeds", statement, command=_command(config))]
            case ["prompt"] | ["panel"]:
                turn = f"In its reply to the user's message {text_of(grader, 'turn')}, counting from 0: "
                return [prose(turn + text if "turn" in grader else text) for text in self._criteria(config)]
        return [Assertion("", "output_contains", "The agent ends with an answer", pattern=r"\S")]

    def _criteria(self, config: Fields) -> list[str]:
        listed = map(fields_of, items_of(config, "criteria"))
        criteria = [text_of(each, "description") or text_of(each, "name") for each in listed]
        if "prompt" in config:
            criteria.append(f"The run earns a good mark by these instructions: {text_of(config, 'prompt')}")
        return criteria or ["The agent does what the user asks, rightly and in full"]


def _required_skills(grader: Node) -> tuple[str, ...]:
    fields = fields_of(grader)
    is_routing = plain_key(text_of(fields, "type")) == "skill_invocation"
    return texts_of(fields_of(fields.get("config")), "required") if is_routing else ()


def _tool_call(node: Node, *, negate: bool) -> Assertion:
    fields = read_fields(node, VALLY_TOOL) if isinstance(node.value, dict) else {"name": node}
    name = javascript_pattern(fields.get("name", node))
    sought = javascript_pattern(fields["pattern"]) if "pattern" in fields else ""
    return tool_check(partial(finds, name), sought, node, negate=negate)


def _command(config: Fields) -> str:
    """A shell command that exits 0 if this `run-command` grader would pass."""
    command = text_of(config, "command")
    command = shlex.join([command, *texts_of(config, "args")]) if "args" in config else command
    variables = [f"{name}={value.text()}" for name, value in mapping_of(config, "env").items()]
    folder, status = shlex.quote(text_of(config, "sub_path") or "."), text_of(config, "status") or "0"
    run = shlex.join(["env", *variables, "bash", "-c", command])
    checks = [
        f'cd {folder} && {{ out=$({run}); status=$?; echo "$out"; [ $status = {shlex.quote(status)} ]; }}'
    ]
    sought = [("", re.escape(text)) for text in texts_of(config, "stdout_contains")]
    sought += [("", javascript_pattern(each)) for each in items_of(config, "stdout_matches")]
    sought += [("! ", javascript_pattern(each)) for each in items_of(config, "stdout_not_matches")]
    checks += [f'{no}{shlex.join(["python", "-Ic", _SEARCH, pattern])} <<<"$out"' for no, pattern in sought]
    return " && ".join(checks)
