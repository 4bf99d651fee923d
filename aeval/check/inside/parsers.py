"""Lets a script's own argparse or click parser judge documented arguments, with placeholders let through."""

import argparse
import contextlib
import io
import re
import sys
from collections.abc import Iterable
from typing import Any

from . import watch

placeholders: set[str] = set()


def _refuse(message: str, options: Iterable[str]) -> None:
    offered = sorted(set(options))
    written = [
        word.partition("=")[0] for word in sys.argv[1:] if re.fullmatch(r"--[A-Za-z][\w.-]*(=.*)?", word)
    ]
    unknown = [word for word in written if not any(option.startswith(word) for option in offered)]
    watch.seen.update(refusal=message, options=offered, unknown=unknown)


def watch_argparse(others: dict[int, list[str]], *, go_on: bool) -> None:
    """`others` are the script's other documented arguments, tried here to spare each a run of its own."""
    parser_class: Any = argparse.ArgumentParser
    real = dict(vars(parser_class))
    visited: list[argparse.ArgumentParser] = []
    parsing = False

    def parse_known_args(self: Any, args: Any = None, namespace: Any = None) -> Any:
        visited.append(self)
        return real["parse_known_args"](self, args, namespace)

    def parse_args(self: Any, args: Any = None, namespace: Any = None) -> Any:
        nonlocal parsing
        if args is not None and list(args) != sys.argv[1:]:
            watch.seen["opaque"] = True  # it has rewritten them
        else:
            watch.seen["also_accepted"] = [number for number, argv in others.items() if accepts(self, argv)]
        visited.clear()
        parsing = True
        parsed = real["parse_args"](self, args, namespace)
        parsing = False
        watch.seen["accepted"] = True
        return parsed if go_on else watch.end()

    def accepts(parser: Any, argv: list[str]) -> bool:
        before = dict(watch.seen)
        try:
            with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
                real["parse_args"](parser, argv)
        except (Exception, SystemExit) as error:
            return getattr(error, "code", 1) == 0
        finally:
            watch.seen.clear()
            watch.seen.update(before)
        return True

    def noting(error: Any) -> Any:
        def noted(self: Any, message: str) -> Any:
            if parsing:
                _refuse(message, (option for parser in visited for option in parser._option_string_actions))
            return error(self, message)

        return noted

    def print_help(self: Any, file: Any = None) -> None:
        """A slip in an action's help shows only when that is asked for."""
        for action in self._actions:
            for parser in action.choices.values() if isinstance(action, argparse._SubParsersAction) else ():
                parser.format_help()
        real["print_help"](self, file)

    def init_subclass(subclass: Any) -> None:
        if "error" in vars(subclass):
            subclass.error = noting(subclass.error)

    parser_class.parse_known_args, parser_class.parse_args = parse_known_args, parse_args
    parser_class.print_help = print_help
    _let_placeholders_through(parser_class, real)
    parser_class.error, parser_class.__init_subclass__ = noting(real["error"]), classmethod(init_subclass)


def _let_placeholders_through(parser_class: Any, real: dict[str, Any]) -> None:
    def get_value(self: Any, action: argparse.Action, text: str) -> Any:
        if action.type in (int, float) and text not in placeholders:
            return real["_get_value"](self, action, text)
        try:
            if not isinstance(action.type, argparse.FileType):
                return real["_get_value"](self, action, text)
        except (Exception, SystemExit):  # such as an example's file that isn't there
            pass
        watch.seen["guessed"] = True
        return _Unconverted(text)

    def check_value(self: Any, action: argparse.Action, value: Any) -> None:
        if isinstance(value, _Unconverted) or (isinstance(value, str) and value in placeholders):
            return
        try:
            real["_check_value"](self, action, value)
        except argparse.ArgumentError as error:
            watch.seen.update(choices=list(map(str, action.choices or ())), choice=str(value))
            raise error

    parser_class._get_value, parser_class._check_value = get_value, check_value


class _Unconverted(str):
    """A value that its option's `type` couldn't take."""


def watch_click(click: Any) -> None:
    parse_args, cast, show = click.Command.parse_args, click.Parameter.type_cast_value, click.UsageError.show
    visited = []

    def visit(self: Any, context: Any, args: list[str]) -> Any:
        visited.append(self)
        return parse_args(self, context, args)

    def invoke(self: Any, context: Any) -> None:
        if not isinstance(self, click.Group) or not context.invoked_subcommand:
            watch.seen["accepted"] = True
            watch.end()

    def lenient_cast(self: Any, context: Any, value: Any) -> Any:
        try:
            return cast(self, context, value)
        except click.BadParameter:
            if not isinstance(self.type, click.Choice) or not isinstance(value, str) or value in placeholders:
                return value
            watch.seen.update(choices=list(map(str, self.type.choices)), choice=value)
            raise

    def noted(self: Any, file: Any = None) -> None:
        message = self.format_message()
        options = (name for each in visited for p in each.params for name in (*p.opts, *p.secondary_opts))
        _refuse(message, [*options, "--help"])
        if action := re.match(r"No such command '(.*?)'", message):
            watch.seen.update(choices=list(getattr(visited[-1], "commands", ())), choice=action[1])
        show(self, file)

    click.Command.parse_args, click.Command.invoke = visit, invoke
    click.Parameter.type_cast_value, click.UsageError.show = lenient_cast, noted
