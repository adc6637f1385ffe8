import argparse
import os
import shlex
from pathlib import Path

from cockpit.cli.declared import read_words, wants_overview
from cockpit.cli.terminal import Terminal
from cockpit.hermes_setup.connecting import description_of
from kanban.actor import OWNER
from kanban.errors import RefusalError
from kanban.flow.argv import Parser
from kanban.flow.execute import execute
from kanban.flow.hermes_boards import SwitchBoard, current_board
from kanban.importers.export import import_export
from kanban.importers.hermes import find_home, import_home
from kanban.importers.report import Report
from profiles.hermes_home import ROOT_PROFILE, hermes_root, profile_folder, profile_names
from profiles.models import Profile

_USAGE = """\
usage: cockpit import hermes PATH [--dry-run] [--deleted-too]
       cockpit import FILE [--dry-run]

  hermes PATH    Copy the boards and profiles of a Hermes home, such as ~/.hermes. It is only read.
                 Repeat it to add what is new there.
  FILE           Read what `cockpit export` wrote, into a data folder that has no board.
  --dry-run      Say what would be imported, and change nothing.
  --deleted-too  Import again the boards, cards and profiles that were deleted here since."""


def main(words: list[str], terminal: Terminal) -> None:
    if wants_overview(words):
        terminal.say(_USAGE)
        return
    from_hermes = [word for word in words if not word.startswith("--")][:1] == ["hermes"]
    parser = Parser(prog="cockpit import", usage=_USAGE.removeprefix("usage: "))
    if from_hermes:
        parser.add_argument("source", help=argparse.SUPPRESS)
        parser.add_argument("--deleted-too", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("path", metavar="PATH" if from_hermes else "FILE", help=argparse.SUPPRESS)
    parser.add_argument("--dry-run", action="store_true", help=argparse.SUPPRESS)
    if not (given := read_words(parser, words, terminal, with_json=False)):
        return
    path, report = Path(given.path), Report(terminal.warn)
    try:
        next_steps = (_import_hermes if from_hermes else _import_export)(path, report, given)
    except RefusalError as refusal:
        raise type(refusal)(f"Nothing was imported. {refusal}") from None
    except OSError as error:
        raise RefusalError(f"Nothing was imported: {error}. Mend that, and run this again.") from None
    for line in report.lines():
        terminal.say(line)
    totals = report.totals() or "nothing new"
    if given.dry_run:
        terminal.say(f"Would import {totals}. Nothing was changed.")
    else:
        terminal.say("\n".join([f"Imported {totals}.", *next_steps]))


def _import_hermes(path: Path, report: Report, given: argparse.Namespace) -> list[str]:
    root = find_home(path)
    names = [name for name in profile_names(root) if name != ROOT_PROFILE or (root / "config.yaml").exists()]
    import_home(
        root,
        {name: description_of(profile_folder(root, name)) for name in names},
        report,
        dry_run=given.dry_run,
        with_deleted=given.deleted_too,
    )
    steps = []
    if report.current_board and not given.dry_run and not current_board():
        steps.append(execute(SwitchBoard(slug=report.current_board), OWNER).text)
    if Profile.objects.filter(name__in=names, engine="").exists():
        elsewhere = root != hermes_root(os.environ).resolve()
        connect = f"HERMES_HOME={shlex.quote(str(root))} " * elsewhere + "cockpit hermes connect"
        steps.append(f"Hermes's profiles have no engine here until you run: {connect}")
    if report.paused:
        steps.append("These boards are paused. Once Hermes's own dispatcher is off, start each with:")
        steps += [f"  cockpit flow resume --board {slug}" for slug in report.paused]
    return steps


def _import_export(path: Path, report: Report, given: argparse.Namespace) -> list[str]:
    import_export(path, report, dry_run=given.dry_run)
    return ["Dispatch is paused. Set the profiles' secret variables again, and then run: cockpit flow resume"]
