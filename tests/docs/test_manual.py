"""The manual, held against the product."""

import importlib
import re
import shlex
import shutil
import subprocess
import sys

import click
import pytest
import yaml

from aeval.config.file import parse_config
from aeval.documented.markdown import read_page
from tests.docs import command_reference
from tests.support.repos import PROJECT, Repo, clean_environment

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").rglob("*.md"))]
BLOCKS = [block for page in PAGES for block in read_page(page.name, page.read_text()).blocks]


def fences(page, language):
    return [block.text for block in BLOCKS if block.file == page and block.language == language]


def options_of(name):
    command = importlib.import_module(f"aeval.cli.{name}").command
    commands = [command, *getattr(command, "commands", {}).values()]
    return [[p for p in each.params if isinstance(p, click.Option)] for each in commands]


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere():
    for page in [*PAGES, PROJECT / "CHANGELOG.md"]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page.name, path, anchor)


def test_the_readme_lists_every_page():
    assert all(f"({page.relative_to(PROJECT)})" in PAGES[0].read_text() for page in PAGES[1:])


def test_the_command_reference_is_in_step():
    written = command_reference.PAGE.read_text()
    assert written == command_reference.render(), "Run `python -m tests.docs.command_reference`."


def test_every_command_that_the_manual_shows_has_those_options():
    shown = [
        use for block in BLOCKS for use in re.findall(r"(?m)(?:^|/|&& )aeval (\w+)([^#&\n]*)", block.text)
    ]
    assert len(shown) > 40
    for name, rest in shown:
        if name != "COMMAND":
            valid = {flag for options in options_of(name) for option in options for flag in option.opts}
            assert set(re.findall(r"--[\w-]+", rest)) <= valid, (name, rest)


def test_the_example_files_load(repo):
    examples = [block.text for block in BLOCKS if block.language == "yaml"]
    contracts = [text for text in examples if "evals" in yaml.safe_load(text)]
    settings = [text for text in examples if {"autonomy", "prices", "suppress"} & set(yaml.safe_load(text))]
    assert contracts and settings
    for text in settings:
        parse_config(text.encode())
    for number, text in enumerate(contracts):
        shutil.copytree(PROJECT / "skills" / "segmentation", repo.root / f"skill-{number}")
        repo.write({f"skill-{number}/eval.config": text})
    assert repo.aeval("list").returncode == 0


def test_the_example_of_a_new_rule_finds_its_fault_and_mends_it(repo):
    rule, test = fences("architecture.md", "python")
    listed = "from aeval.check import rules\nrules._FOR_SKILLS += (plain_http,)"
    program = f"{rule}\n{listed}\nfrom aeval.cli import main\nmain()"

    def aeval_with_the_rule(*arguments):
        command = [sys.executable, "-c", program, *arguments]
        return subprocess.run(command, cwd=repo.root, env=clean_environment(), capture_output=True, text=True)

    repo.aeval, names = aeval_with_the_rule, {}
    exec(test, names)
    names["test_plain_http_blocks_and_is_mended"](repo)


@pytest.mark.slow
def test_the_readmes_first_command_and_the_demo_work_in_a_clone(tmp_path):
    clone = Repo(tmp_path / "clone")
    for name in Repo(PROJECT).git("ls-files", "-z").strip("\0").split("\0"):
        if (PROJECT / name).is_file():
            (clone.root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(PROJECT / name, clone.root / name)
    clone.commit()
    first = fences("README.md", "bash")[0].replace("python3", shlex.quote(sys._base_executable), 1)
    commands = f"{first} && cd {tmp_path} && clone/.venv/bin/aeval demo"
    done = subprocess.run(
        ["bash", "-c", commands], cwd=clone.root, env=clean_environment(), capture_output=True, text=True
    )

    assert done.returncode == 0, done.stdout + done.stderr
    assert "5 skills passed." in done.stdout
