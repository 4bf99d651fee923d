"""One binary first-attempt label for each trial and assertion, as JSON Lines."""

from collections.abc import Iterator

import msgspec

from aeval.records.result import Result


def write_labels(result: Result) -> Iterator[bytes]:
    """An assertion that was skipped or had an error gets no label: an outage is neither a 0 nor a 1."""
    for skill in result.skills:
        runtime, model = result.ran_on(skill)
        for case in skill.cases:
            for trial in case.trials:
                for assertion in trial.assertions:
                    if assertion.verdict in ("pass", "fail"):
                        line = {
                            "skill": skill.path,
                            "case": case.id,
                            "trial": trial.number,
                            "assertion": assertion.id,
                            "label": int(assertion.verdict == "pass"),
                            "final": int(assertion.final_verdict == "pass"),
                            "prose": assertion.prose,
                            "reused": trial.reused,
                            "runtime": runtime,
                            "model": model,
                            "commit": result.head,
                            "run": result.id,
                        }
                        yield msgspec.json.encode(line) + b"\n"
