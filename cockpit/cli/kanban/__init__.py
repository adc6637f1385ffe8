"""`cockpit kanban`: our declared commands, as Hermes's kanban spells them."""

import argparse

from cockpit.cli.declared import read_words, report, summary, wants_overview
from cockpit.cli.kanban.spelling import Spelling
from cockpit.cli.kanban.table import ALIASES, SPELLINGS, UNSUPPORTED
from cockpit.cli.router import overview
from cockpit.cli.terminal import Terminal
from kanban.errors import RefusalError, UsageError
from kanban.flow.command import Command, Reply
from kanban.flow.editing import AddComment
from kanban.flow.execute import execute
from kanban.queries.lookup import find_card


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
    listed = {
        name.removeprefix(prefix): summary(spelling.command)
        for name, spelling in SPELLINGS.items()
        if name.startswith(prefix)
    }
    return overview(f"cockpit kanban [--board SLUG] {prefix}".strip(), listed)


def _find(words: list[str]) -> tuple[Spelling, list[str]]:
    count = 2 if words[0] == "boards" and words[1:] and not words[1].startswith("-") else 1
    name = " ".join(words[:count])
    if spelling := SPELLINGS.get(ALIASES.get(name, name)):
        return spelling, words[count:]
    if name in UNSUPPORTED:
        raise UsageError(f"Hermes's `kanban {name}` is not supported here. {UNSUPPORTED[name]}")
    raise UsageError(f"There is no command kanban {name[:70]!r}. Choose from: {', '.join(SPELLINGS)}.")


def _run(spelling: Spelling, namespace: argparse.Namespace, terminal: Terminal) -> None:
    """Of several cards, each is tried, and those that are refused are named at the end."""
    commands = spelling.commands(namespace, terminal.board)
    remark = spelling.remark_in(namespace)
    comments = [
        AddComment.from_values({"task_id": getattr(command, "task_id", None), "body": remark, "by": command.by})
        for command in commands
        if remark
    ]
    replies: list[Reply] = []
    refusals: list[RefusalError] = []
    for position, command in enumerate(commands):
        try:
            _check_board(command, namespace.board, terminal)
            steps = [command, *comments[position : position + 1]]
            first, *_ = [execute(step, terminal.actor, request_key=terminal.request_key) for step in steps]
            replies.append(first)
        except RefusalError as refusal:
            refusals.append(refusal)
    if replies:
        data = [reply.data for reply in replies] if len(commands) > 1 else replies[0].data
        notices = tuple(notice for reply in replies for notice in reply.notices)
        report(Reply("\n".join(reply.text for reply in replies), data, notices), terminal, as_json=namespace.json)
    if refusals:
        raise type(refusals[0])("\n".join(map(str, refusals)))


def _check_board(command: Command, board: str | None, terminal: Terminal) -> None:
    """A card's id needs no board, but one that is given must be the right one."""
    if board and (card_id := getattr(command, "task_id", None) or getattr(command, "child_id", None)):
        card = find_card(card_id, terminal.actor)
        if card.board_id != board.lower():
            raise RefusalError(f"{card.id} is on board {card.board_id}, not {board[:70]}. Leave out --board.")
