from django.template.defaultfilters import filesizeformat

from cockpit import __version__
from cockpit.cli.declared import read_words
from cockpit.cli.terminal import Terminal
from kanban.errors import RefusalError
from kanban.flow.argv import Parser
from kanban.folders import home
from kanban.importers.export import write_export
from kanban.importers.report import Report


def main(words: list[str], terminal: Terminal) -> None:
    about = "Write every board, with its history, attachments and logs, as JSON Lines in a ZIP archive. It has no keys."
    parser = Parser(prog="cockpit export", description=about, add_help=False, allow_abbrev=False)
    parser.add_argument("file", metavar="FILE", help="The archive to write, such as boards.zip.")
    parser.add_argument("--overwrite", action="store_true", help="Replace FILE, once the new export is whole.")
    if not (given := read_words(parser, words, terminal, with_json=False)):
        return
    target, report = (terminal.cwd / given.file).resolve(), Report(terminal.warn)
    try:
        if target.is_relative_to(home().resolve()) or not target.parent.is_dir() or target.is_dir():
            raise RefusalError(f"{target} cannot be the export. Name a file in an existing folder, outside {home()}.")
        if target.exists() and not (given.overwrite and target.is_file()):
            raise RefusalError(f"{target} already exists. Choose another FILE, or add --overwrite to replace a file.")
        write_export(target, report, written_by=f"hermes-cockpit {__version__}")
    except OSError as error:
        raise RefusalError(f"No export was written to {target}: {error}. Mend that, or choose another FILE.") from None
    for line in report.lines():
        terminal.say(line)
    terminal.say(
        f"Exported {report.totals() or 'an empty cockpit'} to {target} ({filesizeformat(target.stat().st_size)})."
    )
