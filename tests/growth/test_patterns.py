"""No regular expression takes more than linear time, whatever a skill or a tool prints.

A pattern that fails here usually needs a limit on a repeat (`.{0,300}`), or a look-behind that lets it start
only where a word does.
"""

import re

import pytest

from tests.support.patterns import Use, slow_text, uses_in_package

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "pattern", [r"(\S+): not found", r"(?m)^\s+at ", r"if .*fails", r"(a+)+$", r"x(.*?)\s*$"]
)
def test_a_pattern_that_outgrows_its_text_is_noticed(pattern):
    assert slow_text(Use("", re.compile(pattern), "search"))


@pytest.mark.parametrize("seed", range(3))
def test_every_pattern_in_the_package_is_linear(seed):
    uses = list(uses_in_package())

    assert len(uses) > 50
    assert {use.place: text for use in uses if (text := slow_text(use, seed))} == {}
