"""GitLab's own tests of behaviour, run on GitHub. Those left out are about GitLab's positions or its API."""

# ruff: noqa: F401, F403
import pytest

from tests.gitlab.test_delivery import (
    test_a_reply_and_a_push_that_moves_the_line_add_no_thread,
    test_a_rerun_writes_nothing,
    test_a_result_for_an_older_head_is_not_posted,
    test_one_shard_is_not_posted_as_the_whole,
    test_two_jobs_that_post_at_once_leave_each_note_once,
)
from tests.gitlab.test_resolution import *
from tests.gitlab.test_summary import (
    test_a_failure_does_not_hide_the_skills_that_were_not_judged,
    test_a_merge_request_that_touches_no_skill_gets_no_note,
    test_autonomy_is_configured_by_the_target_branch_alone,
    test_runs_of_two_models_are_compared_and_share_their_threads,
    test_text_from_a_skill_never_becomes_a_command_a_mention_or_a_suggestion,
    test_with_a_personal_token_its_owners_reactions_count,
)
from tests.gitlab.test_threads import (
    test_blocks_give_exactly_the_validated_file,
    test_only_a_validated_patch_inside_its_skill_gets_a_button,
    test_parts_of_a_fix_say_that_they_only_work_together,
    test_paths_that_git_quotes_get_their_threads,
)

pytestmark = pytest.mark.slow
