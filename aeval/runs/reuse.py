"""Which trials' model replies are kept for later runs: none of an error, a flaky case or a side effect."""

from aeval.grade.case import Side, is_flaky
from aeval.grade.trial import Trial
from aeval.models.gateway import Conversation, Gateway
from aeval.records.contract import Case, Target


class Reuse:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._kept: dict[Trial, list[Conversation]] = {}

    def conversations(self, target: Target, case: Case, side: Side, number: int) -> list[Conversation]:
        """The agent's and the grader's, under the names by which a later run finds their replies."""
        # An id that is only a position changes whenever a case is added above, so the prompt serves better.
        shared = sum(other.prompt == case.prompt for other in target.contract.cases) > 1
        name = f"{target.skill.path}|{case.id if shared else case.prompt}|{side}|{number}"
        return [self._gateway.conversation(f"{name}|{role}") for role in ("execute", "grade")]

    def after_trial(self, trial: Trial, side: Side, conversations: list[Conversation]) -> None:
        """At once, so that a run that is killed loses only the trials under way."""
        if not trial.repeatable:
            for conversation in conversations:
                conversation.forget()
        elif trial.result.verdict != "error":
            for conversation in conversations:
                conversation.keep()
            if side != "fix":
                self._kept[trial] = conversations

    def after_vote(self, trials: list[Trial]) -> None:
        conversations = [conversation for trial in trials for conversation in self._kept.pop(trial, [])]
        for conversation in conversations if is_flaky(trials) else ():
            conversation.forget()
