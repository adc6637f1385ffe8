"""Commands as argument lists. `compose` writes the preview, and `parse` reads it back for the browser and the CLI."""

import argparse
import shlex
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from kanban.errors import UsageError
from kanban.flow.command import Command, Parameter


class Parser(argparse.ArgumentParser):
    """Raises where argparse would print and exit, as it runs inside the server."""

    def __init__(self, prog: str, description: str | None = None, **layout: Any) -> None:
        super().__init__(prog, description=description, add_help=False, allow_abbrev=False, **layout)

    def read(self, words: Sequence[str]) -> argparse.Namespace:
        # Intermixed parsing lets positionals follow flags, but before Python 3.13 it mishandles "--".
        return self.parse_args(words) if "--" in words else self.parse_intermixed_args(words)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[:500]}. See `{self.prog} --help`.")


def compose(command: type[Command], values: Mapping[str, Any]) -> list[str]:
    """The words after the group. Values need not be valid yet, as the preview follows a form while it is typed."""
    words = [command.verb]
    by_position = True
    for parameter in command.parameters():
        value = values.get(parameter.name)
        if parameter.arg.positional:
            # A leading dash would read as a flag, so each positional has a flag's spelling too.
            by_position = by_position and value is not None and not str(value).startswith("-")
        if value is None or value is False:
            continue
        if value is True:
            words.append(f"--{parameter.flag}")
        elif parameter.arg.positional and by_position:
            words.append(str(value))
        else:
            for item in map(str, value if isinstance(value, list) else [value]):
                words += [f"--{parameter.flag}={item}"] if item.startswith("-") else [f"--{parameter.flag}", item]
    return words


def shell_line(words: Sequence[str], program: str = "hermes") -> str:
    return shlex.join([program, "flow", *words])


def parse(command: type[Command], words: Sequence[str], **defaults: Any) -> Command:
    """`words` follow the verb. `defaults` fill in the fields that they leave out, where the command has them."""
    return from_namespace(command, parser_for(command).read(words), **defaults)


def from_namespace(command: type[Command], namespace: argparse.Namespace, **defaults: Any) -> Command:
    given = vars(namespace)
    values = {}
    for parameter in command.parameters():
        candidates = (given.get(parameter.name), given.get(f"{parameter.name}_flag"), defaults.get(parameter.name))
        if None not in candidates[:2]:
            raise UsageError(f"{parameter.label} is given twice, by position and with --{parameter.flag}. Give one.")
        values[parameter.name] = next((value for value in candidates if value is not None), None)
    return command.from_values(values)


def usage(command: type[Command]) -> str:
    def spelling(parameter: Parameter) -> str:
        bare = parameter.arg.positional or parameter.shape == "switch"
        words = parameter.label if bare else f"{parameter.label} {parameter.metavar}"
        return (words if parameter.required else f"[{words}]") + ("..." if parameter.shape == "list" else "")

    return " ".join([command.group, command.verb, *map(spelling, command.parameters())])


def parser_for(command: type[Command]) -> Parser:
    """A new parser each time: argparse changes one while it reads, so threads cannot share it."""
    parser = Parser(
        prog=f"cockpit {command.group} {command.verb}",
        usage=f"cockpit {usage(command)}",
        description=command.describe(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    for parameter in command.parameters():
        add_parameter(parser, parameter)
    return parser


def add_parameter(parser: argparse.ArgumentParser, parameter: Parameter) -> None:
    flag, name, about = f"--{parameter.flag}", parameter.name, parameter.arg.help.replace("%", "%%")
    if parameter.arg.positional:
        parser.add_argument(name, nargs="?", metavar=parameter.metavar, help=about)
        parser.add_argument(flag, dest=f"{name}_flag", action=_Store, help=argparse.SUPPRESS)
    elif parameter.shape == "switch":
        parser.add_argument(flag, dest=name, action="store_const", const=True, help=about)
    else:
        action = _Append if parameter.shape == "list" else _Store
        parser.add_argument(flag, dest=name, action=action, metavar=parameter.metavar, help=about)


class _Store(argparse.Action):
    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, option_string: Any = None) -> None:
        # Before Python 3.13, argparse turns the value of `--flag=--` into an empty list.
        self.keep(namespace, "--" if values == [] else values)

    def keep(self, namespace: argparse.Namespace, value: str) -> None:
        setattr(namespace, self.dest, value)


class _Append(_Store):
    def keep(self, namespace: argparse.Namespace, value: str) -> None:
        setattr(namespace, self.dest, [*(getattr(namespace, self.dest) or []), value])
