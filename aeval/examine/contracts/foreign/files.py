"""Finds other tools' eval files, and the skill that each is for."""

import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from aeval.config.documents import load_document
from aeval.config.nodes import DocumentError
from aeval.examine.catalogue import EVALS, Catalogue
from aeval.examine.contracts.spellings import (
    PLUGIN_CASE_FILES,
    VALLY_CONFIG,
    Fields,
    items_of,
    mapping_of,
    text_of,
    texts_of,
)
from aeval.paths import ancestors, is_within, parent

if TYPE_CHECKING:
    from aeval.examine.contracts.foreign.case import ForeignCase

_PLUGIN_MANIFESTS = (".claude-plugin/plugin.json", "plugin.json")
_TEST_DATA = {"fixture", "fixtures", "__fixtures__", "testdata", "node_modules"}
# Forms that we don't read: by a key of an `eval.yaml`, or by name.
_BY_KEY = {b"tasks": "waza or skillgrade", b"scenarios": "skill-validator"}
_BY_NAME = {"promptfooconfig.yaml": "promptfoo", "promptfooconfig.yml": "promptfoo", "criteria.json": "Tessl"}


class ForeignFiles:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._snapshot = catalogue, catalogue.snapshot
        self.cases: dict[str, list[ForeignCase]] = {}
        """By skill."""
        self.problems: dict[str, DocumentError] = {}
        """By skill: a file of its cases that can't be read."""
        self.unread: dict[str | None, dict[str, str]] = {}
        """By skill, or None: files whose cases don't run, and why."""
        self.files: set[str] = set()
        self._suites: set[str] = set()
        self._configs: dict[str, Fields] = {}
        paths = [
            path
            for path in self._snapshot.under(".")
            if path.endswith((".yaml", ".yml", "/prompt.md", "/criteria.json"))
            and _TEST_DATA.isdisjoint(path.split("/"))
        ]
        self._config_folders = {parent(path) for path in paths if path.endswith(VALLY_CONFIG)}
        for path in paths:
            try:
                self._look_at(path)
            except DocumentError as error:
                if owner := self._catalogue.named_by_path(path):
                    self.problems.setdefault(owner, error)
                else:
                    self._pass_over(path, f"can't be read: {error}")

    def users(self, path: str) -> list[str]:
        """The skills whose cases are in a file, or may have it as a fixture or a mock."""
        return [
            skill
            for skill, cases in self.cases.items()
            if any(path in case.paths or (path not in self.files and case.may_use(path)) for case in cases)
        ]

    def holds(self, path: str) -> bool:
        """Whether it is part of an answer key, which no agent may see."""
        return path in self.files or is_within(path, *self._suites)

    def notes(self, skills: Iterable[str | None]) -> list[str]:
        """Notes on these skills' files whose cases don't run. None stands for files with no skill."""
        by_reason: dict[str, list[str]] = {}
        for skill in skills:
            for path, why in self.unread.get(skill, {}).items():
                by_reason.setdefault(why, []).append(path)
        return [
            f"{path}{f' (and {len(more)} like it)' if more else ''} {why}."
            for why, (path, *more) in by_reason.items()
        ]

    def _look_at(self, path: str) -> None:
        folder, name = posixpath.split(path)
        if name in PLUGIN_CASE_FILES:
            self._add_plugin_case(path)
        elif name in _BY_NAME:
            if name != "criteria.json" or f"{folder}/task.md" in self._snapshot.entries:
                self._pass_over(path, f"is for {_BY_NAME[name]}, whose files aeval doesn't read")
        elif (is_named := self._has_eval_name(path)) or "eval" in folder:
            data = self._snapshot.content(path)
            keys = re.findall(rb"(?m)^(?:\xef\xbb\xbf)?(stimuli|tasks|scenarios):", data)
            if b"stimuli" in keys and is_named:
                self._add_stimuli(path, data)
            elif b"stimuli" in keys:  # often a part, from which an eval.yaml is built
                self._pass_over(path, f"isn't read, since no `evalFilenames` in a {VALLY_CONFIG} names it")
            elif keys and is_named:
                self._pass_over(path, f"is for {_BY_KEY[keys[0]]}, whose files aeval doesn't read")

    def _add_stimuli(self, path: str, data: bytes) -> None:
        from aeval.examine.contracts.foreign.vally import Stimulus, fields_of

        self.files.add(path)
        top = fields_of(load_document(data, path))
        for node in items_of(top, "stimuli"):
            self._add(Stimulus(self._catalogue, node, top, self._config(path)))

    def _add_plugin_case(self, path: str) -> None:
        folder = posixpath.dirname(path)
        for plugin in ancestors(folder):
            name, suite = self._plugin_at(plugin)
            if suite and folder != suite and is_within(folder, suite):
                break
        else:
            return
        above = (at for at in ancestors(folder) if at != suite and is_within(at, suite))
        in_a_case = any(
            f"{at}/{file}" in self._snapshot.entries for at in above for file in PLUGIN_CASE_FILES
        )
        is_graded = f"{folder}/case.yaml" in self._snapshot.entries or self._snapshot.under(
            f"{folder}/graders"
        )
        if is_graded and not in_a_case and path not in self.files:
            from aeval.examine.contracts.foreign.plugin_eval import PluginCase

            self._suites.add(suite)
            self._add(PluginCase(self._catalogue, folder, suite, plugin, name))

    def _plugin_at(self, folder: str) -> tuple[str, str | None]:
        """The name of the plugin in this folder, and its folder of cases. A lone skill may have one too."""
        for manifest in _PLUGIN_MANIFESTS:
            path = posixpath.normpath(f"{folder}/{manifest}")
            with suppress(DocumentError):  # `aeval check` tells of a broken manifest
                if data := self._snapshot.follow(path):
                    fields = load_document(data, path).mapping()
                    more = mapping_of(fields, "experimental")
                    return text_of(fields, "name"), posixpath.normpath(
                        f"{folder}/{text_of(more, EVALS) or EVALS}"
                    )
        return "", posixpath.normpath(f"{folder}/{EVALS}") if folder in self._catalogue.paths else None

    def _add(self, case: "ForeignCase") -> None:
        self.files.update(case.paths)
        if not case.owner and len(self._catalogue.paths) == 1:
            (case.owner,) = self._catalogue.paths
        if case.owner:
            self.cases.setdefault(case.owner, []).append(case)
        else:
            self.unread.setdefault(None, {})[case.node.file] = (
                "has cases that name no skill of this repository"
            )

    def _pass_over(self, path: str, why: str) -> None:
        self.files.add(path)
        self.unread.setdefault(self._catalogue.named_by_path(path), {})[path] = why

    def _has_eval_name(self, path: str) -> bool:
        name, places = posixpath.basename(path), self._config(path).get("paths")
        listed = texts_of(places.mapping(), "evalFilenames") if places else ()
        return bool(re.search(r"(?<![a-z])evals?(?![a-z])", name)) or any(
            fnmatchcase(name, each) for each in listed
        )

    def _config(self, path: str) -> Fields:
        """The nearest `.vally.yaml` above a file."""
        folder = next((at for at in ancestors(path) if at in self._config_folders), None)
        if folder and folder not in self._configs:
            file, self._configs[folder] = posixpath.normpath(f"{folder}/{VALLY_CONFIG}"), {}
            self._configs[folder] = self._snapshot.document(file).mapping()
        return self._configs.get(folder or "", {})
