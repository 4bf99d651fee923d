"""Keeps trials' model replies for later runs, unless there was an error, flakiness or a side effect."""

from aeval.grade.case import Side, is_flaky
from aeval.grade.trial import Trial
from aeval.models.gateway import Conversation, Gateway
from aeval.records.contract import Case, Target


class Reuse:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._kept: dict[Trial, list[Conversation]] = {}

    def conversations(self, target: Target, case: Case, side: Side, number: int) -> list[Conversation]:
        """The agent's and the grader's conversations, named so that a later run finds their replies."""
        # An id that is only a position changes whenever a case is added above, so the prompt serves better.
        shared = sum(other.prompt == case.prompt for other in target.contract.cases) > 1
        name = f"{target.skill.path}|{case.id if shared else case.prompt}|{side}|{number}"
        return [self._gateway.conversation(f"{name}|{role}") for role in ("execute", "grade")]

    def after_trial(self, trial: Trial, side: Side, conversations: list[Conversation]) -> None:
        """Stores the trial's replies at once, so that a killed run loses only the trials under way."""
        if not trial.repeatable:
            for conversation in conversations:
                conversation.forget()
        elif trial.result.verdict != "error":
            for conversation in conversations:
                conversation.keep()
            if side != "fix":
                self._kept[trial] = conversations

    def after_vote(self, trials: list[Trial]) -> None:
        """Forgets the replies of a case that turned out to be flaky."""
        conversations = [conversation for trial in trials for conversation in self._kept.pop(trial, [])]
        for conversation in conversations if is_flaky(trials) else ():
            conversation.forget()
