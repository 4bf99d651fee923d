"""`aeval post`: reads the merge request, settles scores and autonomy, then writes what is missing.

The result is untrusted data, and nothing of the skills is run.
"""

import contextlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from msgspec import Struct, structs

from aeval import __version__, store
from aeval.autonomy.records import Job, Settlement
from aeval.autonomy.settle import settle
from aeval.config.ci import Variables, read_variables
from aeval.config.file import CONFIG_FILES, parse_config
from aeval.errors import Unavailable, UsageError
from aeval.forges.choice import connect, offline_diff
from aeval.forges.client import Conversation
from aeval.forges.dialects import DIALECTS
from aeval.forges.diff import Diff
from aeval.forges.plan import Planner, adopt_fingerprints
from aeval.forges.reactions import read_late_reactions, read_reactions
from aeval.forges.records import Version
from aeval.forges.summary import write_summary
from aeval.forges.threads import Posted, read_posted
from aeval.forges.writer import Printer, Writer
from aeval.records.result import Result
from aeval.report.findings import findings
from aeval.report.write import HTML, write_reports
from aeval.text import plural


class Request(Struct, frozen=True, kw_only=True):
    root: Path
    file: Path
    """The `result.json` to post."""
    dry_run: bool
    apply: bool
    say: Callable[[str], None]


def post(request: Request) -> None:
    variables = read_variables()
    located = variables.server and variables.project and (variables.merge_request or variables.branch)
    if request.dry_run and not (located and variables.token):
        _preview(request, variables)
    elif not located:
        raise UsageError(
            "`aeval post` finds its merge request from CI_API_V4_URL, CI_MERGE_REQUEST_PROJECT_ID and "
            "CI_MERGE_REQUEST_IID, which aren't set. Run it in a merge request pipeline, or use --dry-run."
        )
    elif not variables.token:
        request.say(
            "GITLAB_TOKEN isn't set, as in a fork, so nothing is posted. The gate and reports still hold."
        )
    elif variables.merge_request:
        _post_to_merge_request(request, variables, variables.merge_request)
    else:
        _record_branch(request, variables)


def _post_to_merge_request(request: Request, variables: Variables, iid: int) -> None:
    result = _load(request.file)
    api = connect(variables).conversation(iid)
    described, version = api.describe(), api.newest_version()
    evaluated, newest = result.source_head or result.head or "no commit", version.head_commit_sha
    if evaluated != newest:
        stale = structs.replace(_job(request, variables), current=False)  # It still rates the skills.
        _show(request, result, settle(result, stale, [], {}, dry_run=request.dry_run))
        request.say(f"Nothing is posted: the result is for {evaluated[:12]}, but !{iid} is at {newest[:12]}.")
        return

    diff, posted = api.diff(request.root, version, result.head or newest), _read_posted(api)
    result = adopt_fingerprints(result, posted)
    present = {finding.suggestion.fingerprint for finding in findings(result)}
    reactions = read_reactions(api, described, posted, present)
    autonomy, problems = _autonomy_settings(diff, described.target_branch)

    writer = Printer(request.say) if request.dry_run else Writer(api)
    publisher = _Publisher(api, writer, result, diff, _report_url(request, variables))
    settlement = settle(
        result,
        structs.replace(
            _job(request, variables), branch=described.source_branch, writable=described.writable
        ),
        reactions,
        autonomy,
        apply=request.apply and not problems,
        dry_run=request.dry_run,
        announce=publisher.announce,
    )
    settlement.warnings += problems
    _show(request, result, settlement)
    publisher.publish(settlement)
    writer.finish()
    request.say(f"{'Dry run for' if request.dry_run else 'Posted to'} !{iid}. Threads: {publisher.tally()}.")
    if writer.failures:
        raise Unavailable(f"{plural(len(writer.failures), 'note')} couldn't be posted. {writer.failures[0]}")


class _Publisher:
    """Writes what the merge request lacks, so it can be called again."""

    def __init__(
        self,
        api: Conversation,
        writer: Writer | Printer,
        result: Result,
        diff: Diff,
        report: str | None,
    ) -> None:
        self.api, self.writer, self.result, self.diff, self.report = api, writer, result, diff, report
        self._done: Counter[str] = Counter()

    def publish(self, settlement: Settlement) -> None:
        result, writer, diff = self.result, self.writer, self.diff
        writer.failures.clear()  # Whatever is still missing is tried again.
        posted = _read_posted(self.api)  # Afresh, since settling can take a while.
        # The summary goes first: it then heads the threads, and is there while they wait on the rate limit.
        if posted.summary or result.skills or result.removed or result.exit_code:
            summary = write_summary(result, diff.dialect, diff.head, settlement, self.report)
            writer.summarise(summary, posted.summary)
        planner = Planner(result, diff.dialect, diff, settlement.decisions)
        self._done.update(writer.perform(list(planner.plan(posted))))

    def announce(self, settlement: Settlement) -> None:
        """A commit moves the head and so makes this result stale, so its thread must be there first."""
        self.publish(settlement)
        if self.writer.failures:
            raise Unavailable(self.writer.failures[0])

    def tally(self) -> str:
        counts = (f"{count} {what}" for what, count in sorted(self._done.items()))
        return ", ".join(counts) or "nothing to change"


def _record_branch(request: Request, variables: Variables) -> None:
    """There is nothing to post to, but results count, and so do reactions after a last pipeline."""
    result = _load(request.file) if request.file.exists() else Result(id="", version=__version__, started="")
    reactions = read_late_reactions(connect(variables)) if variables.on_default_branch else []
    own = [path for name in CONFIG_FILES if (path := request.root / name).is_file()]
    autonomy = parse_config(own[0].read_bytes()).autonomy if own and variables.on_default_branch else {}
    settlement = settle(result, _job(request, variables), reactions, autonomy, dry_run=request.dry_run)
    _show(request, result, settlement)
    request.say(f"No merge request here. Read the reactions to {plural(len(reactions), 'earlier thread')}.")


def _preview(request: Request, variables: Variables) -> None:
    """What a first post would say, without asking the forge anything."""
    result, diff = _load(request.file), None
    head = result.source_head or result.head
    if result.base and head and not result.dirty:
        with contextlib.suppress(Unavailable):
            version = Version(result.base, result.base, head)
            diff = offline_diff(variables, request.root, version, result.head or head)
    printer, dialect = Printer(request.say), DIALECTS[variables.forge or "gitlab"]
    printer.summarise(write_summary(result, dialect, head or "", Settlement(), None), None)
    printer.perform(list(Planner(result, dialect, diff, {}).plan(Posted())))


def _read_posted(api: Conversation) -> Posted:
    return read_posted(api.discussions(), api.forge.user)


def _load(file: Path) -> Result:
    result = store.load(file)
    if result.shard and result.shard.total > 1:
        raise UsageError(
            f"{file} is only shard {result.shard.index} of {result.shard.total}. "
            "Join them with `aeval merge` and post that."
        )
    return result


def _job(request: Request, variables: Variables) -> Job:
    return Job(
        root=request.root,
        token=variables.token,
        server=variables.server,
        pipeline=variables.pipeline,
        merge_request=variables.merge_request,
        branch=variables.branch,
    )


def _autonomy_settings(diff: Diff, target: str) -> tuple[dict[str, Any], list[str]]:
    """From the target branch, so that a merge request can't widen what aeval does to it."""
    if not (commit := diff.target_tip(target)):
        return {}, [f"{target} can't be fetched to read its aeval.yaml, so no fix is committed."]
    for name in CONFIG_FILES:
        if (data := diff.read(name, commit)) is not None:
            try:
                return parse_config(data, f"{name} (on {target})").autonomy, []
            except UsageError as error:
                return {}, [f"{error} No fix is committed."]
    return {}, []


def _show(request: Request, result: Result, settlement: Settlement) -> None:
    for warning in settlement.warnings:
        request.say(f"Warning: {warning}")
    if settlement.pools and not request.dry_run and request.file.with_name(HTML).exists():
        write_reports(result, request.file.parent, settlement.pools)


def _report_url(request: Request, variables: Variables) -> str | None:
    report, root = request.file.with_name(HTML).resolve(), request.root.resolve()
    if not (variables.job_url and report.exists() and report.is_relative_to(root)):
        return None
    return quote(f"{variables.job_url}/artifacts/file/{report.relative_to(root).as_posix()}", safe=":/%")
