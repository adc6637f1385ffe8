"""Running a declared command from its words."""

import argparse
import json
from collections.abc import Mapping
from pathlib import Path

from cockpit.chat.terminal import follow
from cockpit.cli.router import overview
from cockpit.cli.terminal import Terminal
from kanban.flow.argv import Parser, from_namespace, parser_for
from kanban.flow.command import Command, Reply
from kanban.flow.conversations import FollowChat
from kanban.flow.execute import execute
from kanban.flow.registry import command_named, commands

# Arguments of these names are paths, in every command.
_PATHS = ("file", "folder", "path", "repository", "default_workdir", "sqlite")


def run_group(group: str, words: list[str], terminal: Terminal) -> None:
    if wants_overview(words):
        terminal.say(overview(f"cockpit {group}", summaries(commands(group))))
        return
    command = command_named(words[0], group)
    if namespace := read_words(parser_for(command), words[1:], terminal):
        # A board in the environment must not turn "pause everything" into "pause that board".
        board = None if command.verb in ("pause", "resume") else terminal.board or None
        given = from_namespace(command, namespace, board=board)
        if isinstance(given, FollowChat):
            follow(given, terminal, as_json=namespace.json)
        else:
            submit(given, terminal, as_json=namespace.json)


def parser_named(name: str, command: type[Command]) -> Parser:
    """For a declared command that has a second spelling, `cockpit NAME`."""
    parser = parser_for(command)
    parser.usage = str(parser.usage).replace(parser.prog, f"cockpit {name}", 1)
    parser.prog = f"cockpit {name}"
    return parser


def wants_overview(words: list[str]) -> bool:
    return not words or words[0] in ("-h", "--help")


def summaries(declared: Mapping[str, type[Command]]) -> dict[str, str]:
    return {verb: summary(declared[verb]) for verb in sorted(declared)}


def summary(command: type[Command]) -> str:
    """The first sentence of its help."""
    return command.describe().splitlines()[0].split(". ")[0].rstrip(".") + "."


def read_words(
    parser: Parser, words: list[str], terminal: Terminal, *, with_json: bool = True
) -> argparse.Namespace | None:
    """None if they asked for help, which has then been shown. A relative path starts at the caller's folder."""
    if with_json:
        parser.add_argument("--json", action="store_true", help="Print the result as JSON.")
    flags = words[: words.index("--")] if "--" in words else words
    if {"-h", "--help"} & set(flags):
        terminal.say(parser.format_help().rstrip())
        return None
    namespace = parser.read(words)
    for name, value in vars(namespace).items():
        if value and name.removesuffix("_flag") in _PATHS:
            # Any other name with a tilde is a file's, such as Word's ~$report.docx.
            setattr(namespace, name, str(Path(value).expanduser() if value.startswith("~/") else terminal.cwd / value))
    return namespace


def submit(command: Command, terminal: Terminal, *, as_json: bool = False) -> Reply:
    reply = execute(command, terminal.actor, request_key=terminal.request_key)
    report(reply, terminal, as_json=as_json)
    return reply


def report(reply: Reply, terminal: Terminal, *, as_json: bool = False) -> None:
    terminal.say(json.dumps(reply.data, indent=2, ensure_ascii=False) if as_json else reply.text)
    for notice in reply.notices:
        terminal.warn(f"New on your card: {notice}")
