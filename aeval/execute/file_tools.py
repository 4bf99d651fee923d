"""The agent's file tools. They act through commands in the sandbox, so no path or link leads outside."""

import posixpath
from collections.abc import Iterable
from shlex import quote

from aeval.paths import is_within
from aeval.records.layout import HOME, TRIAL, WORKSPACE
from aeval.sandbox import Sandbox, files

TIMEOUT = 60
MAX_INSTRUCTIONS = 400_000
"""Markdown is read up to this, so that the longest skills load whole."""
MAX_OUTPUT = 60_000
MAX_EDITED = 4_000_000
MAX_MATCHES = 200

_REGULAR = '[ -f "$p" ] || { echo "It is not a regular file."; exit 1; }; '
_EXISTS = '[ -e "$p" ] || { echo "No such file or directory."; exit 1; }; '


class FileToolError(Exception):
    def __init__(self, message: str, denied: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.denied = list(denied)


def absolute(path: str) -> str:
    """As the sandbox sees it. Links aren't resolved."""
    if path == "~" or path.startswith("~/"):
        path = HOME + path[1:]
    return posixpath.join(WORKSPACE, path)


def relative(path: str) -> str:
    """To the workspace. A path outside the trial stays absolute."""
    path = posixpath.normpath(absolute(path))
    return posixpath.relpath(path, WORKSPACE) if is_within(path, TRIAL) else path


def _run(sandbox: Sandbox, path: str, script: str, stdin: bytes = b"", limit: int = MAX_OUTPUT) -> str:
    target = path  # as the agent gave it, since the output repeats it
    if path.startswith("~"):
        target = absolute(path)
    elif path.startswith("-"):
        target = f"./{path}"
    command = f"export LC_ALL=C; p={quote(target or '.')}; {script}"
    done = sandbox.run(command, timeout=TIMEOUT, stdin=stdin, output_limit=limit)
    if done.timed_out or done.exit_code:
        problem = "It took too long." if done.timed_out else done.output.strip()
        raise FileToolError(f"{path}: {problem}", done.denied)
    return done.output


def read_file(sandbox: Sandbox, path: str) -> str:
    limit = MAX_INSTRUCTIONS if path.lower().endswith(".md") else MAX_OUTPUT
    text = _run(sandbox, path, _EXISTS + _REGULAR + 'exec cat "$p"', limit=limit)
    return f"{path} is a binary file. Inspect it with a command." if "\0" in text else text


def write_file(sandbox: Sandbox, path: str, content: str) -> str:
    _write(sandbox, path, content.encode(errors="replace"))
    return f"Wrote {path}."


def _write(sandbox: Sandbox, path: str, data: bytes) -> None:
    prepare = f'if [ -e "$p" ]; then {_REGULAR} else mkdir -p "$(dirname "$p")" || exit; fi; '
    _run(sandbox, path, prepare + 'exec cat > "$p"', data)


def read_bytes(sandbox: Sandbox, path: str) -> bytes:
    """A file of the trial's, exactly as it is, which a command's masked and decoded output can't give."""
    target = absolute(path)
    if sandbox.policy.backend.namespaces and target.startswith("/tmp/"):
        target = TRIAL + target
    try:
        data = files.read_file(sandbox.policy.root, target, MAX_EDITED + 1)
    except (OSError, ValueError) as error:
        raise FileToolError(f"{path}: {getattr(error, 'strerror', error)}.") from None
    if len(data) > MAX_EDITED:
        raise FileToolError(f"{path} is too large to edit. Change it with a command.")
    return data


def edit_file(sandbox: Sandbox, path: str, old: str, new: str) -> str:
    data = read_bytes(sandbox, path)
    before, after = old.encode(errors="replace"), new.encode(errors="replace")
    if before not in data and b"\r" not in before + after:  # Models don't see line endings.
        before, after = before.replace(b"\n", b"\r\n"), after.replace(b"\n", b"\r\n")
    if not before or before not in data:
        raise FileToolError(f"{path}: old_string isn't in the file.")
    if (count := data.count(before)) > 1:
        raise FileToolError(f"{path}: old_string occurs {count} times. Include more of the text around it.")
    _write(sandbox, path, data.replace(before, after))
    return f"Edited {path}."


def list_directory(sandbox: Sandbox, path: str) -> str:
    return _run(sandbox, path, _EXISTS + 'exec ls -1Ap "$p"') or "The directory is empty."


def search_files(sandbox: Sandbox, pattern: str, path: str) -> str:
    skipped = "-D skip --exclude-dir=.git --exclude-dir=node_modules"
    # Sorted, since the order of a directory differs from one install to the next.
    script = (
        f'set -- -E -e {quote(pattern)}; grep "$@" /dev/null; [ $? = 1 ] || exit 1; '
        f'grep -rnIHs {skipped} "$@" "$p" | sort -s -t: -k1,1 | head -n {MAX_MATCHES + 1}'
    )
    lines = _run(sandbox, path, _EXISTS + script).splitlines()
    if len(lines) > MAX_MATCHES:
        lines[MAX_MATCHES:] = ["[There are more matches. Narrow the search.]"]
    return "\n".join(line.removeprefix("./")[:500] for line in lines) or "No matches."
