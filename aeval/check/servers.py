"""Starts a plugin's MCP servers as Claude Code would: in the user's project, by no shell, with no set-up."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from functools import partial

from aeval.check.declared import Declared
from aeval.check.loading import hook_variables
from aeval.check.manuals import commands_in, fields_of, settings_files
from aeval.check.probing import Probe, ProbeRequest, ProbeResult, as_written, is_python, under_watch
from aeval.check.sightings import fault_at
from aeval.check.subject import Subject
from aeval.documented.manual import HOOK, Documented
from aeval.examine.plugins import Fields, mapping_of, text_of
from aeval.grade.findings import Finding
from aeval.grade.observed.complaints import complaint_in, missing_module, missing_path
from aeval.hosts import PLUGIN_MANIFEST, PLUGIN_ROOT
from aeval.paths import relative
from aeval.records.layout import WORKSPACE
from aeval.text import one_line

_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "aeval", "version": "1"},
}
_INITIALIZE = json.dumps({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": _HELLO})
_VARIABLE = re.compile(r"\$\{([\w.]++)(?::-([^{}]{0,300}))?\}")
_AT_HAND = re.compile(r"node|python3|sh|bash|[^\s/]*+/\S*+|[\w-]++ .*+")
"""Launchers such as `npx` and `docker` would only show that the sandbox has no network."""
_LOCKS = {"package-lock.json", "npm-shrinkwrap.json", "bun.lock", "bun.lockb", "node_modules"}
_INSTALLS = re.compile(
    rb"""\b(npm|pnpm|yarn|bun|pip[3x]?|uv|poetry)\W{1,5}(-\S{1,99} )?(install|ci|i|sync)\b"""
)


def started(subject: Subject) -> Iterator[Probe]:
    if not subject.skill.is_plugin or subject.skill.path not in subject.revision.catalogue.plugins.by_root:
        return
    known = hook_variables(subject.skill)

    def filled(text: str) -> str:
        """A default wins even over the host's own variables."""
        return _VARIABLE.sub(lambda use: known.get(use[1], use[0]) if use[2] is None else use[2], text)

    for name, server in _servers(subject):
        words = [
            text_of(each) for key in ("command", "args") if key in server for each in server[key].items()
        ]
        env = known | {key: filled(text_of(value)) for key, value in mapping_of(server.get("env")).items()}
        program, *rest = map(filled, words)
        # The sandbox has only those of the plugin's files that are named by a path.
        if "${" not in program and _AT_HAND.fullmatch(program) and "PYTHONPATH" not in env:
            start = shlex.join(["env", *map("=".join, env.items()), program, *rest])
            request = ProbeRequest(shell=f"cd {WORKSPACE}; {start} <<<{shlex.quote(_INITIALIZE)}")
            yield Probe(request, partial(_judge, subject, (name, server["command"].line), words))


def _servers(subject: Subject) -> Iterator[tuple[str, Fields]]:
    for name, part in settings_files(subject.files).items():
        fields = fields_of(subject.files, name) if part == "mcpServers" or name == PLUGIN_MANIFEST else {}
        for node in fields.values() if part else filter(None, [fields.get("mcpServers")]):
            yield from ((name, each) for each in commands_in(node))


def _judge(
    subject: Subject, place: tuple[str, int], words: list[str], outcome: ProbeResult
) -> Iterator[Finding]:
    """Only what the plugin itself should bring. A server may well refuse to start without a key."""
    if not outcome.status or '"result"' in outcome.output:
        return
    shown, root = " ".join(words), subject.skill.path
    files = [f"/{relative(path, root)}" for path in subject.revision.snapshot.under(root)]
    unopened = "".join(re.findall(r"can't open file '([^']{1,500})'", outcome.output)[:1])
    name = posixpath.basename(unopened or missing_path(outcome.output) or missing_module(outcome.output))
    word = next((each for each in shown.split() if name and name in each), "").strip("\"'")
    is_ours = PLUGIN_ROOT in word or any({name, f"{name}.py"} & {*path.split("/")} for path in files)
    if re.match(r"[\w-]+ ", words[0]):
        advice = "No shell splits its `command`. Put the other words under `args`."
    elif not word or not is_ours or ("-m" in words and _is_set_up(subject)):
        return
    elif word.startswith(f"${{{PLUGIN_ROOT}}}"):
        if word in words or any(path.endswith(word.partition("}")[2]) for path in files):
            return  # the rules for paths have had their say
        advice = "The plugin has no such file."
    else:
        advice = f"It starts in the user's project, whatever its `cwd`. Only `${{{PLUGIN_ROOT}}}` leads here."
    title = f"The MCP server `{one_line(shown, 80)}` doesn't start"
    said = f"It exits {outcome.status}: {complaint_in(outcome.output)}. {advice}"
    yield fault_at(place, "plugin", title, said, key=f"unrooted {word or shown}")


def without_packages(subject: Subject) -> Iterator[Probe]:
    """Hooks and servers run as soon as the plugin is installed, which installs packages only from a lock."""
    manual = subject.manual
    entries = manual.tools if subject.skill.is_plugin else []
    entries = [each for each in entries if each.block.language == HOOK and each.tool in subject.files]
    is_locked = any(subject.revision.snapshot.exists(subject.in_repository(each)) for each in _LOCKS)
    for entry in entries if entries and not _is_set_up(subject) else ():
        runner = entry.call.runner[0].value if entry.call.runner else ""
        if runner == "node" and not is_locked:
            yield Probe(as_written(manual, entry), partial(_judge_packages, subject, entry))
        elif runner in {"python", "python3"}:
            yield Probe(under_watch(manual, entry, go_on=True), partial(_judge_packages, subject, entry))


def _is_set_up(subject: Subject) -> bool:
    """Its README, a command or a script of its own tells of installing packages."""
    texts = (file.data for name, file in subject.files.items() if not name.endswith(("lock.json", ".lock")))
    return any(map(_INSTALLS.search, (subject.readmes.encode(), *texts)))


def _judge_packages(subject: Subject, entry: Documented, outcome: ProbeResult) -> Iterator[Finding]:
    """One that nothing declares is told of by the rules for imports."""
    modules = [each.module for each in outcome.absent if not each.caught] or [missing_module(outcome.output)]
    package = "/".join(modules[0].split("/")[: 1 + modules[0].startswith("@")])
    if package and (outcome.status or outcome.absent) and Declared(subject).covers(package):
        title = f"`{entry.tool}` needs `{package}`, which nothing installs before Claude Code starts it"
        advice = "Commit a `package-lock.json` at the plugin's root, or a bundle."
        if is_python(subject.manual, entry):
            advice = "Start it with `uv run`, or say in the README what to install."
        yield fault_at((entry.file, entry.line), "setup", title, advice, key="packages never installed")
