"""Has Python say whether a skill's script had an uncaught exception, wherever the command sent its errors.

`2>/dev/null`, a pipe through `grep` or a long output would otherwise make a crash look like a checker's exit.
"""

import os
import posixpath
import re
from contextlib import suppress
from typing import get_args

from aeval.install.installer import Installation
from aeval.install.machine import SITE_PACKAGES
from aeval.records.layout import TRIAL
from aeval.records.transcript import Process, Raised, Step
from aeval.sandbox import files
from aeval.sandbox.masking import mask

LOG = "tmp/.aeval-exceptions"
"""Relative to the trial's folder."""
_HOOK_FILE = "uncaught.pth"
_HEADING = "Traceback (most recent call last):\n"
_MOST_BYTES, _MOST_SHOWN = 1 << 20, 6000
# Python leaves an uncaught exception in `sys.last_value`. So does pytest, but not from the top of the stack.
# `threading` takes its hook from `_thread`, and importing it here would hide a script that shadows a module.
# `multiprocessing` has no hook, and prints a worker's exception itself. A script that reads the worker's
# `exitcode` answers for it.
_HOOK = """\
import _thread, atexit, os, sys
def write(how, text=""):
    spec = getattr(sys.modules["__main__"], "__spec__", None)
    name = spec.name.removesuffix(".__main__") if spec else os.path.basename(sys.argv[0])
    try:
        with open(LOG, "a", errors="replace") as log:
            log.write("\\n".join([how, name, text]) + "\\0")
    except OSError:
        pass
def note(how, error, stack):
    if isinstance(error, (BrokenPipeError, KeyboardInterrupt)):
        return write("caught")
    import traceback
    frames = traceback.format_tb(stack, limit=2000)
    if any("/skills/" in frame.partition(",")[0] for frame in frames):
        said = traceback.format_exception_only(type(error), error)[-1][:50_000].rstrip()
        write(how, "".join(frames[:1] + frames[1:][-10:]) + said)
def at_exit():
    error, stack = getattr(sys, "last_value", None), getattr(sys, "last_traceback", None)
    if stack and stack.tb_frame.f_globals.get("__name__") in ("__main__", "runpy"):
        note("uncaught", error, stack)
    elif error is None:
        write("caught")
def in_thread(raised, show=_thread._excepthook):
    show(raised)
    if raised.exc_type is not SystemExit:
        note("in a thread", raised.exc_value, raised.exc_traceback)
def in_worker():
    if "multiprocessing.process" not in sys.modules and "--multiprocessing-fork" not in sys.argv:
        return
    import linecache, traceback
    def print_exc(*args, show=traceback.print_exc, **keys):
        show(*args, **keys)
        if sys._getframe(1).f_globals.get("__name__") == "multiprocessing.process":
            _, error, stack = sys.exc_info()
            paths = {sys.argv[0], *(frame.filename for frame in traceback.extract_tb(stack))}
            if not any(".exitcode" in "".join(linecache.getlines(p)) for p in paths if "/skills/" in
                       os.path.abspath(p)):
                note("in a thread", error, stack)
    traceback.print_exc = print_exc
in_worker()
os.register_at_fork(after_in_child=in_worker)
atexit.register(at_exit)
_thread._excepthook = in_thread
"""


def listen(installation: Installation, packages: str = f"venv/{SITE_PACKAGES}") -> None:
    root = TRIAL if installation.policy.backend.namespaces else installation.root
    hook = f"import sys; exec({_HOOK!r}, dict(LOG={f'{root}/{LOG}'!a}))\n"
    files.write_file(installation.root, f"{packages}/{_HOOK_FILE}", hook.encode())


def listen_to(installation: Installation, process: Process) -> None:
    """For a program that is about to start, if it is in an environment that `uv run` or `venv` has made.

    PYTHONPATH would reach those too, but scripts would see that it is set.
    """
    root, folder = installation.root, posixpath.dirname(posixpath.dirname(process.program))
    with suppress(OSError):
        files.read_file(root, f"{folder}/pyvenv.cfg", 1)
        for path, _ in list(files.walk(root, f"{folder}/lib", skip=lambda _: True, limit=20)):
            packages = f"{path}/site-packages"
            if os.path.isdir(root / packages) and not os.path.lexists(root / packages / _HOOK_FILE):
                listen(installation, packages)


def heard(installation: Installation, step: Step) -> Step:
    """Adds what was noted since the last call, of scripts that it names. One answers for what it starts."""
    log = ""
    with suppress(OSError):
        log = files.read_file(installation.root, LOG, _MOST_BYTES).decode(errors="replace")
        files.write_file(installation.root, LOG, b"")
    notes = [
        (how, name, text.rstrip())
        for how, name, text in (f"{note}\n\n".split("\n", 2) for note in log.split("\0"))
        if name.strip("-") and re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", step.command)
    ]
    # Of one script's several runs, the later kind of `Raised` prevails.
    step.exceptions = {name: kind for kind in get_args(Raised) for how, name, _ in notes if how == kind}
    for _, _, text in notes:
        if text and _HEADING + text.partition("\n")[0] not in step.output:
            shown = mask(text, installation.policy.secrets)[:_MOST_SHOWN]  # masked first: no cut splits one
            step.output += f"\n[aeval: the command didn't show this]\n{_HEADING}{shown}\n"
            break
    return step
