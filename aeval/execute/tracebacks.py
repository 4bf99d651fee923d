"""Has Python say what a skill's script died of, wherever the command sent its errors.

`2>/dev/null`, a pipe through `grep` or a long output would otherwise make a crash look like a checker's exit.
"""

import re
from contextlib import suppress

from aeval.install.installer import Installation
from aeval.install.machine import SITE_PACKAGES
from aeval.sandbox import files
from aeval.sandbox.masking import mask

_LOG = "uncaught"
_HEADING = "Traceback (most recent call last):\n"
_MOST_BYTES, _MOST_SHOWN = 1 << 20, 6000
# Python leaves an uncaught exception in `sys.last_value`. So does pytest, but not from the top of the stack.
_HOOK = f"""\
import atexit, os, sys
def note():
    error, stack = getattr(sys, "last_value", None), getattr(sys, "last_traceback", None)
    if not error or not stack or stack.tb_frame.f_globals.get("__name__") not in ("__main__", "runpy"):
        return
    import traceback
    frames = traceback.format_tb(stack, limit=2000)
    if any("/skills/" in frame.partition(",")[0] for frame in frames):
        spec = getattr(sys.modules["__main__"], "__spec__", None)
        name = spec.name.removesuffix(".__main__") if spec else os.path.basename(sys.argv[0])
        said = traceback.format_exception_only(type(error), error)[-1][:50_000].rstrip()
        with open(os.path.join(sys.prefix, "{_LOG}"), "a", errors="replace") as log:
            print(name, "".join(frames[:1] + frames[1:][-10:]) + said, sep="\\n", end="\\0", file=log)
atexit.register(note)
"""


def listen(installation: Installation) -> None:
    hook = f"import sys; exec({_HOOK!r}, {{}})\n"
    files.write_file(installation.root, f"venv/{SITE_PACKAGES}/uncaught.pth", hook.encode())


def unshown(installation: Installation, command: str, output: str) -> str:
    """Those since the last call, of scripts that `command` names. A script answers for what it starts."""
    notes = []
    with suppress(OSError):
        notes = (
            files.read_file(installation.root, f"venv/{_LOG}", _MOST_BYTES)
            .decode(errors="replace")
            .split("\0")
        )
        files.write_file(installation.root, f"venv/{_LOG}", b"")
    for name, _, text in (note.partition("\n") for note in notes):
        is_named = name.strip("-") and re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", command)
        if is_named and _HEADING + text.partition("\n")[0] not in output:
            shown = mask(text, installation.policy.secrets)[
                :_MOST_SHOWN
            ]  # masked first, so no cut splits one
            return f"\n[aeval: the command didn't show this]\n{_HEADING}{shown}\n"
    return ""
