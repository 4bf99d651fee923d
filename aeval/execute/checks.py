"""The assertions that run code. They run in the sandbox once the agent has ended, and are not its steps."""

import os
from pathlib import Path
from shlex import join

from aeval.install.installer import Installation
from aeval.install.machine import SITE_PACKAGES, base_python
from aeval.records.contract import Assertion, Case
from aeval.records.layout import TRIAL, VENV, WORKSPACE
from aeval.sandbox import Completed, Sandbox, files

FOLDER = "checks"
MAX_OUTPUT = 20_000
NOTHING_PASSED = 5
"""pytest's own status for an empty run, which we also give to one that skipped every test."""

# Bash starts nothing for a name that it can't find. `env` tries, and the sandbox sees that fail.
_SEEN_TO_FAIL = 'command_not_found_handle() { /usr/bin/env -- "$1"; }; '

# Runs with no site-packages, so pytest comes from the read-only layers. The folders that the agent could
# write to join the end of the path only once pytest has started.
_PYTEST = f"""
import site, sys
test, *layers = sys.argv[1:]
for layer in layers:
    site.addsitedir(layer)
import pytest

class Plugin:
    passed = False
    def pytest_sessionstart(self):
        sys.executable = "{VENV}/bin/python"
        sys.path += ["{VENV}/{SITE_PACKAGES}", "{WORKSPACE}"]
    def pytest_runtest_logreport(self, report):
        self.passed |= report.when == "call" and report.passed

plugin, folder = Plugin(), "{TRIAL}/{FOLDER}"
options = ["-qq", "--tb=short", "-c", "/dev/null", "-p", "no:cacheprovider", "--rootdir", folder]
status = pytest.main([*options, "--confcutdir", folder, f"{{folder}}/{{test}}"], [plugin])
if status == 0 and not plugin.passed:
    print("No test ran.")
    status = {NOTHING_PASSED}
sys.exit(status)
"""


def run_checks(sandbox: Sandbox, installation: Installation, case: Case) -> dict[str, Completed]:
    """By assertion id. Commands come first, since they may use a server that pytest's turn will end."""
    results = {
        assertion.id: sandbox.run(
            _SEEN_TO_FAIL + (assertion.command or ""), timeout=case.timeout, output_limit=MAX_OUTPUT
        )
        for assertion in case.assertions
        if assertion.kind == "command_succeeds"
    }
    for assertion in case.assertions:
        if assertion.kind == "pytest":
            results[assertion.id] = _pytest(sandbox, installation, case, assertion)
    return results


def _pytest(sandbox: Sandbox, installation: Installation, case: Case, assertion: Assertion) -> Completed:
    folder = installation.root / FOLDER
    _clear(sandbox, folder)
    folder.mkdir()
    files.write_tree(folder, case.check_files)
    layers = [path for path in installation.policy.readable if os.path.isfile(f"{path}.seal")]
    try:
        return sandbox.run(
            join([base_python(), "-I", "-S", "-B", "-c", _PYTEST, assertion.path or "", *layers]),
            timeout=case.timeout,
            env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            output_limit=MAX_OUTPUT,
        )
    finally:
        _clear(sandbox, folder)


def _clear(sandbox: Sandbox, folder: Path) -> None:
    """Ends all that is running, which could read or change the tests, and removes what is in their place."""
    sandbox.reset()
    files.remove_tree(folder)
