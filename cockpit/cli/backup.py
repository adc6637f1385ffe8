import sqlite3

from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.template.defaultfilters import filesizeformat

from cockpit.care import schema
from cockpit.care.backup import back_up
from cockpit.care.contents import AUTOMATIC
from cockpit.cli.archives import archive_target
from cockpit.cli.declared import read_words
from cockpit.cli.terminal import Terminal
from kanban.errors import RefusalError
from kanban.flow.argv import Parser


def main(words: list[str], terminal: Terminal) -> None:
    about = "Write the database, the keys and the cards' files to one archive. The server and its runs may go on."
    parser = Parser(prog="cockpit backup", description=about)
    parser.add_argument("file", metavar="FILE", help="The archive to write, such as cockpit.tar.gz.")
    parser.add_argument("--overwrite", action="store_true", help="Replace FILE, once the new backup is whole.")
    if not (options := read_words(parser, words, terminal, with_json=False)):
        return
    try:
        target = archive_target(options.file, overwrite=options.overwrite, own_folder=AUTOMATIC)
        schema.refuse_half_restored()
        schema.refuse_moved()
        # Otherwise the database is saved as it is, whichever version it belongs to.
        if schema.is_empty(MigrationRecorder(connection).applied_migrations()):
            schema.ensure_current(terminal.warn)
        back_up(target, terminal.warn)
    except (OSError, sqlite3.OperationalError) as error:
        raise RefusalError(f"No backup was written: {error}. Mend that, or choose another FILE.") from None
    terminal.say(f"Backed up to {target} ({filesizeformat(target.stat().st_size)}). It holds keys: keep it private.")
