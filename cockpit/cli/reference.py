"""The command reference, written from the declarations and from each command's own help."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from cockpit.cli.declared import summary
from cockpit.cli.kanban.table import ALIASES, SPELLINGS, UNSUPPORTED
from cockpit.cli.router import COMMANDS, route
from cockpit.cli.terminal import Terminal
from kanban.actor import OWNER
from kanban.flow.argv import usage
from kanban.flow.command import CardCommand, Command
from kanban.flow.registry import commands
from kanban.models import Status

_OPENING = """\
# Commands

`make docs` writes this page from the commands' declarations.

- `cockpit flow` and `hermes flow` are the same command. `cockpit kanban` runs the same verbs in Hermes's spelling.
- A refusal changes nothing, says why, and exits 1. Bad usage exits 2.
- Every `flow`, `kanban`, `profile` and `user` command takes `--json` and `--help`.
- `--by` names the founder who acts, and is checked against the credential. The local command line may name any
  founder, and acts as the owner by default.
- A card's id needs no `--board`. Inside a run, the board is the run's own.
- On the command line, a relative path starts at your folder. A workspace's, as in `dir:PATH`, must be absolute.
- A duration is seconds, or a number with `s`, `m`, `h` or `d`.
- With a server running, the command line is its client. With none, it works on the data folder itself."""

SETTINGS = {
    "COCKPIT_HOME": (
        "The data folder: the database, keys, logs and workspaces.",
        "`hermes-cockpit` in `$XDG_DATA_HOME` or `~/.local/share`; on macOS, in `~/Library/Application Support`",
    ),
    "COCKPIT_MAX_RUNS": ("Live runs at once on this machine.", "4"),
    "COCKPIT_URL": ("The address that people use. With a token, the cockpit to call.", "Where it last listened"),
    "COCKPIT_TOKEN": ("A founder's token. `flow` and `kanban` then call `COCKPIT_URL`, as that founder.", ""),
    "COCKPIT_RUN_TOKEN": ("Set by the dispatcher in a run. Every command then calls `COCKPIT_URL`, as that run.", ""),
    "COCKPIT_MODE": ("`tenant` makes the server a [Tenant Instance](tenants.md).", "`founder`"),
    "COCKPIT_TENANT_URL": ("The address of the Tenant Instance, for the links that tenants get.", "`COCKPIT_URL`"),
    "COCKPIT_PROXIES": ("The addresses of trusted [proxies](deploying.md).", "Loopback, if `COCKPIT_URL` is set"),
    "COCKPIT_APPS_URL": (
        "The domain under which [hosted apps](hosting.md) are served.",
        "`http://apps.localhost:PORT`",
    ),
    "COCKPIT_APPS_HOST": ("The address that this worker's hosted apps listen on.", "`127.0.0.2`; macOS `127.0.0.1`"),
    "COCKPIT_MAX_APPS": ("Hosted apps at once on this machine.", "6"),
    "COCKPIT_HSTS": ("`subdomains` extends HSTS to them, with preload.", "`host`"),
    "COCKPIT_MEMPALACE": ("The command line of [MemPalace's server](reports.md).", "`mempalace-mcp`"),
    "HERMES_KANBAN_BOARD": ("The board, where `--board` is left out.", "The only board, or `default`"),
    "REDIS_URL": ("Redis, as `redis://:PASSWORD@HOST:PORT/0`. It turns on [several machines](cluster.md).", ""),
    "COCKPIT_MAX_CONNECTIONS": ("Among several machines, one process's connections to PostgreSQL.", "10"),
    "COCKPIT_MAX_SILENCE": ("The seconds without contact after which a worker is silent.", "120"),
    "COCKPIT_OUTBOX": ("Set by a worker in a run. Calls to the board are kept there until they are answered.", ""),
    "DATABASE_URL": ("A database, as `postgres://USER:PASSWORD@HOST:PORT/NAME`.", "SQLite, in the data folder"),
}


def page() -> str:
    index = [(f"[`{name}`](#cockpit-{name})", about) for name, about in COMMANDS.items()]
    settings = [(f"`{name}`", *facts) for name, facts in SETTINGS.items()]
    parts = [_OPENING, _table(["Command", "Purpose"], index)]
    parts += ["## Settings", _table(["Variable", "Meaning", "Default"], settings)]
    for name in COMMANDS:
        parts.append(f"## cockpit {name}")
        parts += _kanban() if name == "kanban" else _group(name) if commands(name) else _own_help([name])
    return "\n\n".join(parts) + "\n"


def _group(group: str) -> Iterator[str]:
    for verb, command in sorted(commands(group).items()):
        yield f"### {group} {verb}"
        if (group, verb) == ("user", "create"):  # Its password is no argument of the declaration.
            yield from _own_help([group, verb])
        else:
            yield from _declared(command, usage(command))


def _declared(command: type[Command], line: str) -> Iterator[str]:
    yield f"```\ncockpit {line}\n```"
    yield command.describe()
    facts = ["A run may use it."] if command.open_to_runs else []
    if issubclass(command, CardCommand) and command.statuses != frozenset(Status):
        facts.insert(0, f"From: {', '.join(f'`{status}`' for status in Status if status in command.statuses)}.")
    if facts:
        yield " ".join(facts)
    if arguments := [each for each in command.parameters() if each.name not in ("by", "task_id")]:
        yield _table(["Argument", "Meaning"], [(f"`{each.label}`", each.arg.help) for each in arguments])


def _kanban() -> Iterator[str]:
    yield (
        "`--board SLUG` goes before the command or after it. Of several cards each is tried, and the exit status is 1 "
        "if any is refused. `--author` and `--created-by` mean `--by`. A reason that the verb does not take becomes a "
        "comment. Other names: " + ", ".join(f"`{alias}` for `{name}`" for alias, name in ALIASES.items()) + "."
    )
    for name, spelling in SPELLINGS.items():
        command = spelling.command
        yield f"### kanban {name}"
        if command.group == "kanban":
            yield from _declared(command, spelling.usage())
        else:
            yield f"```\ncockpit {spelling.usage()}\n```"
            yield f"{summary(command)} See [`flow {command.verb}`](#flow-{command.verb})."
        if spelling.unsupported:
            yield _table(["Refused", "Instead"], [(f"`{flag}`", way) for flag, way in spelling.unsupported.items()])
    yield "### Hermes's commands that are refused"
    by_advice = {way: [f"`{name}`" for name in UNSUPPORTED if UNSUPPORTED[name] == way] for way in UNSUPPORTED.values()}
    yield _table(["Refused", "Instead"], [(", ".join(names), way) for way, names in by_advice.items()])


def _own_help(words: list[str]) -> Iterator[str]:
    frames: list[dict[str, str]] = []
    if route([*words, "--help"], Terminal(OWNER, frames.append, str, Path())) != 0:
        raise RuntimeError(f"`cockpit {' '.join(words)} --help` failed: {frames}")
    text = "".join(frame["out"] for frame in frames).strip()
    if text.startswith(f"usage: cockpit {' '.join(words)} COMMAND"):
        for subcommand in re.findall(r"^  (\S+)", text, re.MULTILINE):
            yield from _own_help([*words, subcommand])
    else:
        yield f"```\n{text}\n```"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)
