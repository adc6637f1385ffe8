"""Completion in bash, zsh and fish. It reads each command's own help, so it knows all that the help does."""

import re
from collections.abc import Iterable
from dataclasses import replace

from cockpit.cli.completion_scripts import SCRIPTS
from cockpit.cli.declared import wants_overview
from cockpit.cli.router import route
from cockpit.cli.terminal import Terminal
from kanban.errors import UsageError
from kanban.models import Board, Card
from kanban.models.card import UNARCHIVED, Status
from profiles.models import Profile, Tenant

_HELP = """\
usage: cockpit completion bash|zsh|fish

Print the script that completes commands, flags, cards, boards and profiles. Add one line to your shell's start-up:

  bash  eval "$(cockpit completion bash)"
  zsh   eval "$(cockpit completion zsh)"      (after compinit)
  fish  cockpit completion fish | source"""

_MAX_CARDS = 200


def main(words: list[str], terminal: Terminal) -> None:
    if wants_overview(words):
        terminal.say(_HELP)
    elif words[0] == "after":
        *before, begun = words[1:] or [""]
        if found := [word for word in dict.fromkeys(_candidates(before, begun, terminal)) if word.startswith(begun)]:
            terminal.say("\n".join(found))
    else:
        raise UsageError(f"Name one shell. Choose from: {', '.join(SCRIPTS)}.")


def _candidates(before: list[str], begun: str, terminal: Terminal) -> Iterable[str]:
    path, rest = list[str](), list(before)
    while " COMMAND ..." in (text := _help(path, terminal)).partition("\n")[0]:
        listed = re.findall(r"^  ([a-z][\w-]*)", text, re.MULTILINE)
        if rest[:1] == ["--board"]:
            if not rest[1:]:
                return _values("BOARD", begun, terminal)
            rest = rest[2:]
        if not rest:
            return [*listed, *re.findall(r"\[(--board) ", text), "--help"] if begun else listed
        # Only a listed word goes on, so that nothing but help is ever run.
        if rest[0] not in listed:
            return []
        path.append(rest.pop(0))
    flags = dict(re.findall(r"^  (?:-\w, )?(--[\w-]+)(?: (\S+))?", text, re.MULTILINE))
    if rest and flags.get(rest[-1]):
        return _values(flags[rest[-1]], begun, terminal)
    if begun.startswith("-"):
        return [*flags, "--help"]
    if path == ["completion"]:
        return SCRIPTS
    given = sum(not (word.startswith("-") or flags.get(left)) for left, word in zip(["", *rest], rest, strict=False))
    section = text.partition("positional arguments:\n")[2].partition("\n\n")[0]
    positionals = re.findall(r"^  (\S+)", section, re.MULTILINE)
    if given >= len(positionals) and "ID..." in text.partition("\n")[0].partition("[--")[0]:
        return _values("ID", begun, terminal)
    return _values(positionals[given], begun, terminal) if given < len(positionals) else []


def _help(path: list[str], terminal: Terminal) -> str:
    frames: list[dict[str, str]] = []
    route([*path, "--help"], replace(terminal, send=frames.append))
    return "".join(frame.get("out", "") for frame in frames)


def _values(metavar: str, begun: str, terminal: Terminal) -> Iterable[str]:
    if choices := re.fullmatch(r"\{?([a-z][\w-]*(?:[|,][\w-]+)+)\}?", metavar):
        return re.split("[|,]", choices[1])
    if metavar == "STATUS":
        return Status.values
    if terminal.actor.role not in ("owner", "founder"):
        return []
    if metavar in ("ID", "PARENT", "CHILD"):
        cards = Card.objects.filter(id__startswith=begun, status__in=UNARCHIVED).order_by("-moved_at")
        return cards.values_list("id", flat=True)[:_MAX_CARDS]
    if metavar in ("BOARD", "SLUG"):
        return Board.objects.values_list("slug", flat=True)
    if metavar == "TENANT":
        return Tenant.objects.values_list("slug", flat=True)
    return Profile.objects.values_list("name", flat=True) if metavar in ("PROFILE", "BY") else []
