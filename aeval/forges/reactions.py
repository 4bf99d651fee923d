"""What reviewers did with our threads, for AICE and autonomy."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from aeval.autonomy.records import Reaction
from aeval.forges.client import Forge, MergeRequestApi
from aeval.forges.records import MergeRequest
from aeval.forges.threads import Posted, Thread, read_posted

LOOK_BACK = timedelta(days=14)
READERS = 6


def read_reactions(
    api: MergeRequestApi, request: MergeRequest, posted: Posted, present: set[str] | None
) -> list[Reaction]:
    """`present` holds the fingerprints found at the newest head; without it, the summary's are used."""
    bot, summary = api.forge.user, posted.summarised
    if present is None:
        present = set(summary.present if summary and summary.head == request.sha else [])
    merged_as = request.merge_commit_sha or request.squash_commit_sha or request.sha

    def reaction(thread: Thread) -> Reaction:
        thumbs = {way for each in thread.discussions for way in api.thumbs(each.notes[0])}
        fingerprint = thread.first.fingerprint
        still_there = fingerprint in present and thread.last.state == "present" and not thread.applied
        return Reaction(
            merge_request=request.iid,
            fingerprint=fingerprint,
            grader=thread.first.grader,
            thinking=thread.first.thinking,
            applied=thread.applied,
            thumbs_up="up" in thumbs,
            thumbs_down="down" in thumbs,
            dismissed=still_there and thread.resolved_by_a_person(bot),
            merged_as=merged_as if request.state == "merged" else None,
        )

    with ThreadPoolExecutor(READERS) as readers:
        return list(readers.map(reaction, (each for each in posted.threads.values() if not each.first.muted)))


def read_late_reactions(forge: Forge) -> list[Reaction]:
    """The reactions on merge requests lately merged or closed, which get no further pipeline."""
    reactions = []
    for request in forge.finished_since(datetime.now(UTC) - LOOK_BACK):
        api = forge.merge_request(request.iid)
        reactions += read_reactions(api, request, read_posted(api.discussions(), forge.user), None)
    return reactions
