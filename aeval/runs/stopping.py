"""Ctrl-C and SIGTERM both raise KeyboardInterrupt, and only once, so that the clean-up is never cut short."""

import signal

_received = signal.SIGINT.value


def listen() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)


def hold() -> None:
    """Ignores both signals while the result is stored. Not by SIG_IGN, which a child would inherit."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)


def exit_code() -> int:
    """What a shell reports for a command that the signal ended."""
    return 128 + _received


def _interrupt(number: int, _: object) -> None:
    global _received
    _received = number
    hold()
    raise KeyboardInterrupt
