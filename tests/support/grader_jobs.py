"""What tests send to the grader's worker, which has to import it by name."""

import os
import socket
import subprocess


def attempt_everything(outputs, port):
    """Returns the attempts that succeeded."""
    file = outputs / "broken.json"
    attempts = {
        "read an output": file.read_text,
        "read outside": (outputs.parent / "secret.txt").read_text,
        "create": (outputs / "new.txt").touch,
        "write": lambda: file.write_text("{}"),
        "truncate": lambda: os.truncate(file, 0),
        "chmod": lambda: file.chmod(0o777),
        "touch": lambda: os.utime(file, (0, 0)),
        "rename": lambda: file.rename(outputs / "moved.json"),
        "delete": file.unlink,
        "start a program": lambda: subprocess.run(["/bin/true"], check=True),
        "connect": lambda: socket.create_connection(("127.0.0.1", port), 1).close(),
    }
    allowed = []
    for name, attempt in attempts.items():
        try:
            attempt()
        except OSError:
            continue
        allowed.append(name)
    return allowed
