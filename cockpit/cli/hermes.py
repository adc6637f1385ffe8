from cockpit.cli.declared import read_words, wants_overview
from cockpit.cli.router import overview
from cockpit.cli.terminal import Terminal
from cockpit.hermes_setup import connect, disconnect
from kanban.errors import UsageError
from kanban.flow.argv import Parser

_COMMANDS = {
    "connect": "Add `hermes flow` to Hermes profiles, and let them work this cockpit's cards.",
    "disconnect": "Take the plugin and its settings out of Hermes again.",
}


def main(words: list[str], terminal: Terminal) -> None:
    if wants_overview(words):
        terminal.say(overview("cockpit hermes", _COMMANDS))
        return
    verb = words[0]
    if verb not in _COMMANDS:
        raise UsageError(f"There is no command {verb[:70]!r}. Choose from: {', '.join(_COMMANDS)}.")
    parser = Parser(prog=f"cockpit hermes {verb}", description=_COMMANDS[verb], add_help=False, allow_abbrev=False)
    parser.add_argument("names", nargs="*", metavar="PROFILE", help="Left out, all. Hermes's root is `default`.")
    parser.add_argument("--dry-run", action="store_true", help="Say what would change, and change nothing.")
    if verb == "connect":
        parser.add_argument("--hermes", default="hermes", metavar="PATH", help="The program, if it is not on PATH.")
    if not (given := read_words(parser, words[1:], terminal, with_json=False)):
        return

    if verb == "connect":
        lines = connect(given.names, program=given.hermes, dry_run=given.dry_run)
        ending = "Connected. Try `hermes flow --help` (`hermes -p PROFILE flow` outside the root)."
    else:
        lines = disconnect(given.names, dry_run=given.dry_run)
        ending = "Disconnected. The profiles here are kept, with their cards; the admin site can delete them."
    if not lines:
        ending = "No Hermes profile is connected."
    elif given.dry_run:
        ending = "That is what would change. Nothing was changed."
    terminal.say("\n".join([*lines, ending]))
