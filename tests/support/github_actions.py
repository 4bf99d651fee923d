"""Runs workflows under act, with no Docker and no network.

GitHub's own actions need its services, so each has a stand-in that keeps artifacts and caches in a folder.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.github_schemas import TOOLS
from tests.support.repos import clean_environment

# The inputs that each takes, and what it does. Any other input is a mistake that GitHub only warns of.
_STAND_INS = {
    "checkout": (
        "ref fetch-depth lfs persist-credentials",
        """
        [ "$persist_credentials" = false ]
        git init -q . && git remote add origin "$BARE"
        [ "$fetch_depth" != 0 ] || git fetch -q origin
        git fetch -q $([ "$fetch_depth" = 0 ] || echo --depth=1) origin "${ref:-$CHECKED_OUT}"
        git checkout -q FETCH_HEAD
        git remote set-url origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
        """,
    ),
    "cache/restore": (
        "path key restore-keys",
        """
        echo "cache-primary-key=$key" >> "$GITHUB_OUTPUT"
        found=$(ls -t "$STORE/cache-$restore_keys"* 2> /dev/null | head -1) || true
        [ -z "$found" ] || tar -xf "$found"
        """,
    ),
    "cache/save": ("path key", '[ -n "$key" ]; tar -cf "$STORE/cache-$key" "$path"'),
    "upload-artifact": (
        "name path overwrite retention-days",
        'mkdir -p "$STORE/$GITHUB_RUN_ID/$name"; cp $path "$STORE/$GITHUB_RUN_ID/$name" || true',
    ),
    "download-artifact": (
        "pattern merge-multiple path run-id github-token",
        """
        [ -z "$run_id" ] || [ -n "$github_token" ]
        mkdir -p "$path"; cp "$STORE/${run_id:-$GITHUB_RUN_ID}"/$pattern/* "$path" || true
        """,
    ),
}


class Actions:
    def __init__(self, project, installed=True):
        """With `installed`, an `aeval` on the PATH notes in `calls` which commands were given the token."""
        self.project, self.folder = project, project.repo.root.parent / "actions"
        self.store, self.calls = self.folder / "store", self.folder / "calls"
        self.store.mkdir(parents=True)
        for name, (inputs, script) in _STAND_INS.items():
            env = {each.replace("-", "_"): f"${{{{ inputs.{each} }}}}" for each in inputs.split()}
            action = {
                "inputs": {each: {"default": ""} for each in inputs.split()},
                "outputs": {"cache-primary-key": {"value": "${{ steps.it.outputs.cache-primary-key }}"}},
                "runs": {
                    "using": "composite",
                    "steps": [{"id": "it", "shell": "bash", "env": env, "run": script}],
                },
            }
            (self.folder / name).mkdir(parents=True)
            (self.folder / name / "action.yml").write_text(json.dumps(action))
        if installed:
            note = f'echo "$1 ${{GITHUB_TOKEN:+token}}" >> {self.calls}'
            (self.folder / "aeval").write_text(f'#!/bin/sh\n{note}\nexec {sys.executable} -m aeval "$@"\n')
            (self.folder / "aeval").chmod(0o755)

    def run(self, variables, env=None):
        """Runs the workflows that this event starts. Returns whether each job passed, and the log."""
        root = self.project.repo.root
        shipped = "".join(path.read_text() for path in root.glob(".github/**/*.yml"))
        pins = set(re.findall(r"uses: actions/([\w-]+)[\w/]*@(\w+)", shipped))
        given = ("GITHUB_SERVER_URL", "GITHUB_API_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID", "GITHUB_REF")
        job = {name: variables[name] for name in given} | (env or {})
        job |= {"STORE": self.store, "BARE": self.project.forge.bare.as_uri()}
        job["CHECKED_OUT"] = variables["GITHUB_SHA"]
        path = [each for each in os.environ["PATH"].split(":") if not (Path(each) / "aeval").exists()]
        done = subprocess.run(
            [
                *(TOOLS / "conda/bin/act", variables["GITHUB_EVENT_NAME"], "--json", "--no-skip-checkout"),
                *("--eventpath", variables["GITHUB_EVENT_PATH"], "--platform=ubuntu-24.04=-self-hosted"),
                *("--no-cache-server", "--container-daemon-socket=-", "--action-offline-mode"),
                f"--action-cache-path={self.folder}/jobs",
                f"--secret=GITHUB_TOKEN={self.project.forge.bot.token}",
                *(f"--local-repository=actions/{name}@{pin}={self.folder / name}" for name, pin in pins),
                *(f"--env={name}={value}" for name, value in job.items()),
            ],
            cwd=root,
            env=clean_environment(PATH=":".join([str(self.folder), *path]), ACT_DISABLE_VERSION_CHECK="1"),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        lines = [
            json.loads(line) if line[0] == "{" else {"msg": line} for line in done.stdout.splitlines(True)
        ]
        # What the steps printed, without act's echo of their scripts.
        shown = [each for each in lines if each.get("raw_output") or each.get("level") != "info"]
        print(log := "\n".join(line["msg"].rstrip() for line in shown))
        passed = {}
        for line in lines:
            if "jobResult" in line:
                passed[line["jobID"]] = passed.get(line["jobID"], True) and line["jobResult"] == "success"
        return passed, log
