"""The `literal` runtime: runs the blocks that `literal.py` has planned."""

from aeval.execute.recorder import Recorder
from aeval.execute.runtime import Runtime
from aeval.models.loop import TurnEnd
from aeval.records.transcript import Step
from aeval.text import one_line


class Blocks(Runtime):
    def run(self, recorder: Recorder) -> TurnEnd:
        """As in a terminal, a block that fails doesn't stop the next."""
        printed = ""
        if not self._task.case.commands:
            recorder.hear_tracebacks()
        for block in self._task.blocks:
            step = Step(number=0, tool="run_command", command=block, carries=True)
            if not self._allowance.permits(step):
                return TurnEnd("crash", printed, f"You denied `{one_line(block)}`, so the case didn't run.")
            step = recorder.perform(step, max(self._allowance.seconds_left, 0.1))
            printed += step.output
            if step.timed_out:
                limit = self._allowance.seconds
                detail = f"`{one_line(block)}` didn't end within the case's {limit:g} s, and was stopped."
                return TurnEnd("time_limit", printed, detail)
        return TurnEnd("answered", printed)
