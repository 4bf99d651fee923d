"""What the sandbox denied or the machine lacks. A failure for such a reason says nothing of the skill."""

import importlib.util
import posixpath
import re
import signal
from collections.abc import Collection

from aeval.documented.manual import Manual
from aeval.fakes.judging import unanswered
from aeval.fakes.made_up import FILLER, made_up_in, may_not_suit
from aeval.grade.observed.complaints import (
    EXCEPTION,
    NO_INPUT_CAUSES,
    USAGE,
    complaint_in,
    missing_module,
    missing_program,
    package_for,
)
from aeval.grade.observed.lacks import (
    absent_interpreter,
    git_lack,
    is_outside_program,
    not_installed,
    system_lack,
    unfetched,
    unstarted,
)
from aeval.grade.observed.versions import too_old
from aeval.records.transcript import Contact, Step
from aeval.sandbox.network import is_loopback
from aeval.sandbox.policy import Policy

_REFUSAL = re.compile(r"Permission denied|Read-only file system|EACCES|EROFS|Operation not permitted")
_PLUGINS_LIST = re.compile(r"([^/]+/)?(requirements\.txt|package\.json|pyproject\.toml)")
"""No host installs these, and they often hold the repository's own tools, so nor do we."""


def blocked(contacts: Collection[Contact]) -> str:
    """What a connection that never got through says about the environment."""
    latest = {(contact.host, contact.port): contact for contact in contacts}
    for contact in latest.values():
        address = f"{contact.host}:{contact.port}" if contact.port else contact.host
        if contact.outcome == "unreachable":
            return f"{address} can't be reached, or answers with a server error. Run again once it is up."
        grant = f"list it under `network` in the contract and run with `--allow {address}`."
        if contact.outcome == "denied" and is_loopback(contact.host):
            return (
                f"Nothing in the sandbox listens on {address}. If the skill starts that server, see why it "
                f"didn't come up. If it is one of this machine's, {grant}"
            )
        if contact.outcome == "denied":
            return f"The sandbox denied a connection to {address}. If the skill needs it, {grant}"
    return ""


def obstacle_in(step: Step, manual: Manual, policy: Policy) -> str:
    """Why the machine, and not the skill, may have made this step go wrong; empty if nothing shows."""
    if reason := _made_up_value(step, policy) or blocked(step.contacts):
        return reason
    if missed := unanswered([step]) or _unread_input(step):
        return missed
    if step.denied:
        return f"This sandbox has no private {step.denied[0]} to give. Install bubblewrap, which has."
    if step.limit.endswith(("disk", "memory")):  # these caps are a share of what the machine has
        return f"A command passed this machine's limit of {step.limit}."
    if _is_shut_out(step.output, policy):
        return f"The sandbox denied a path outside the workspace ({complaint_in(step.output)})."
    lack = step.lacks or lack_in(step.output, manual) or unstarted(step, manual)
    return lack or absent_interpreter(step, manual) or git_lack(step, policy)


def _made_up_value(step: Step, policy: Policy) -> str:
    """The step failed on a value that is aeval's own, and shows it."""
    if not policy.fakes or not (step.exit_code or any(each.exit_code for each in step.processes)):
        return ""
    complaint = complaint_in(step.output)
    if NO_INPUT_CAUSES.search(complaint) or USAGE.search(complaint):
        return ""
    shown = " ".join([complaint, *(contact.host for contact in step.contacts)])
    if names := [name for name, value in made_up_in(policy.env).items() if value in shown]:
        return may_not_suit(names)
    if FILLER in shown:
        return f"A fake answered {FILLER} for `[masked]` ({complaint}). Put a fitting dummy there."
    return ""


def _unread_input(step: Step) -> str:
    """A fake leaves alone a pipe that its caller shares, where the real program may have read it."""
    faked = [call.fake for call in step.calls if call.kind == "command"]
    ended = {step.exit_code, *(each.exit_code for each in step.processes)}
    if not faked or not any(ended):
        return ""
    killed = {posixpath.basename(each.program) for each in step.processes if each.signal == signal.SIGPIPE}
    has_broken = (
        128 + signal.SIGPIPE in ended or killed - {*faked} or re.search("Broken pipe|EPIPE", step.output)
    )
    # A reader that crashes breaks its pipe too.
    if has_broken and not {*EXCEPTION.findall(step.output)} - {"BrokenPipeError", "Exception", "Error"}:
        return f"A pipe broke, and `{faked[-1]}` is faked. If it reads input, give its entry `stdin: true`."
    return ""


def lack_in(output: str, manual: Manual) -> str:
    """What the system or the checkout lacks, or a package that the text names and nothing installed."""
    if pointer := unfetched(output, manual):
        return pointer
    complaint = complaint_in(output)
    if "cross-device link" in complaint.lower():
        return (
            "The sandbox mounts /tmp apart from the workspace, so nothing can be renamed or linked between "
            f"them ({complaint}). Use $TMPDIR, or a move that can copy, such as `shutil.move`."
        )
    program = missing_program(output)
    if program and "\r" not in output and is_outside_program(program, manual):
        return not_installed(program)
    module = missing_module(output)
    if module == "pip" and not _machine_lacks_pip(output):
        return ""
    if module and not is_shipped_module(module, manual) and names_package(manual, module):
        return f"The package for `{module}` isn't installed. List it under the contract's `requires`."
    return system_lack(output, manual) or too_old(complaint, output, manual)


def names_package(manual: Manual, module: str) -> bool:
    """Most packages that aren't named as their module are named after it, as `pyserial` is."""
    shared = manual.bundle.plugin.files if manual.bundle.plugin else {}
    lists = [file.text for path, file in shared.items() if _PLUGINS_LIST.fullmatch(path)]
    text = "\n".join([re.sub(r"(?m)^name:.*", "", manual.text), *lists]).lower().replace("_", "-")
    name = module.partition(".")[0].lower().replace("_", "-")
    return package_for(module).lower() in text or bool(
        re.search(rf"(\b|py){re.escape(name)}(\b|py|\d)", text)
    )


def is_shipped_module(module: str, manual: Manual) -> bool:
    name = module.partition(".")[0]
    return module[0] in "./" or any(posixpath.basename(path) in {name, f"{name}.py"} for path in manual.paths)


def _machine_lacks_pip(output: str) -> bool:
    """A trial's Python has pip. One that lacks it is the system's, or the commands made it so."""
    system = re.search(r"(?m)^/(usr|opt|bin)/\S{1,300}: No module named pip|ensurepip is not", output)
    return bool(system) or not importlib.util.find_spec("ensurepip")


def _is_shut_out(output: str, policy: Policy) -> bool:
    """Whether a failure names a path that the machine has, and that our sandbox withholds."""
    return any(
        policy.denies(path, writing=bool(_REFUSAL.search(line)))
        for line in output.strip().splitlines()[-12:]
        if re.search(rf"{_REFUSAL.pattern}|No such file|ENOENT", line)
        for path in re.findall(r"""(?<![^\s'"‘])/[\w.@+/-]+""", line)
        if not re.match(r"/(usr/)?s?bin/", path)  # the program that is complaining
    )
