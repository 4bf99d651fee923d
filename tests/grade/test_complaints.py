import pytest

from aeval.grade.observed.complaints import complaint_in, missing_program


@pytest.mark.parametrize("option", ["--topic terrorism", "--on-error STOP"])
def test_a_parsers_own_error_says_more_than_its_usage(option):
    error = "search.py: error: unrecognized arguments: --all"
    assert complaint_in(f"usage: search.py [{option}]\n{error}\n") == error


def test_a_program_that_node_cant_start_is_missing():
    assert missing_program("Error: spawnSync pandoc ENOENT\n    at Object.spawnSync") == "pandoc"
    assert missing_program("Error: ENOENT: no such file or directory, open 'pandoc'") == ""
