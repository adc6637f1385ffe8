"""Every command declared in this package, found by its group and verb."""

import pkgutil
from functools import cache
from importlib import import_module

from kanban import flow
from kanban.actor import Actor
from kanban.errors import UsageError
from kanban.flow.command import CardCommand, Command
from kanban.models import Card


@cache
def commands(group: str = "flow") -> dict[str, type[Command]]:
    modules = [import_module(module.name) for module in pkgutil.iter_modules(flow.__path__, f"{flow.__name__}.")]
    return {
        value.verb: value
        for module in modules
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, Command) and value.verb and value.group == group
    }


def command_named(verb: str, group: str = "flow") -> type[Command]:
    if command := commands(group).get(verb):
        return command
    raise UsageError(f"There is no command {group} {verb[:70]!r}. Choose from: {', '.join(sorted(commands(group)))}.")


def buttons(card: Card, actor: Actor) -> list[type[CardCommand]]:
    """The verbs that the card affords now."""
    verbs = [command for command in commands().values() if issubclass(command, CardCommand) and command.button]
    return [command for command in verbs if command.objection(card, actor) is None]
