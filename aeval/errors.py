"""Failures that we expect. Each message names the file or setting, the cause and the remedy."""


class AevalError(Exception):
    """Shown as one message, with no traceback."""

    exit_code = 3


class UsageError(AevalError):
    """Wrong usage, or an unreadable configuration or contract."""

    exit_code = 2


class Unavailable(AevalError):
    """The environment kept us from judging: a credential, a program, a model outage, the budget."""


class NoSandbox(Unavailable):
    """Nothing from a skill can be run on this machine. The message says only why."""


class HarnessError(AevalError):
    """aeval itself broke down, as when a worker is killed."""
