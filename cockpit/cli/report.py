from cockpit.cli.declared import read_words, report
from cockpit.cli.terminal import Terminal
from kanban.flow.argv import Parser, add_parameter, from_namespace
from kanban.flow.execute import execute
from kanban.flow.report import MarkReported, ShowReport


def main(words: list[str], terminal: Terminal) -> None:
    about = "Write a board's status report in Markdown. The next one starts here, unless --since or --peek is given."
    parser = Parser(prog="cockpit report", description=about)
    for parameter in ShowReport.parameters():
        add_parameter(parser, parameter)
    parser.add_argument("--peek", action="store_true", help="Do not count this as a report.")
    if not (options := read_words(parser, words, terminal)):
        return
    command = from_namespace(ShowReport, options, board=terminal.board or None)
    reply = execute(command, terminal.actor)
    report(reply, terminal, as_json=options.json)
    # Afterwards, so that a report that could not be made hides nothing from the next.
    if not (options.peek or options.since):
        execute(MarkReported(board=reply.data["board"], through=reply.data["through"], by=command.by), terminal.actor)
