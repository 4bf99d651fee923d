"""`aeval post`: reads the merge request, settles scores and autonomy, then writes what is missing.

The result is untrusted data, and nothing of the skills is run.
"""

import contextlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct, structs

from aeval import __version__, store
from aeval.autonomy.records import CiJob, Settlement
from aeval.autonomy.settle import settle
from aeval.config.autonomy import AutonomyConfig, Learning
from aeval.config.ci import Variables, read_variables
from aeval.config.file import CONFIG_FILES, parse_config
from aeval.errors import Unavailable, UsageError
from aeval.forges.choice import connect, forge_of, offline_diff, report_url, show_in_job
from aeval.forges.client import MergeRequestApi
from aeval.forges.diff import Diff
from aeval.forges.plan import Planner, adopt_fingerprints
from aeval.forges.reactions import read_late_reactions, read_reactions
from aeval.forges.records import Version
from aeval.forges.summary import write_summary
from aeval.forges.threads import Posted, read_posted
from aeval.forges.traits import TRAITS
from aeval.forges.writer import Printer, Writer
from aeval.records.result import Result
from aeval.report.console import say
from aeval.report.findings import findings
from aeval.report.merge import refuse_callers
from aeval.report.write import write_reports
from aeval.text import plural

MOST_BYTES = 64 * 2**20
_OFF = AutonomyConfig(enabled=False, learning=Learning(enabled=False))
_FROM_A_FORK = "This result comes from a fork's own run, which could have altered it, so it changes no score."


class PostOptions(Struct, frozen=True, kw_only=True):
    root: Path
    file: Path
    """The `result.json` to post."""
    dry_run: bool
    apply: bool


def post(options: PostOptions) -> None:
    variables = read_variables(forge_of(options.root))
    traits = TRAITS[variables.forge]
    has_request = variables.merge_request or variables.relayed
    located = (
        variables.server and variables.project and (has_request or variables.under_review or variables.branch)
    )
    if located and not (options.dry_run or variables.relayed) and options.file.exists():
        show_in_job(variables, _load(options.file))
    if options.dry_run and not (located and variables.token):
        _preview(options, variables)
    elif not located:
        raise UsageError(
            f"`aeval post` finds its {traits.request} from {traits.located_by}, which aren't set. "
            f"Run it in a {traits.request}'s pipeline, or use --dry-run."
        )
    elif not variables.token:
        say(f"{traits.token} isn't set, as in a fork, so nothing is posted. The gate and reports still hold.")
    elif has_request:
        _post_to_merge_request(options, variables)
    elif variables.under_review:
        say(f"A merge queue has no {traits.request} to post to.")
    else:
        _record_branch(options, variables)


def _post_to_merge_request(options: PostOptions, variables: Variables) -> None:
    result, forge = _load(options.file), connect(variables)
    if not (number := forge.own_request(result.base)):
        say(f"Nothing is posted: no open {forge.traits.request} is at the commit that was tested.")
        return
    api, name = forge.merge_request(number), f"{forge.traits.sign}{number}"
    variables = structs.replace(variables, merge_request=number)
    described, version = api.describe(), api.newest_version()
    # A fork's own run wrote this, so it may say anything. It is shown, and counts for nothing.
    hearsay = bool(variables.relayed) and described.fork
    evaluated, newest = result.source_head or result.head or "no commit", version.head_commit_sha
    if evaluated != newest:
        if not hearsay:
            stale = structs.replace(_job(options, variables), current=False)  # It still rates the skills.
            _show(options, result, settle(result, stale, [], AutonomyConfig(), dry_run=options.dry_run))
        say(f"Nothing is posted: the result is for {evaluated[:12]}, but {name} is at {newest[:12]}.")
        return

    diff, posted = api.diff(options.root, version, result.head or newest), _read_posted(api)
    result = adopt_fingerprints(result, posted)
    writer = Printer() if options.dry_run else Writer(api)
    publisher = _Publisher(api, writer, result, diff, report_url(variables, options.root, options.file))
    if hearsay:
        settlement = Settlement(warnings=[_FROM_A_FORK])
    else:
        present = {finding.suggestion.fingerprint for finding in findings(result)}
        reactions = read_reactions(api, described, posted, present)
        autonomy, problems = _autonomy_of_target(diff, described.target_branch)
        settlement = settle(
            result,
            structs.replace(
                _job(options, variables), branch=described.source_branch, writable=described.writable
            ),
            reactions,
            autonomy,
            apply=options.apply,
            dry_run=options.dry_run,
            announce=publisher.announce,
        )
        settlement.warnings += problems
    _show(options, result, settlement)
    publisher.publish(settlement)
    writer.finish()
    say(f"{'Dry run for' if options.dry_run else 'Posted to'} {name}. Threads: {publisher.tally()}.")
    if writer.failures:
        raise Unavailable(f"{plural(len(writer.failures), 'write')} failed. {writer.failures[0]}")


class _Publisher:
    """Writes what the merge request lacks, so it can be called again."""

    def __init__(
        self,
        api: MergeRequestApi,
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
            summary = write_summary(result, diff.traits, diff.head, settlement, self.report)
            writer.summarise(summary, posted.summary)
        planner = Planner(result, diff.traits, diff, settlement.decisions)
        self._done.update(writer.perform(list(planner.plan(posted))))

    def announce(self, settlement: Settlement) -> None:
        """Publishes before aeval commits a fix, since that moves the head and this result can't be posted."""
        self.publish(settlement)
        if self.writer.failures:
            raise Unavailable(self.writer.failures[0])

    def tally(self) -> str:
        counts = (f"{count} {what}" for what, count in sorted(self._done.items()))
        return ", ".join(counts) or "nothing to change"


def _record_branch(options: PostOptions, variables: Variables) -> None:
    """For a pipeline with no merge request: rates the result, and reads reactions that came late."""
    result = _load(options.file) if options.file.exists() else Result(id="", version=__version__, started="")
    reactions = read_late_reactions(connect(variables)) if variables.on_default_branch else []
    own = {name: path.read_bytes() for name in CONFIG_FILES if (path := options.root / name).is_file()}
    autonomy, problems = _autonomy(own.get) if variables.on_default_branch else (AutonomyConfig(), [])
    settlement = settle(result, _job(options, variables), reactions, autonomy, dry_run=options.dry_run)
    settlement.warnings += problems
    _show(options, result, settlement)
    threads = plural(len(reactions), "earlier thread")
    say(f"No {TRAITS[variables.forge].request} here. Read the reactions to {threads}.")


def _preview(options: PostOptions, variables: Variables) -> None:
    """What a first post would say, without asking the forge anything."""
    result, diff = _load(options.file), None
    head = result.source_head or result.head
    if result.base and head and not result.dirty:
        with contextlib.suppress(Unavailable):
            version = Version(result.base, result.base, head)
            diff = offline_diff(variables, options.root, version, result.head or head)
    printer, traits = Printer(), TRAITS[variables.forge]
    printer.summarise(write_summary(result, traits, head or "", Settlement(), None), None)
    printer.perform(list(Planner(result, traits, diff, {}).plan(Posted())))


def _read_posted(api: MergeRequestApi) -> Posted:
    return read_posted(api.discussions(), api.forge.user)


def _load(file: Path) -> Result:
    if file.is_file() and file.stat().st_size > MOST_BYTES:
        raise UsageError(
            f"{file} is over {MOST_BYTES >> 20} MiB, too large to post. Test fewer skills at once."
        )
    result = store.load(file)
    refuse_callers(result, file)
    if result.shard and result.shard.total > 1:
        raise UsageError(
            f"{file} is only shard {result.shard.index} of {result.shard.total}. "
            "Join them with `aeval merge` and post that."
        )
    return result


def _job(options: PostOptions, variables: Variables) -> CiJob:
    return CiJob(
        root=options.root,
        token=variables.token,
        server=variables.server,
        pipeline=variables.pipeline,
        merge_request=variables.merge_request,
        branch=variables.branch,
    )


def _autonomy_of_target(diff: Diff, target: str) -> tuple[AutonomyConfig, list[str]]:
    """From the target branch, so that a merge request can't widen what aeval does to it."""
    if not (commit := diff.target_tip(target)):
        return _OFF, [f"{target} can't be fetched to read its aeval.yaml, so no fix is committed."]
    return _autonomy(lambda name: diff.read(name, commit))


def _autonomy(read: Callable[[str], bytes | None]) -> tuple[AutonomyConfig, list[str]]:
    """The section of `aeval.yaml`, and warnings. A mistake in the file turns autonomy off."""
    for name in CONFIG_FILES:
        if (data := read(name)) is not None:
            try:
                return parse_config(data, name).autonomy or AutonomyConfig(), []
            except UsageError as error:
                return _OFF, [f"{error} No fix is committed until that is mended on the target branch."]
    return AutonomyConfig(), []


def _show(options: PostOptions, result: Result, settlement: Settlement) -> None:
    for warning in settlement.warnings:
        say(f"Warning: {warning}")
    if settlement.pools and not options.dry_run and options.file.with_name(store.HTML).exists():
        write_reports(result, options.file.parent, settlement.pools)
