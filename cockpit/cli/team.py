import json
from getpass import getpass
from pathlib import Path
from typing import TypeVar

from cockpit.cli.declared import read_words, report, run_group
from cockpit.cli.terminal import Terminal
from cockpit.hermes_setup.files import replace_file
from cockpit.teams.installing import install
from cockpit.teams.journal import recover
from cockpit.teams.members import sources
from cockpit.teams.proposal import Proposal, propose
from kanban.errors import RefusalError, UsageError
from kanban.flow.argv import from_namespace, parser_for
from kanban.flow.command import Command
from kanban.flow.execute import execute
from kanban.flow.teams import EngineChoice, ExportTeam, InstallTeam, SetUpTeam

Choice = TypeVar("Choice", bound=EngineChoice)

_OWN_WAY: dict[str, type[Command]] = {each.verb: each for each in (InstallTeam, SetUpTeam, ExportTeam)}


def main(words: list[str], terminal: Terminal) -> None:
    recover()
    if not (kind := _OWN_WAY.get(words[0] if words else "")):
        run_group("team", words, terminal)
        return
    if not (given := read_words(parser_for(kind), words[1:], terminal)):
        return
    command = from_namespace(kind, given)
    if isinstance(command, InstallTeam):
        _install(command, terminal, as_json=given.json)
    elif isinstance(command, SetUpTeam):
        _set_up(command, terminal, as_json=given.json)
    elif isinstance(command, ExportTeam):
        _export(command, terminal)


def _install(command: InstallTeam, terminal: Terminal, *, as_json: bool) -> None:
    key = _piped_key(command, terminal)
    asking = terminal.interactive and not (command.yes or command.dry_run or as_json)
    proposal = propose(command, key)
    urls = ", ".join(proposal.reading.unfetched)
    if asking and urls and terminal.confirm(f"Download {urls}?", default=False):
        command = command.model_copy(update={"download": True})
        proposal = propose(command, key)
    if asking and any(joiner.need and joiner.hermes for joiner in proposal.joiners):
        command, key = _ask_for_a_model(command, key, terminal)
        proposal = propose(command, key)
    lines = [] if proposal.changes_nothing else _preview(proposal)
    if command.dry_run:
        facts = {"pack": proposal.blueprint.model_dump(), "preview": lines}
        ending = "That is what would be made. Nothing was changed." if lines else "Nothing would change."
        terminal.say(json.dumps(facts, indent=2, ensure_ascii=False) if as_json else "\n".join([*lines, ending]))
        return
    if lines:
        (terminal.warn if as_json else terminal.say)("\n".join(lines))
    if asking and lines and not terminal.confirm("Go ahead?", default=True):
        raise RefusalError("Nothing was installed.")
    reply = install(command, terminal.actor, key=key, seen=proposal.mark)
    report(reply, terminal, as_json=as_json)
    if not (as_json or proposal.team):
        terminal.say(f"Give it work with `cockpit flow idea 'WHAT YOU WANT' --board {proposal.blueprint.slug}`.")


def _set_up(command: SetUpTeam, terminal: Terminal, *, as_json: bool) -> None:
    key = _piped_key(command, terminal)
    if terminal.interactive and not command.model_fields_set - {"slug", "agents", "by"}:
        command, key = _ask_for_a_model(command, key, terminal)
    report(install(command, terminal.actor, key=key), terminal, as_json=as_json)


def _export(command: ExportTeam, terminal: Terminal) -> None:
    text = json.dumps(execute(command, terminal.actor).data, indent=2, ensure_ascii=False)
    if not command.file:
        terminal.say(text)
        return
    file = Path(command.file)
    try:
        if file.exists() and not (command.overwrite and file.is_file()):
            raise RefusalError(f"{file} already exists. Choose another FILE, or add --overwrite to replace a file.")
        replace_file(file, f"{text}\n".encode())
    except OSError as error:
        raise RefusalError(f"Cannot write {file}: {error.strerror}. Choose another FILE.") from None
    terminal.say(f"Exported team {command.slug} to {file}.")


def _piped_key(command: EngineChoice, terminal: Terminal) -> str:
    if not command.key_stdin:
        return ""
    if key := (getpass("Key: ") if terminal.interactive else terminal.read_line()).strip():
        return key
    raise UsageError("--key-stdin: the first line of standard input is empty. Give the key there.")


def _ask_for_a_model(command: Choice, key: str, terminal: Terminal) -> tuple[Choice, str]:
    copyable = f", or a profile to copy it from ({', '.join(names)})" if (names := sources()) else ""
    given = terminal.ask(f"The model's endpoint{copyable}. Enter leaves it for later:")
    values = {"copy_from": given} if given else {}
    if "/" in given:
        values = {"endpoint": given, "model": command.model or terminal.ask("The model's name:")}
        key = key or getpass("Its key, if it has one: ").strip()
    return command.from_values(command.model_dump() | values), key


def _preview(proposal: Proposal) -> list[str]:
    blueprint = proposal.blueprint
    lines = [f"{blueprint.name} ({blueprint.slug}){' is installed. What differs:' if proposal.team else ':'}"]
    for joiner in proposal.joiners:
        if joiner.is_new or not proposal.team:
            lines.append(f"  Member {joiner.seat.name} ({joiner.seat.role}), {joiner.source}, on {joiner.runs_on}")
            lines += [f"    Skills: {', '.join(skill.name for skill in joiner.skills)}"] if joiner.skills else []
            lines += [f"    Hermes profile: {joiner.hermes.folder}"] if joiner.hermes else []
            lines += [f"    Needs set-up: {joiner.need}"] if joiner.need else []
    if not proposal.team:
        lines += [f"  Board {blueprint.slug}", f"  Folder {proposal.folder}"]
        lines += [f"  Shared memory: {memory}" for memory in blueprint.memory]
        lines += [*(f"  Routine {routine}" for routine in proposal.routines), f"  {proposal.topology}"]
    for change in proposal.differences:
        lines += [f"  {change.sentence}", *(f"    {line}" for line in change.diff)]
    lines += [f"  {line}" for line in (*proposal.adjustments, proposal.unlisted) if line]
    return [*lines, *proposal.notes]
