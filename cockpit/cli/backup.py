import sqlite3
from pathlib import Path

from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.template.defaultfilters import filesizeformat

from cockpit.care import schema
from cockpit.care.backup import back_up
from cockpit.care.contents import AUTOMATIC
from cockpit.cli.declared import read_words
from cockpit.cli.terminal import Terminal
from kanban.errors import RefusalError
from kanban.flow.argv import Parser
from kanban.folders import home


def main(words: list[str], terminal: Terminal) -> None:
    about = "Write the database, the keys and the cards' files to one archive. The server and its runs may go on."
    parser = Parser(prog="cockpit backup", description=about, add_help=False, allow_abbrev=False)
    parser.add_argument("file", metavar="FILE", help="The archive to write, such as cockpit.tar.gz.")
    parser.add_argument("--overwrite", action="store_true", help="Replace FILE, once the new backup is whole.")
    if not (options := read_words(parser, words, terminal, with_json=False)):
        return
    given = terminal.cwd / options.file
    target = given.parent.resolve() / given.name
    try:
        _check_target(target, overwrite=options.overwrite)
        schema.refuse_half_restored()
        schema.refuse_moved()
        # Otherwise the database is saved as it is, whichever version it belongs to.
        if schema.is_empty(MigrationRecorder(connection).applied_migrations()):
            schema.ensure_current(terminal.warn)
        back_up(target, terminal.warn)
    except (OSError, sqlite3.OperationalError) as error:
        raise RefusalError(f"No backup was written to {target}: {error}. Mend that, or choose another FILE.") from None
    terminal.say(f"Backed up to {target} ({filesizeformat(target.stat().st_size)}). It holds keys: keep it private.")


def _check_target(target: Path, *, overwrite: bool) -> None:
    if not target.parent.is_dir():
        raise RefusalError(f"There is no folder {target.parent}. Make it, or choose another FILE.")
    if target.exists() and not target.is_file():
        raise RefusalError(f"{target} is not a file. Give a file's name, such as cockpit.tar.gz.")
    if target.is_relative_to(home().resolve()) and target.parent != home().resolve() / AUTOMATIC:
        raise RefusalError(f"{target} is inside the data folder that is being backed up. Choose a place outside it.")
    if (target.exists() or target.is_symlink()) and not overwrite:
        raise RefusalError(f"{target} already exists. Choose another FILE, or add --overwrite.")
