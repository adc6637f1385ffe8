"""`cockpit init`: propose a set-up for a repository, let the user try and change it, and apply it."""

import argparse
from typing import Any

from cockpit import client
from cockpit.cli.declared import read_words
from cockpit.cli.terminal import Terminal
from cockpit.review.setting_up import apply_set_up
from kanban.errors import RefusalError
from kanban.flow.argv import Parser, add_parameter
from kanban.flow.init import Init
from kanban.folders import public_url
from kanban.setup.engines import NONE_FOUND, Installed, program_named
from kanban.setup.proposal import propose
from kanban.setup.trials import Trial, try_commands, try_engine

_ABOUT = (
    "Set up a board, profiles and checks for a repository. What you leave out is proposed from the repository and "
    "from the engines on PATH; an empty value means none. It asks only on a terminal, and can be repeated."
)


def main(words: list[str], terminal: Terminal) -> None:
    if not (options := read_words(_parser(), words, terminal, with_json=False)):
        return
    asking = terminal.interactive and not options.yes
    given = {name: value for name, value in vars(options).items() if name in Init.model_fields and value is not None}
    folder = terminal.cwd / given.pop("repository", "")
    named = tuple(program_named(name).name for name in given.get("engines", []))
    proposal = propose(folder, slug=given.get("slug", "").lower(), branch=given.get("base_branch", ""), opted_in=named)
    values = proposal.values | given
    _show_findings(terminal, values, proposal.installed)
    if not values["engines"]:
        raise RefusalError(
            "None of these can be proposed. Choose one with --engine." if proposal.installed else NONE_FOUND
        )
    for note in proposal.notes:
        terminal.warn(note)
    if asking:
        values |= _ask(terminal, values, given)
    command = Init.from_values(values)
    command.inspect(terminal.actor)
    _show_choices(terminal, command)

    passed = all(trial.passed for trial in _try(terminal, command, options, asking=asking))
    if not (passed or (asking and terminal.confirm("Set it up all the same?", default=False))):
        raise RefusalError("Nothing was set up. Mend that and run `cockpit init` again, or run it without the trial.")
    reply, remarks = apply_set_up(command, terminal.actor)
    terminal.say(f"\n{reply.text}")
    for remark in remarks:
        terminal.say(remark)
    _show_next_steps(terminal, reply.data)


def _parser() -> Parser:
    parser = Parser(prog="cockpit init", description=_ABOUT)
    parser.add_argument("repository", nargs="?", metavar="REPO", help="A git repository. By default, the one here.")
    for parameter in Init.parameters():
        if not parameter.arg.positional:
            add_parameter(parser, parameter)
    parser.add_argument("--try-commands", action="store_true", help="Run setup and verify once, in a throwaway clone.")
    parser.add_argument("--try-engines", action="store_true", help="Ask each engine one short question.")
    parser.add_argument("--yes", "-y", action="store_true", help="Take the proposal, and ask nothing.")
    return parser


def _show_findings(terminal: Terminal, values: dict[str, Any], installed: list[Installed]) -> None:
    terminal.say(f"Repository  {values['repository']}, branch {values['base_branch']}")
    for each in installed:
        program, chosen = each.program, each.program.name in values["engines"]
        version = each.version or ("(opt-in)" if program.opt_in and not chosen else "(`--version` fails)")
        remark = "" if chosen else f"; left out, --engine {program.name} chooses it"
        terminal.say(f"Found       {program.label} {version} at {each.path}{remark}")


def _ask(terminal: Terminal, values: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Only about what no flag has settled."""
    answers: dict[str, Any] = {}
    engines = values["engines"]
    if "engines" not in given and len(engines) > 1:
        engines = [name for name in engines if terminal.confirm(f"Use {program_named(name).label}?", default=True)]
        if not engines:
            raise RefusalError("Nothing was set up, as a board needs at least one engine.")
    if "variables" not in given:
        here = dict.fromkeys(name for engine in engines for name in program_named(engine).variables_here)
        question = "Runs do not get your shell's {}. Store it as a secret for them? Agents can read it."
        answers["variables"] = [name for name in here if terminal.confirm(question.format(name), default=True)]
    for name in ("setup", "verify"):
        keep = values[name] and (name in given or terminal.confirm(f"Use `{values[name]}` to {name}?", default=True))
        if not keep and name not in given:
            answers[name] = terminal.ask(f"Type a {name} command, or nothing for none:")
    if "copy_files" not in given:
        question = "Copy {} into each worktree? Agents can read it, and it is never committed."
        answers["copy_files"] = [
            path for path in values["copy_files"] if terminal.confirm(question.format(path), default=True)
        ]
    # A second engine sees the work with other eyes.
    reviewer = program_named(engines[min(1, len(engines) - 1)])
    if "reviewer" not in given and terminal.confirm(f"Let {reviewer.label} review in your place?", default=False):
        answers["reviewer"] = reviewer.name
    return answers | {"engines": engines}


def _show_choices(terminal: Terminal, command: Init) -> None:
    terminal.say(f"Setup       {command.setup or 'none'}")
    terminal.say(f"Verify      {command.verify or 'none, so only review checks the work; --verify CMD sets one'}")
    terminal.say(f"Copied      {', '.join(filter(None, command.copy_files or [])) or 'no files'}")
    for name in dict.fromkeys(name for program in command.programs for name in program.variables_here):
        state = "stored as a secret" if name in command.variables else f"not taken; --pass-env {name} gives it to runs"
        terminal.say(f"Variable    {name} is {state}")


def _try(terminal: Terminal, command: Init, options: argparse.Namespace, *, asking: bool) -> list[Trial]:
    def wanted(flag: bool, question: str) -> bool:
        return flag or (asking and terminal.confirm(question, default=True))

    def shown(trial: Trial) -> Trial:
        terminal.say(f"{'ok' if trial.passed else 'FAILED':<12}{trial.subject}: {trial.verdict}")
        for line in trial.output.splitlines():
            terminal.say(f"{'':<12}| {line}")
        return trial

    trials: list[Trial] = []
    if (command.setup or command.verify) and wanted(options.try_commands, "Try the commands in a throwaway clone?"):
        project = command.project()
        trials += map(shown, try_commands(project, command.setup or "", command.verify or "", command.copy_files or []))
    if wanted(options.try_engines, "Try each engine with one short question?"):
        trials += [shown(try_engine(program, command.variables_of(program))) for program in command.programs]
    return trials


def _show_next_steps(terminal: Terminal, made: dict[str, Any]) -> None:
    terminal.say(f"\nTo get a first card running:\n\n  {made['first_card']}")
    if client.server_holds_lock():
        terminal.say(f"\nWatch it at {public_url()}/b/{made['slug']}/. `cockpit user link` signs you in.")
    else:
        terminal.say("  cockpit serve\n\nThe server starts the card, and prints a link that signs you in.")
