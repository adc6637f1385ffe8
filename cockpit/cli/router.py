"""Sends `cockpit WORD ...` to the `main(words, terminal)` of the module that has that command."""

import logging
from importlib import import_module

from cockpit.cli.terminal import Terminal
from kanban.dispatch import health
from kanban.errors import RefusalError, UsageError

logger = logging.getLogger(__name__)

# The name of each is that of its module in this package.
COMMANDS = {
    "serve": "Run the web server and the dispatcher.",
    "worker": "Run cards as one machine among several.",
    "init": "Set up a board, profiles and checks for a repository.",
    "demo": "Make a board of scripted agents, which needs no API key.",
    "flow": "Act on cards and boards. The same as `hermes flow`.",
    "kanban": "The same verbs, as Hermes's kanban spells them.",
    "profile": "Make and list the profiles that own cards.",
    "org": "Load a board's organization, and see its roles, queues and mismatches.",
    "user": "Make founders and tenants' users, and sign them in.",
    "hermes": "Connect Hermes Agent to this cockpit.",
    "team": "Install, set up, list, export and remove teams of agents.",
    "import": "Copy in the boards of a Hermes home, or an export.",
    "export": "Write every board to a documented archive that has no keys.",
    "completion": "Print the script that completes these commands in a shell.",
    "report": "Write a board's status report in Markdown.",
    "doctor": "Check the installation, and name the fix for each fault.",
    "backup": "Write the database and the cards' files to one archive.",
    "restore": "Replace this cockpit's data with a backup.",
    "move": "Take this cockpit from SQLite to PostgreSQL.",
}


def route(argv: list[str], terminal: Terminal) -> int:
    try:
        if not argv or argv[0] in ("-h", "--help", "help"):
            terminal.say(overview("cockpit", COMMANDS) + "\n`cockpit --version` prints the version.")
        elif argv[0] in COMMANDS:
            import_module(f"cockpit.cli.{argv[0]}").main(argv[1:], terminal)
        else:
            raise UsageError(f"There is no command {argv[0][:70]!r}. Choose from: {', '.join(COMMANDS)}.")
    except RefusalError as refusal:
        terminal.warn(str(refusal))
        return refusal.exit_code
    except ConnectionError:
        raise
    except Exception as error:
        if fault := StorageError.behind(error):
            raise fault from error
        logger.exception("cockpit %s failed.", argv[0])
        terminal.warn(f"The cockpit met a fault of its own ({type(error).__name__}: {error}). Its log has the details.")
        return 1
    return 0


class StorageError(Exception):
    """The disk or the database failed the command, which may succeed later. Its argument is the first error."""

    @classmethod
    def behind(cls, error: Exception) -> "StorageError | None":
        """None if the error has another cause."""
        if isinstance(error, cls):
            return error
        return cls(error) if health.note_storage_fault(error) else None

    def __str__(self) -> str:
        if health.is_out_of_reach(self.args[0]):
            # The connection may have been lost just as the change was stored.
            return f"{health.OUT_OF_REACH} Check first whether the command took effect."
        return f"Nothing was changed. {health.trouble()}"


def overview(program: str, commands: dict[str, str]) -> str:
    width = max(map(len, commands))
    rows = [f"  {name:<{width}}  {about}" for name, about in commands.items()]
    return "\n".join([f"usage: {program} COMMAND ...", "", *rows, "", f"`{program} COMMAND --help` says more."])
