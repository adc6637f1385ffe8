from pathlib import Path

from cockpit.care import schema
from cockpit.care.folder_lock import holding_data_folder
from cockpit.care.restore import restore, usable_manifest
from cockpit.care.sole_use import only_connection
from cockpit.cli.declared import read_words
from cockpit.cli.terminal import Terminal
from kanban.errors import RefusalError
from kanban.flow.argv import Parser
from kanban.folders import home


def main(words: list[str], terminal: Terminal) -> None:
    about = "Replace this cockpit's data with a backup. What it replaces is set aside. Stop the server first."
    parser = Parser(prog="cockpit restore", description=about)
    parser.add_argument("file", metavar="FILE", help="An archive that `cockpit backup` or an upgrade wrote.")
    parser.add_argument(
        "--schema-only",
        action="store_true",
        help="Undo an upgrade: keep today's data and live runs, and go back only to the backup's schema.",
    )
    parser.add_argument(
        "--replace-worker",
        action="store_true",
        help="Among several machines: give this new data folder the files of the lost worker that made the backup.",
    )
    if not (options := read_words(parser, words, terminal, with_json=False)):
        return
    file = Path(options.file)
    manifest = usable_manifest(file)
    if options.schema_only:
        with holding_data_folder(), only_connection():
            undone = schema.go_back_to(manifest.migrations, terminal.warn)
        terminal.say(
            f"Undid {undone} migration{'s' * (undone != 1)}. Install Hermes Cockpit {manifest.version} now, "
            "as any other command of this version would upgrade the database again."
        )
        return
    what = "the database of all machines" if manifest.of_cluster else f"the data in {home()}"
    if not terminal.confirm(f"Replace {what} with the backup of {manifest.made_at}?", default=True):
        raise RefusalError("Nothing was changed.")
    try:
        places = restore(file, terminal.warn, replace_worker=options.replace_worker)
    except OSError as error:
        raise RefusalError(f"The restore stopped, and deleted nothing: {error}. Mend that, and run it again.") from None
    kept = f" What it replaced is in {' and '.join(places)}" * bool(places)
    terminal.say(f"Restored the backup of {manifest.made_at}.{kept}")
    if manifest.of_cluster:
        terminal.say(
            "Everything is paused. Start the web processes and every worker: each ends its runs that began after the "
            "backup. Once `cockpit flow workers` shows none as stopped or unfit, run `cockpit flow resume`."
        )
    else:
        terminal.say("`cockpit serve` carries on from there.")
