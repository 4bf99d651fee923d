"""What stands for a credential where none is granted. Its form is a guess, which a sound skill may refuse."""

from collections.abc import Iterable, Mapping

FILLER = "1000000001"
"""Answered in place of `[masked]`. Digits are at home in a JSON number, a string and an address alike."""


def made_up(credentials: Iterable[str]) -> dict[str, str]:
    return {name: f"fake-{name.lower()}" for name in credentials}


def made_up_in(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in made_up(env).items() if env[name] == value}


def may_not_suit(names: Iterable[str]) -> str:
    listed = " or ".join(f"`{name}`" for name in names)
    return (
        f"aeval made up the value of {listed}, and the skill may need one of another form. "
        "Give a dummy of the right form under the contract's `env`."
    )
