"""The Install phase: a new folder, interpreter and sandbox policy for each trial."""

import itertools
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from aeval.errors import Unavailable, UsageError
from aeval.hosts import PLUGIN_ROOT, SKILL_DIR
from aeval.install.dates import set_dates
from aeval.install.declarations import DependencyError, all_declared, declarations, listed, surroundings
from aeval.install.dependencies import Dependencies, Installed
from aeval.install.fakes import Faker, mcp_servers, still_needed
from aeval.install.grants import granted_hosts
from aeval.install.indexes import CONSTRAINTS, Indexes
from aeval.install.lfs import not_fetched, pointers
from aeval.install.machine import SITE_PACKAGES, Loan, Toolbox, link, private_paths, search_path
from aeval.install.plugins import plugin_commands, plugin_files, plugin_servers
from aeval.install.workspace import (
    EMPTY,
    GIT_IDENTITY,
    REPOSITORY,
    host_folders,
    installed_packages,
    lay_out,
    under,
)
from aeval.records.contract import Case, Contract, Requires
from aeval.records.fakes import McpServer
from aeval.records.layout import HOME, TMP, VENV, WORKSPACE
from aeval.records.settings import Settings
from aeval.records.skill import Bundle, File, Package, Skill, Tree
from aeval.sandbox import files
from aeval.sandbox.backends import choose_backend
from aeval.sandbox.policy import Policy

_ENVIRONMENT = {
    "HOME": HOME,
    "TMPDIR": TMP,
    "WORKSPACE_DIR": WORKSPACE,
    "VIRTUAL_ENV": VENV,
    "USER": "aeval",
    "LOGNAME": "aeval",
    "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
    "TERM": "dumb",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUNBUFFERED": "1",  # so that output and errors are in the order that a terminal shows
    "GIT_TERMINAL_PROMPT": "0",
}
# Waits for aeval to end, however it does, and then for the trials' processes.
_JANITOR = 'read _; [ -e "$0" ] || exit; sleep 1; chmod -R u+rwX "$0"; rm -rf "$0"'


class Installation(Struct):
    root: Path
    workspace: Path
    policy: Policy
    skills: tuple[Skill, ...]
    """The main one first. Empty for a trial without the skill."""
    mcp_servers: dict[str, McpServer] = {}
    """By name. Every runtime that has an agent gives it their tools."""
    commands: dict[str, str] = {}
    """The files of its plugin's slash commands, by name."""


class Installer:
    """One for each run. Safe to use from several threads."""

    def __init__(self, settings: Settings) -> None:
        self.backend = choose_backend(settings.sandbox)
        self._settings = settings
        self._numbers = itertools.count(1)
        self._indexes = indexes = Indexes()
        private = private_paths(settings)
        self._toolbox = Toolbox(private)
        self._scratch = Path(tempfile.mkdtemp(prefix="aeval-")).resolve()
        self._janitor = subprocess.Popen(
            ["/bin/sh", "-c", _JANITOR, self._scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath},
            start_new_session=True,
        )
        self._base = Policy(
            root=self._scratch,
            backend=self.backend,
            readable=(*self._toolbox.readable, *indexes.readable),
            listable=self._toolbox.listable,
            hidden=(*private, str(self._scratch.parent), *indexes.files),
            secrets=tuple(settings.grants.variables.values()),
            index_hosts=tuple(indexes.hosts),
            mirrors=tuple(indexes.mirrors),
            proxies=indexes.proxies,
        )
        # aeval's own interpreter would bring its packages' commands along.
        ours = {os.path.realpath(f"{prefix}/bin") for prefix in (sys.prefix, sys.base_prefix)}
        self._path = [
            folder
            for folder in os.get_exec_path()
            if os.path.isabs(folder)
            and (real := os.path.realpath(folder)) not in ours
            and self._base.can_read(real)
        ]
        self._everyday = self._programs(("git", "node", "npm", "npx"), required=False)
        self._faker = Faker(self._scratch / "fakes", self.backend.bash, indexes.env)
        identity = [
            indexes.env,
            [mirror.url for mirror in indexes.mirrors],
            indexes.npmrc,
            indexes.constraints,
        ]
        self._dependencies = Dependencies(settings.cache, self._prepare_build, identity)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        files.remove_tree(self._scratch)
        self._janitor.kill()
        self._janitor.communicate()

    @contextmanager
    def install(
        self,
        bundle: Bundle,
        contract: Contract,
        case: Case,
        *,
        with_skill: bool = True,
        with_dependencies: bool = True,
    ) -> Iterator[Installation]:
        """Raises Unavailable for what the machine lacks, and DependencyError for the skill's own fault.

        Without `with_dependencies`, only the packages that the contract requires are installed.
        """
        grants = self._settings.grants
        contract = still_needed(contract, case, grants)
        hosts = granted_hosts(contract, grants)
        if unfetched := pointers(case.files):
            raise Unavailable(f"Case {case.id}: {not_fetched(unfetched[0])}")
        packages = installed_packages(bundle) if with_skill else []
        tree = lay_out(
            packages,
            bundle.include if with_skill else {},
            case.files,
            claude=self._settings.runtime == "claude-code",
            rooted=any("{root}" in value for value in case.env.values()),
        )
        tree = (plugin_files(bundle) if with_skill else {}) | host_folders(bundle.main.skill) | tree
        declaring = packages if with_dependencies else []
        installed = self._install_dependencies(declaring, bundle, contract, case, hosts)
        tree |= {place: link(f"{layer}/node_modules") for place, layer in installed.node.items()}
        tree |= self._faker.files(case.fakes)
        programs = self._required_programs(contract.requires, installed)
        root = self._scratch / f"{next(self._numbers):06}"
        try:
            root.mkdir(0o700)
            try:
                policy = self._prepare(root, tree, programs, installed)
            except (FileExistsError, NotADirectoryError, PermissionError) as error:
                place = os.path.relpath(root / (error.filename2 or error.filename), root / "workspace")
                raise UsageError(
                    f"Case {case.id}: {place} can't be placed in the workspace ({error.strerror}). "
                    "Give the fixture a path that nothing else uses."
                ) from None
            set_dates(root, tree)
            if with_skill:
                policy.env[SKILL_DIR] = f"{WORKSPACE}/{bundle.main.skill.location}"
            if with_skill and bundle.plugin:
                policy.env[PLUGIN_ROOT] = f"{WORKSPACE}/{bundle.main.skill.plugin_location}"
            policy.env |= {name: value.replace("{root}", REPOSITORY) for name, value in case.env.items()}
            policy.env |= {name: grants.variables[name] for name in contract.credentials}
            policy.hosts, policy.gpu, policy.docker = hosts, contract.requires.gpu, contract.requires.docker
            self._faker.put_in_force(case.fakes, policy)
            skills = tuple(package.skill for package in packages)
            installation = Installation(root, root / "workspace", policy, skills, mcp_servers(case.fakes))
            yield self._with_plugin(installation, bundle) if with_skill else installation
        finally:
            files.remove_tree(root)

    def _with_plugin(self, installation: Installation, bundle: Bundle) -> Installation:
        if not bundle.plugin:
            return installation
        taken = {skill.location for skill in installation.skills}
        siblings = [
            each for each in bundle.plugin.siblings if each.location not in taken and not each.problem
        ]
        # Claude Code starts a plugin's servers by itself, and gives them these names.
        own = {} if self._settings.runtime == "claude-code" else plugin_servers(bundle)
        fakes, prefix = installation.mcp_servers, f"plugin_{bundle.plugin.name}_"
        return replace(
            installation,
            skills=(*installation.skills, *siblings),
            mcp_servers={prefix + name: server for name, server in own.items() if name not in fakes} | fakes,
            commands=plugin_commands(bundle),
        )

    def _install_dependencies(
        self, packages: list[Package], bundle: Bundle, contract: Contract, case: Case, hosts: tuple[str, ...]
    ) -> Installed:
        """Only what the main skill itself declares can be its fault."""
        around = surroundings(bundle) if packages else {}
        own = {each.source: each for each in declarations(packages[0], around)} if packages else {}
        try:
            python, node = all_declared(packages, contract.requires, around)
            if node:
                self._programs(("node", "npm"), required=True)
            layers = self._dependencies.python(python, hosts)
            if any(assertion.kind == "pytest" for assertion in case.assertions):
                layers.append(self._dependencies.layer([listed("python", ("pytest",))]))
            return Installed(
                layers, {place: self._dependencies.layer([each], hosts) for place, each in node.items()}
            )
        except DependencyError as error:
            if declared := own.get(error.path):
                if declared.lack:
                    raise Unavailable(f"{declared.lack} {error}") from None
                raise
            owner = f"A companion's {error.path}" if error.path else "The contract's `requires`"
            raise Unavailable(f"{owner}: {error.message}") from None

    def _required_programs(self, requires: Requires, installed: Installed) -> dict[str, Loan]:
        names = [name for name in requires.commands if not shutil.which(name, path=":".join(installed.path))]
        return self._programs([*names, "docker"] if requires.docker else names, required=True)

    def _programs(self, names: Sequence[str], *, required: bool) -> dict[str, Loan]:
        """Those that a trial wouldn't otherwise find, with what lending each takes."""
        lent = {}
        for name in names:
            if f"bin/{name}" in self._toolbox.venv:
                continue
            found = shutil.which(name, path=search_path(self._path))
            if found and self._base.can_read(os.path.realpath(found)):
                continue
            if "/" not in name and (loan := self._toolbox.lend(name)):
                lent[name] = loan
            elif required:
                raise Unavailable(
                    f"The skill requires `{name}`, which isn't on the PATH. Install it and run again."
                )
        return lent

    def _prepare_build(self, root: Path, workspace: Tree) -> Policy:
        return self._prepare(root, under("workspace", workspace), {}, Installed())

    def _prepare(self, root: Path, tree: Tree, programs: dict[str, Loan], installed: Installed) -> Policy:
        """Writes a trial's folder: these files, and the home, temporary folder and interpreter."""
        programs = self._everyday | programs
        paths = "".join(f"import site; site.addsitedir({str(layer)!a})\n" for layer in installed.python)
        paths += "../..\n"  # where pip is
        venv = self._toolbox.venv | {f"{SITE_PACKAGES}/aeval.pth": File(paths.encode())}
        venv |= {f"bin/{name}": link(loan.program) for name, loan in programs.items()}
        home = {".gitconfig": GIT_IDENTITY}
        if self._indexes.npmrc:
            home[".npmrc"] = File(self._indexes.npmrc.encode())
        if self._indexes.constraints:
            home[CONSTRAINTS] = File(self._indexes.constraints.encode())
        files.write_tree(root, tree | {"tmp/.": EMPTY} | under("home", home) | under("venv", venv))
        fixed = {"PATH": search_path(installed.path + self._path), "SHELL": self.backend.bash}
        if installed.node:
            fixed["NODE_PATH"] = ":".join(f"{layer}/node_modules" for layer in installed.node.values())
        needed = [loan.readable for loan in programs.values()]
        return replace(
            self._base,
            root=root,
            readable=(
                *self._base.readable,
                *needed,
                *map(str, (*installed.python, *installed.node.values())),
            ),
            env=_ENVIRONMENT | self._indexes.env | fixed,
            services={},
        )
