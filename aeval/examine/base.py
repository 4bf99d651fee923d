"""The commit that a change is measured from: `--base`, else the merge request's, else the default branch."""

import re
from functools import lru_cache
from typing import NamedTuple

from aeval.config.ci import in_ci, read_variables
from aeval.errors import UsageError
from aeval.examine.repository import Repository

USUAL_BRANCHES = ("main", "master", "trunk", "develop")
_MAY_BE_AN_ANCESTOR = re.compile(r"[~^]|^[0-9a-f]{7,}$")


class Base(NamedTuple):
    commit: str | None = None
    """None before the first commit, when everything is new."""
    source_head: str | None = None
    """The merge request's own head, where the checkout is the forge's merge of it."""


@lru_cache(maxsize=8)  # settings and selection both ask, and the answer may cost a fetch
def find_base(repository: Repository, given: str | None, may_fetch: bool) -> Base:
    if repository.head is None and not given:
        return Base()
    variables, source_head = read_variables(), None
    if source := variables.head:
        # With --base, the job's variables may be about another repository than this one.
        source_head = repository.commit(source) if given else _named_by_pipeline(repository, source)
    tip = source_head or "HEAD"
    if given:
        commit = _merge_base(repository, given, tip, may_fetch)
    elif variables.base:
        commit = _named_by_pipeline(repository, variables.base)
    else:
        branch = variables.target_branch or variables.default_branch
        commit = _merge_base(repository, variables.target or _target(repository, branch), tip, may_fetch)
    return Base(commit, None if source_head == repository.head else source_head)


def refuse_empty_range(repository: Repository, base: Base) -> None:
    """In CI, a base equal to HEAD would pass without testing anything."""
    if in_ci() and base.commit and base.commit == (base.source_head or repository.head):
        raise UsageError(
            f"The base is HEAD itself ({base.commit[:8]}), so this pipeline would test nothing. "
            "Pass --all, or an earlier commit as --base."
        )


def _target(repository: Repository, branch: str) -> str:
    if branch:
        local_only = not repository.commit(f"origin/{branch}") and repository.commit(branch)
        return branch if local_only else f"origin/{branch}"
    refs = repository.git("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes/origin").split()
    remote = [f"refs/remotes/origin/{name}" for name in ("HEAD", *USUAL_BRANCHES)]
    local = [f"refs/heads/{name}" for name in USUAL_BRANCHES]
    if usual := next((ref for ref in remote + local if ref in refs), None):
        return usual
    if len(refs) == 1:
        return refs[0]
    raise UsageError("Can't tell which branch is the default. Pass --base BRANCH, or --all for every skill.")


def _merge_base(repository: Repository, name: str, tip: str, may_fetch: bool) -> str:
    if common := repository.ask("merge-base", "--end-of-options", name, tip):
        return common
    commit = repository.commit(name)
    if may_fetch and (in_ci() or repository.shallow):
        # CI clones one ref and a few commits, so the branch or the history that joins it may be missing.
        for depth in ("--deepen=200", "--unshallow") if repository.shallow else ("--quiet",):
            if not commit and repository.fetch(depth, "--", "origin", name.removeprefix("origin/")):
                commit = repository.commit("FETCH_HEAD")
            if not commit and not _MAY_BE_AN_ANCESTOR.search(name):
                break
            repository.fetch(depth, "--", "origin", repository.commit(tip) or tip, *filter(None, [commit]))
            commit = commit or repository.commit(name)
            if commit and (common := repository.ask("merge-base", commit, tip)):
                return common
    if not commit:
        raise _unknown_base(repository, name)
    remedy = _whole_history() if repository.shallow else "Pass another --base"
    raise UsageError(f"The base {name!r} shares no history with HEAD. {remedy}, or use --all.")


def _unknown_base(repository: Repository, name: str) -> UsageError:
    from difflib import get_close_matches

    close = get_close_matches(name, repository.git("for-each-ref", "--format=%(refname:short)").split(), n=1)
    remedy = f"Fetch it, or did you mean `{close[0]}`?" if close else "Fetch it, or pass another --base."
    return UsageError(f"The base {name!r} isn't a branch, tag or commit here. {remedy}")


def _named_by_pipeline(repository: Repository, sha: str) -> str:
    """A diff needs only the commit's own tree, so one commit is fetched where the server allows it."""
    if commit := repository.commit(sha):
        return commit
    attempts: list[tuple[str, ...]] = [("--", "origin", sha)]
    if repository.shallow:
        attempts = [("--depth=1", "--", "origin", sha), ("--unshallow", "origin")]
    for attempt in attempts:
        if repository.fetch(*attempt) and (commit := repository.commit(sha)):
            return commit
    raise UsageError(
        f"The merge request's commit {sha[:12]} isn't in this clone and can't be fetched from origin. "
        f"{_whole_history()}, or pass --base."
    )


def _whole_history() -> str:
    setting = "fetch-depth: 0" if read_variables().forge == "github" else "GIT_DEPTH: 0"
    return f"Clone the whole history ({setting})"
