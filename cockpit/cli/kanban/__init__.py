"""`cockpit kanban`: our declared commands, as Hermes's kanban spells them."""

import argparse
import json
import os

from cockpit.cli.declared import read_words, report, summary, wants_overview
from cockpit.cli.kanban.spelling import Spelling
from cockpit.cli.kanban.table import ALIASES, SPELLINGS, UNSUPPORTED
from cockpit.cli.router import overview
from cockpit.cli.terminal import Terminal
from kanban.errors import RefusalError, UsageError
from kanban.flow.command import Command, Reply
from kanban.flow.creating import Create
from kanban.flow.execute import execute
from kanban.flow.hermes_boards import current_board
from kanban.flow.hermes_watching import Following
from kanban.queries.lookup import find_board, find_card


def main(words: list[str], terminal: Terminal) -> None:
    leading, words = _split_leading_board(words)
    if wants_overview(words):
        terminal.say(_overview(""))
    elif words[0] == "boards" and words[1:2] in (["-h"], ["--help"]):
        terminal.say(_overview("boards "))
    else:
        spelling, rest = _find(words)
        if namespace := read_words(spelling.parser(), [*leading, *rest], terminal):
            _run(spelling, namespace, terminal)


def _split_leading_board(words: list[str]) -> tuple[list[str], list[str]]:
    """Hermes takes `--board` before the command. We take it there, or among the command's own flags."""
    first = words[0] if words else ""
    if first == "--board" and len(words) < 3:
        raise UsageError("Write it as `cockpit kanban --board SLUG COMMAND`.")
    count = 2 if first == "--board" else int(first.startswith("--board="))
    return words[:count], words[count:]


def _overview(prefix: str) -> str:
    names = {name.removeprefix(prefix): each for name, each in SPELLINGS.items() if name.startswith(prefix)}
    listed = {name: summary(each.command) for name, each in names.items()}
    return overview(f"cockpit kanban [--board SLUG] {prefix}".strip(), listed)


def _find(words: list[str]) -> tuple[Spelling, list[str]]:
    count = 2 if words[0] == "boards" and words[1:] and not words[1].startswith("-") else 1
    name = " ".join(words[:count])
    if spelling := SPELLINGS.get(ALIASES.get(name, name)):
        return spelling, words[count:]
    if name in UNSUPPORTED:
        raise RefusalError(f"Hermes's `kanban {name}` is not supported here. {UNSUPPORTED[name]}")
    raise UsageError(f"There is no command kanban {name[:70]!r}. Choose from: {', '.join(SPELLINGS)}.")


def _run(spelling: Spelling, namespace: argparse.Namespace, terminal: Terminal) -> None:
    """Of several cards, each is tried in a transaction of its own, and those that are refused are named at the end."""
    commands = spelling.commands(namespace, terminal.board or ("" if terminal.actor.run else current_board()))
    replies: list[Reply] = []
    refusals: list[RefusalError] = []
    for command in commands:
        try:
            _check_board(command, namespace.board, terminal)
            placed = _with_their_repository(command, terminal)
            replies.append(execute(placed, terminal.actor, request_key=terminal.request_key))
        except RefusalError as refusal:
            refusals.append(refusal)
    if replies and isinstance(commands[0], Following):
        _follow(commands[0], replies[0], terminal, as_json=namespace.json)
    elif replies and spelling.json_lines and namespace.json:
        if replies[0].data:
            terminal.say(_json_lines(replies[0].data))
    elif replies:
        data = [reply.data for reply in replies] if len(commands) > 1 else replies[0].data
        notices = tuple(notice for reply in replies for notice in reply.notices)
        report(Reply("\n".join(reply.text for reply in replies), data, notices), terminal, as_json=namespace.json)
    if refusals:
        refusals[0].args = ("\n".join(map(str, refusals)),)
        raise refusals[0]


def _follow(command: Following, news: Reply, terminal: Terminal, *, as_json: bool) -> None:
    if command.since is None:
        terminal.warn("Following events. Ctrl-C stops it.")
    text = _json_lines(news.data["events"]) if as_json else news.text
    terminal.ask_again(news.data["board"], news.data["cursor"], news.data["wait"], text or None)


def _json_lines(documents: list[object]) -> str:
    return "\n".join(json.dumps(each, ensure_ascii=False) for each in documents)


def _with_their_repository(command: Command, terminal: Terminal) -> Command:
    """A new board has no repository, and Hermes's users ask for a bare worktree from inside theirs."""
    if not (isinstance(command, Create) and command.workspace == "worktree" and terminal.actor.role == "owner"):
        return command
    top = next((folder for folder in (terminal.cwd, *terminal.cwd.parents) if os.path.exists(folder / ".git")), None)  # noqa: PTH110
    if top is None or find_board(command.board, terminal.actor).repository:
        return command
    terminal.warn(f"The board has no repository, so this card's worktree comes from {top}.")
    return command.model_copy(update={"workspace": f"worktree:{top}"})


def _check_board(command: Command, board: str | None, terminal: Terminal) -> None:
    """A card's id needs no board, but one that is given must be the right one."""
    named = (getattr(command, field, None) for field in ("task_id", "child_id", "task"))
    if board and (card_id := next(filter(None, named), None)):
        card = find_card(card_id, terminal.actor)
        if card.board_id != board.lower():
            raise RefusalError(f"{card.id} is on board {card.board_id}, not {board[:70]}. Leave out --board.")
