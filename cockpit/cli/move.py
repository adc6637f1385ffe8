from pathlib import Path

from django.conf import settings
from django.db import DatabaseError, connection

from cockpit.care.move import move, share_files
from cockpit.cli.declared import read_words
from cockpit.cli.terminal import Terminal
from kanban.errors import RefusalError
from kanban.flow.argv import Parser
from kanban.folders import home


def main(words: list[str], terminal: Terminal) -> None:
    about = (
        "Copy this data folder's SQLite database into the empty PostgreSQL one that DATABASE_URL names, and check it. "
        "With REDIS_URL set, also share its logs, attachments and branches with workers. Stop the server first."
    )
    parser = Parser(prog="cockpit move", description=about)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--sqlite", metavar="FILE", help="The SQLite database, if it is not in the data folder.")
    choice.add_argument(
        "--files-only", action="store_true", help="Only share the files, for one machine that has PostgreSQL already."
    )
    if not (options := read_words(parser, words, terminal, with_json=False)):
        return
    if connection.vendor != "postgresql":
        raise RefusalError("Set DATABASE_URL to the new database: postgres://USER:PASSWORD@HOST:PORT/NAME.")
    if options.files_only and not settings.COCKPIT_CLUSTER:
        raise RefusalError("Only several machines need their files shared. Set REDIS_URL as they will have it.")
    file = Path(options.sqlite or settings.SQLITE["NAME"])
    if not (options.files_only or file.is_file()):
        raise RefusalError(f"There is no database {file}. Set COCKPIT_HOME to the data folder, or give --sqlite FILE.")
    try:
        if options.files_only:
            terminal.say(f"Logs and attachments stored: {share_files(terminal.warn):,}.")
        elif (counts := move(file, terminal.warn)) is None:
            terminal.say("This data folder has already been moved to that database.")
        else:
            terminal.say("\n".join(f"{count:>11,}  {table}" for table, count in sorted(counts.items()) if count))
            terminal.say(
                f"Moved {sum(counts.values()):,} rows. The counts and contents of all {len(counts)} tables match. "
                f"{file} is unchanged, and no longer used."
            )
    except (DatabaseError, OSError) as error:
        raise RefusalError(f"The move stopped, and lost nothing. Mend this, and run it again:\n{error}") from None
    if settings.COCKPIT_CLUSTER:
        terminal.say(
            "With these settings, start `cockpit serve --no-dispatch` in a new data folder, and then "
            f"`cockpit worker` in {home()}, which has the cards' workspaces."
        )
    else:
        terminal.say("Run `cockpit serve` with this DATABASE_URL. Before adding workers: `cockpit move --files-only`.")
