"""A declared command's arguments, laid out as Hermes has them. What a spelling does not mention stays as declared."""

import argparse
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from kanban.errors import RefusalError, UsageError
from kanban.flow.argv import Parser, add_parameter, from_namespace
from kanban.flow.command import Command, Parameter
from kanban.flow.registry import command_named


@dataclass(frozen=True)
class Spelling:
    name: str
    declared: str  # The group and verb of the command that it runs.
    positional: str = ""  # A parameter that Hermes takes by position, where ours is a flag.
    words: str = ""  # A parameter that takes all the remaining words, joined.
    several: Literal["", "ID...", "--ids"] = ""  # How more cards are named.
    one_card_only: tuple[str, ...] = ()  # Parameters that make no sense for several.
    by_flag: str = ""  # Hermes's name for `--by`.
    json_lines: bool = False  # Its list is printed as one object a line.
    defaults: Mapping[str, object] = field(default_factory=dict)
    unsupported: Mapping[str, str] = field(default_factory=dict)  # Hermes's flags, each with the way forward.

    @property
    def command(self) -> type[Command]:
        group, verb = self.declared.split()
        return command_named(verb, group)

    def parser(self) -> Parser:
        parser = Parser(
            prog=f"cockpit kanban {self.name}",
            description=self.command.describe(),
            epilog=f"Hermes's flags that are refused: {', '.join(self.unsupported)}." if self.unsupported else None,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        parser.usage = f"cockpit {self.usage()}"
        for parameter in self._parameters():
            if parameter.name == self.words:
                parser.add_argument("more_words", nargs="*", metavar=parameter.metavar, help=parameter.arg.help)
                parser.add_argument(f"--{parameter.flag}", dest=parameter.name, help=argparse.SUPPRESS)
            elif parameter.name == "task_id" and self.several == "ID...":
                parser.add_argument("ids", nargs="*", metavar="ID", help="The cards.")
            else:
                add_parameter(parser, parameter)
        if self.several == "--ids":
            parser.add_argument("--ids", nargs="+", action="extend", metavar="ID", help="More cards.")
        if self.by_flag:
            parser.add_argument(self.by_flag, dest="by", metavar="BY", help="The same as --by.")
        if "board" not in self.command.model_fields:
            parser.add_argument("--board", help=argparse.SUPPRESS)
        for flag, advice in self.unsupported.items():
            parser.add_argument(flag, action=_Refuse, nargs="?", const=advice, help=argparse.SUPPRESS)
        return parser

    def usage(self) -> str:
        def spelt(parameter: Parameter) -> str:
            bare = parameter.arg.positional or parameter.shape == "switch"
            text = parameter.label if bare else f"{parameter.label} {parameter.metavar}"
            if parameter.name == self.words or (parameter.name == "task_id" and self.several == "ID..."):
                text += "..."
            text = text if parameter.required and parameter.name not in self.defaults else f"[{text}]"
            return text + ("..." if parameter.shape == "list" else "")

        by_position = [spelt(each) for each in self._parameters() if each.arg.positional]
        flags = [spelt(each) for each in self._parameters() if not each.arg.positional]
        ids = ["[--ids ID...]"] if self.several == "--ids" else []
        return " ".join(["kanban", self.name, *by_position, *ids, *flags])

    def commands(self, namespace: argparse.Namespace, ambient_board: str) -> list[Command]:
        """One for each card that is named. `ambient_board` is the one in the caller's environment."""
        given = dict(vars(namespace))
        if more_words := given.get("more_words"):
            if given[self.words] is not None:
                raise UsageError(f"Give the {self.words} once: by position, or with its flag.")
            given[self.words] = " ".join(more_words)
        first = given.get("task_id") or given.get("task_id_flag")
        ids = list(dict.fromkeys([*([first] if first else []), *(given.get("ids") or [])]))
        if len(ids) > 1 and (single := [f"--{name}" for name in self.one_card_only if given[name]]):
            raise UsageError(f"{' and '.join(single)} can describe only one card. Name one card at a time.")
        for parameter in self._parameters():
            present = given.get(parameter.name) is not None or given.get(f"{parameter.name}_flag") is not None
            if parameter.name in (self.words, self.positional) and parameter.required and not present:
                raise UsageError(f"{parameter.label} is required. See `cockpit kanban {self.name} --help`.")

        defaults = {**self.defaults, "board": ambient_board or None, **self._meaning_of_board(given)}
        each_card = [given | {"task_id": card_id} for card_id in ids] or [given]
        return [from_namespace(self.command, argparse.Namespace(**values), **defaults) for values in each_card]

    def _parameters(self) -> list[Parameter]:
        return [
            replace(each, arg=replace(each.arg, positional=True))
            if each.name in (self.positional, self.words)
            else each
            for each in self.command.parameters()
        ]

    def _meaning_of_board(self, given: Mapping[str, Any]) -> dict[str, str]:
        board, takes = given["board"], self.command.model_fields.keys()
        if not board or takes & {"board", "task_id", "child_id"}:
            return {}
        if "slug" not in takes:
            raise UsageError(f"`cockpit kanban {self.name}` covers every board. Leave out --board.")
        if given["slug"] not in (None, board):
            raise UsageError(f"Two boards are named, {board[:70]} and {given['slug'][:70]}. Leave out --board.")
        return {"slug": board}


class _Refuse(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        raise RefusalError(f"Hermes's {option_string} is not supported here, so nothing was done. {self.const}")
