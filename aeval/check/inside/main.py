"""Reads commands as JSON, tries each in a child process, and prints what each showed."""

import argparse
import contextlib
import functools
import gc
import json
import os
import re
import signal
import sys
import traceback
import types
from collections.abc import Callable
from typing import Any

from . import parsers, stubs, watch

Record = dict[str, Any]
_MOST_OUTPUT = 8000
_LONGEST_LINE = 600
_MOST_STUBS = 60
_SLOW_IMPORTS = frozenset(
    {"asyncio", "dataclasses", "logging", "pathlib", "shutil", "subprocess", "tempfile", "urllib.request"}
)


def main() -> None:
    gc.disable()  # a collection in a child would copy every page
    argparse.ArgumentParser()  # imports what every parser needs
    job = json.load(sys.stdin)
    requests: list[Record] = job["requests"]
    outcomes: dict[int, Record] = {}
    stubbed: dict[str, set[str]] = {}
    for number, request in enumerate(requests):
        if request["shell"]:
            outcomes[number] = _in_child(functools.partial(_run_shell, request), job["shell_seconds"])
        elif number not in outcomes:
            others = {
                later: other["arguments"]
                for later, other in enumerate(requests[number + 1 :], number + 1)
                if other["script"] == request["script"] and not other["go_on"] and later not in outcomes
            }
            parsers.placeholders = {word for each in requests for word in each["placeholders"]}
            outcome = _try_python(request, others, stubbed.setdefault(request["script"], set()), job)
            outcomes |= {other: {"accepted": True} for other in outcome.pop("also_accepted", ())}
            outcomes[number] = outcome
    print(json.dumps([outcomes[number] for number in range(len(requests))]), flush=True)
    os._exit(0)


def _try_python(request: Record, others: dict[int, list[str]], stubbed: set[str], job: Record) -> Record:
    """Runs it as it is, then again with a stub for each package that it couldn't do without."""
    absent: list[Record] = []
    surveys = False
    with contextlib.suppress(Exception):  # once, and not in every child
        for name in _SLOW_IMPORTS.intersection(_compiled(request["script"]).co_names):
            __import__(name)
    while True:
        outcome = _in_child(
            functools.partial(_run_python, request, others, stubbed, job), job["python_seconds"]
        )
        fatal, sought = outcome.pop("fatal", ""), outcome.pop("sought", [])
        # A script may catch the error, to install the package or to exit with advice of its own.
        module = fatal or ("" if outcome.get("refusal") else "".join(sought[-1:]))
        gave_up = outcome.get("status") != 0 and not (outcome.get("accepted") and not outcome.get("status"))
        if not module or module in stubbed or not gave_up or len(stubbed) >= _MOST_STUBS:
            return outcome | {"absent": absent}
        # One that looks for many is a check of the machine, doing its job.
        surveys = surveys or len(set(sought)) > 1
        if fatal or (
            not surveys and re.search(r"(?i)install|requir|import|module", outcome["output"][-400:])
        ):
            absent.append({"module": module, "output": outcome["output"], "caught": not fatal})
        stubbed.add(module)


def _in_child(work: Callable[[], None], seconds: int) -> Record:
    output, watch.report_to = (_scratch_file(name) for name in ("output", "report"))
    if not (pid := os.fork()):
        try:
            os.setsid()
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(output, 1)
            os.dup2(output, 2)
            work()
        finally:
            os._exit(127)

    def end_it(*_: object) -> None:
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)

    signal.signal(signal.SIGALRM, end_it)
    signal.alarm(seconds)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    signal.alarm(0)
    end_it()  # what it left in the background
    size = os.fstat(output).st_size
    text = os.pread(output, _MOST_OUTPUT, max(0, size - _MOST_OUTPUT)).decode(errors="replace")
    text = "\n".join(line[:_LONGEST_LINE] for line in text.split("\n"))
    report = os.pread(watch.report_to, 1 << 20, 0)
    for descriptor in (output, watch.report_to):
        os.close(descriptor)
    seen = json.loads(report) if report else {"status": status if status >= 0 else None}
    return {**seen, "output": text}


def _scratch_file(name: str) -> int:
    path = f"{os.environ['TMPDIR']}/.aeval-{name}"
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC)
    os.unlink(path)
    return descriptor


def _run_shell(request: Record) -> None:
    os.execvp("bash", ["bash", "-c", f"sleep() {{ kill -9 0; }}; export -f sleep; {request['shell']}"])


@functools.cache
def _compiled(path: str) -> types.CodeType:
    import warnings

    with open(path, "rb") as file, warnings.catch_warnings(action="ignore"):
        return compile(file.read(), path, "exec", dont_inherit=True)


def _run_python(request: Record, others: dict[int, list[str]], stubbed: set[str], job: Record) -> None:
    script = request["script"]
    sys.argv = [script, *request["arguments"]]
    sys.path[:0] = request["path"]
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    if request["encoding"]:
        sys.stdout = open(1, "w", encoding=request["encoding"], closefd=False)  # noqa: SIM115
    sys.meta_path.append(stubs.Finder(stubbed, job["click"]))
    parsers.watch_argparse(others, go_on=request["go_on"])
    watch.stop_before_the_job(job["skills"])
    try:
        if request["module"]:
            import runpy

            runpy.run_module(request["module"], run_name="__main__", alter_sys=True)
        else:
            module = sys.modules["__main__"] = types.ModuleType("__main__")
            module.__file__ = script
            exec(_compiled(script), vars(module))
    except SystemExit as exit:
        if exit.code is not None and not isinstance(exit.code, int):
            print(exit.code, file=sys.stderr)
        watch.end(int(exit.code if isinstance(exit.code, int) else exit.code is not None))
    except BaseException as error:
        _report_crash(error, job["skills"])
    watch.end(0)


def _report_crash(error: BaseException, skills: str) -> None:
    """As Python would, but with the skill's own frames alone."""
    if isinstance(error, ModuleNotFoundError) and error.name and "." not in error.name:
        watch.seen["fatal"] = error.name
    if error.__context__ and not (error.__suppress_context__ or isinstance(error.__context__, ImportError)):
        watch.seen["guessed"] = True  # it is a handler that fails, which real input may never reach
    frames = [  # without columns: marking those would import `ast` in every child
        (frame.filename, frame.lineno or 0, frame.name, frame.line)
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename.startswith(skills)
    ]
    lines = [*traceback.format_list(frames), *traceback.format_exception_only(error)]
    print("Traceback (most recent call last):\n", *lines, sep="", end="", file=sys.__stderr__)
    watch.end(1)
