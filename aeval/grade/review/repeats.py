"""When an earlier review that suspected nothing also answers for this trial, so that no call is needed."""

import re
import time

import msgspec
from msgspec.structs import replace

from aeval.grade.review.evidence import Dossier, tagged
from aeval.grade.review.forms import Submission
from aeval.models.structured import SUBMIT
from aeval.records.messages import Message, Reply, Request

_CLOCK = re.compile(r"(?<![\d.:])(?:(\d\d:\d\d)(?::\d\d)?|(\d{10})(?:\d{3})?)(?:\.\d{1,9})?(?!\d)")
_MARK = re.compile(r"(?m)^(</?\w+)-[0-9a-f]{8}\b")
_SLACK_SECONDS = 120


def gist_of(request: Request, dossier: Dossier) -> Request:
    """Without the source of scripts whose results are in it, and without the time at which it ran."""
    text = request.messages[0].text
    for name in dossier.ran:
        text = text.replace(tagged("skill", dossier.skill[name], name), "")
    return replace(request, messages=(Message("user", _MARK.sub(r"\1", _timeless(text, dossier))),))


def suspects_nothing(dossier: Dossier, reply: Reply) -> bool:
    """It only gives verdicts, and those don't rest on the time."""
    calls = reply.message.calls
    if [call.name for call in calls] != [SUBMIT] or _timeless(calls[0].arguments, dossier) != calls[
        0
    ].arguments:
        return False
    try:
        submission = msgspec.json.decode(calls[0].arguments, type=Submission)
    except (ValueError, RecursionError):
        return False
    return submission == Submission(submission.verdicts)


def _timeless(text: str, dossier: Dossier) -> str:
    """Puts `(now)` for clock times within the trial. Other times stay, since they may be results."""
    now = int(time.time())
    during = range(now - int(dossier.transcript.seconds) - _SLACK_SECONDS, now + 1)
    minutes = {
        time.strftime("%H:%M", zone(at))
        for at in (*during[::60], now)
        for zone in (time.gmtime, time.localtime)
    }
    return _CLOCK.sub(lambda at: "(now)" if at[1] in minutes or int(at[2] or 0) in during else at[0], text)
