"""Scores and autonomy know neither forge, so their tests on GitLab hold on GitHub too."""

# ruff: noqa: F401
import pytest

from tests.autonomy.test_merge_requests import (
    project,
    test_a_defect_is_back_only_on_a_branch_that_has_its_fix,
    test_a_fix_is_committed_only_under_apply_and_only_once,
    test_a_ledger_that_cannot_be_written_is_reported_and_nothing_is_committed,
    test_a_merge_request_cannot_grant_itself_autonomy_and_a_fork_gets_no_commit,
    test_a_real_run_is_fixed_unaided_and_its_revert_is_noticed,
    test_a_revert_after_the_merge_raises_the_threshold,
    test_reactions_after_the_last_pipeline_count_on_the_default_branch,
    test_reactions_rate_the_grader_once_and_a_retried_job_changes_nothing,
    trusting,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def gitlab(github):
    return github
