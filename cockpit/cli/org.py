"""`cockpit org`: the verbs about a board's organization, under short names."""

from cockpit.cli.declared import parser_named, read_words, submit, summaries, wants_overview
from cockpit.cli.router import overview
from cockpit.cli.terminal import Terminal
from cockpit.organization import readiness
from kanban.errors import UsageError
from kanban.flow import organization
from kanban.flow.argv import from_namespace
from kanban.flow.command import Command
from kanban.queries.lookup import find_board

_COMMANDS: dict[str, type[Command]] = {
    "load": organization.LoadOrganization,
    "check": organization.CheckOrganization,
    "show": organization.ShowOrganization,
    "unload": organization.UnloadOrganization,
    "queue": organization.ShowQueue,
    "reorder": organization.Reorder,
    "mismatches": organization.ListMismatches,
    "propose-contracts": organization.ProposeContracts,
}


def main(words: list[str], terminal: Terminal) -> None:
    if wants_overview(words):
        terminal.say(overview("cockpit org", summaries(_COMMANDS)))
        return
    if (command := _COMMANDS.get(words[0])) is None:
        raise UsageError(f"There is no command org {words[0][:70]!r}. Choose from: {', '.join(_COMMANDS)}.")
    if not (given := read_words(parser_named(f"org {words[0]}", command), words[1:], terminal)):
        return
    reply = submit(from_namespace(command, given, board=terminal.board or None), terminal, as_json=given.json)
    if command is organization.LoadOrganization:
        board = find_board(reply.data["board"], terminal.actor)
        tell = terminal.warn if given.json else terminal.say
        if missing := [*readiness.connect_hermes(board.slug), *readiness.missing(board)]:
            terminal.warn("\n".join(["Before all of it can run:", *(f"- {each}" for each in missing)]))
        else:
            tell(f"It is ready. Give a ticket to {board.orchestrator_id}.")
