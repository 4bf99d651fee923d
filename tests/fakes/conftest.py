import pytest

from tests.support.trials import trials_fixture

trials = pytest.fixture(trials_fixture)
