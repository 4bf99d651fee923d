"""What a change renamed or removed, which some text may still name."""

from typing import Literal

from msgspec import Struct

Kind = Literal["skill", "agent", "command"]


class Departure(Struct, frozen=True):
    """A skill's, agent's or command's name that the change renamed or removed."""

    kind: Kind
    name: str
    plugin: str
    """The name of the plugin that had it, if any."""
    successor: str
    """Its new name. Empty if it was removed."""
    path: str
    new_path: str
    """Of the successor, which is only the likeliest one."""


class Losses(Struct, frozen=True):
    names: tuple[Departure, ...] = ()
    files: dict[str, str] = {}
    """Each deleted path of the repository, with the one that it was moved to or else an empty string."""
