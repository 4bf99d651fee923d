import textwrap

import pytest

from aeval.documented.manual import Manual
from aeval.documented.markdown import read_page
from aeval.documented.shell import parse
from aeval.documented.slots import arguments_of
from aeval.records.skill import Bundle, File, Package, Skill


def manual(text, **pages):
    files = {"SKILL.md": textwrap.dedent(text), "scripts/tool.py": "ACTIONS = ['count']  # not --old"} | pages
    tree = {name: File(content.encode()) for name, content in files.items()}
    return Manual(Bundle(Package(Skill("skills/tally", "tally", "tally", "Counts."), tree)))


@pytest.mark.parametrize(
    ("command", "route"),
    [
        ("python scripts/tool.py", "relative"),
        ("python tool.py", "relative"),
        ("uv run --with six {baseDir}/scripts/tool.py", "relative"),
        ('timeout 5 python3 -u "${CLAUDE_SKILL_DIR}/scripts/tool.py"', "relative"),
        ("python -m scripts.tool", "relative"),
        ("python ~/.claude/skills/tally/scripts/tool.py", "installed"),
        ("python skills/tally/scripts/tool.py", "repository"),
        ("python $HERE/scripts/tool.py", "unexplained"),
        ("ls ${HERE:-.}; python $HERE/scripts/tool.py", "explained"),
        ("python /Users/ana/tally/scripts/tool.py", "foreign"),
    ],
)
def test_a_script_is_found_by_each_way_of_naming_it(command, route):
    (entry,) = manual(f"```sh\n{command}\n```").tools
    assert (entry.tool, entry.place.route) == ("scripts/tool.py", route)


def test_names_of_files_and_sample_output_are_not_commands():
    text = """
        The tool is `scripts/tool.py`. Run `./notes.md` in order.

        ```console
        $ python scripts/tool.py count
        scripts/tool.py counted 3
        ```
    """
    assert [entry.text for entry in manual(text, **{"notes.md": ""}).tools] == [
        "python scripts/tool.py count"
    ]


def test_counter_examples_are_marked():
    text = (
        "Never edit it by hand; run `python scripts/tool.py count`. Do not run `python scripts/tool.py wipe`."
    )
    assert [entry.discouraged for entry in manual(text).commands] == [False, True]


def test_a_label_on_a_block_holds_until_a_comment_turns_to_the_right_way():
    text = """
        #### ❌ INCORRECT
        ```bash
        python scripts/tool.py --retry  # there is no such option
        # ✅ Instead
        python scripts/tool.py count  # once
        ```
    """
    assert [entry.discouraged for entry in manual(text).commands] == [True, False]


def test_an_angle_bracket_before_an_interpreter_is_a_prompt():
    (entry,) = manual("```\n> python scripts/tool.py count\n3 counted\n```").commands
    assert entry.text == "python scripts/tool.py count"


def test_a_page_in_a_part_of_the_skill_runs_that_parts_scripts():
    pages = {"part/docs/use.md": "```sh\npython scripts/own.py\n```", "part/scripts/own.py": ""}
    (entry,) = manual("See part/docs/use.md.", **pages).tools
    assert (entry.tool, entry.place.found) == ("part/scripts/own.py", True)


def test_only_pages_that_the_text_leads_to_are_read():
    pages = {"docs/a.md": "Then b.md.", "docs/b.md": "", "more/c.md": "", "other/d.md": ""}
    assert sorted(manual("See docs/a.md, and `more/`.", **pages).pages) == [
        "SKILL.md",
        "docs/a.md",
        "docs/b.md",
        "more/c.md",
    ]


def test_a_word_in_a_comment_is_not_known_to_the_code():
    assert [manual("").knows(word) for word in ("count", "--fast", "ACTIONS")] == [True, False, False]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_each_piece_of_code_knows_its_place_in_the_file(ending):
    text = (
        "---\nname: é\n---\n1. `a` \\`no `` b`c `` `a`\n\n   ```sh\n   d e\n   ```\n\n| x |\n|---|\n| `f` |\n"
    )
    text = text.replace("\n", ending)
    blocks = read_page("SKILL.md", text).blocks
    assert [(block.text, block.line) for block in blocks] == [
        ("a", 4),
        ("b`c", 4),
        ("a", 4),
        ("d e", 7),
        ("f", 12),
    ]
    assert all(text[block.offset_of(0) :].startswith(block.text) for block in blocks)
    assert blocks[0].offset_of(0) < blocks[2].offset_of(0)


def test_commands_come_in_the_order_that_they_run():
    commands = parse('A=$(date) && cat "é f" | sort > out || echo no')
    assert [command.program for command in commands] == ["date", "", "cat", "sort", "echo"]
    assert commands[2].words[1].value == "é f"
    assert commands[3].redirects[0].writes


def test_placeholders_are_arguments_and_not_redirections():
    (command,) = parse("tool <input file> --out=DIR [--fast] report.csv", placeholders=True)
    assert [(each.value, each.is_placeholder, each.role) for each in arguments_of(command.words[1:])] == [
        ("<input file>", True, "input"),
        ("--out", False, "output"),
        ("DIR", True, "output"),
        ("[--fast]", True, None),
        ("report.csv", False, None),
    ]
