"""The contract's rule assertions, checked in a rehearsal with no code of aeval's."""

import json
import re


def holds(assertion, stage, answer):
    match assertion["type"]:
        case "output_contains":
            return _has(assertion, answer)
        case "file_exists":
            return any(stage.workspace.glob(assertion["path"]))
        case "command_succeeds":
            return stage.perform("run_command", command=assertion["command"])[0] == 0
        case "file_contains":
            missing, text = stage.perform("read_file", path=assertion["path"])
            return not missing and _has(assertion, text)
        case "json":
            try:
                document = json.loads(stage.perform("read_file", path=assertion["path"])[1])
            except ValueError:
                return False
            return isinstance(document, dict) and document.get(assertion["key"]) == assertion["value"]
    raise ValueError(f"A rehearsal can't check {assertion}")


def _has(assertion, text):
    return bool(re.search(assertion.get("pattern") or re.escape(assertion["text"]), text))
