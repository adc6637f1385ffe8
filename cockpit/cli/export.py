from django.template.defaultfilters import filesizeformat

from cockpit import __version__
from cockpit.cli.archives import archive_target
from cockpit.cli.declared import read_words
from cockpit.cli.terminal import Terminal
from kanban.errors import RefusalError
from kanban.flow.argv import Parser
from kanban.importers.export import write_export
from kanban.importers.report import Report


def main(words: list[str], terminal: Terminal) -> None:
    about = "Write every board, with its history, attachments and logs, as JSON Lines in a ZIP archive. It has no keys."
    parser = Parser(prog="cockpit export", description=about)
    parser.add_argument("file", metavar="FILE", help="The archive to write, such as boards.zip.")
    parser.add_argument("--overwrite", action="store_true", help="Replace FILE, once the new export is whole.")
    if not (given := read_words(parser, words, terminal, with_json=False)):
        return
    report = Report(terminal.warn)
    try:
        target = archive_target(given.file, overwrite=given.overwrite)
        write_export(target, report, written_by=f"hermes-cockpit {__version__}")
    except OSError as error:
        raise RefusalError(f"No export was written: {error}. Mend that, or choose another FILE.") from None
    for line in report.lines():
        terminal.say(line)
    terminal.say(
        f"Exported {report.totals() or 'an empty cockpit'} to {target} ({filesizeformat(target.stat().st_size)})."
    )
