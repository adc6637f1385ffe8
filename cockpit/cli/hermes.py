import shlex
from argparse import BooleanOptionalAction, Namespace

from cockpit.cli.declared import read_words, wants_overview
from cockpit.cli.router import overview
from cockpit.cli.terminal import Terminal
from cockpit.hermes_setup import connect, disconnect, dispatching_profiles
from cockpit.hermes_setup.files import read_connections
from cockpit.hermes_setup.shim import install_shim, shim_path
from kanban.errors import UsageError
from kanban.flow.argv import Parser

_COMMANDS = {
    "connect": "Add `hermes flow` to Hermes profiles, and let them work this cockpit's cards.",
    "disconnect": "Take the plugin and its settings out of Hermes again.",
    "shim": "Write a `hermes` program that sends `kanban` and `flow` here, and all else to the real one.",
}
_DRY_ENDING = "That is what would change. Nothing was changed."


def main(words: list[str], terminal: Terminal) -> None:
    if wants_overview(words):
        terminal.say(overview("cockpit hermes", _COMMANDS))
        return
    verb = words[0]
    if verb not in _COMMANDS:
        raise UsageError(f"There is no command {verb[:70]!r}. Choose from: {', '.join(_COMMANDS)}.")
    if given := read_words(_parser(verb), words[1:], terminal, with_json=False):
        {"connect": _connect, "disconnect": _disconnect, "shim": _shim}[verb](given, terminal)


def _parser(verb: str) -> Parser:
    parser = Parser(prog=f"cockpit hermes {verb}", description=_COMMANDS[verb])
    if verb == "shim":
        parser.add_argument("--remove", action="store_true", help="Delete it.")
    else:
        parser.add_argument("names", nargs="*", metavar="PROFILE", help="Left out, all. Hermes's root is `default`.")
        parser.add_argument("--dry-run", action="store_true", help="Say what would change, and change nothing.")
    if verb != "disconnect":
        parser.add_argument("--hermes", default="hermes", metavar="PATH", help="The program, if it is not on PATH.")
    if verb == "connect":
        about = "Switch off Hermes's own dispatcher, so that no card is worked twice. Left out, a terminal is asked."
        parser.add_argument("--stop-dispatcher", action=BooleanOptionalAction, help=about)
        about = "Let ordinary chats create and follow cards here. On for a new connection; otherwise left as it is."
        parser.add_argument("--chat", action=BooleanOptionalAction, help=about)
    return parser


def _connect(given: Namespace, terminal: Terminal) -> None:
    def carry_out(*, stop: bool, dry_run: bool) -> list[str]:
        return connect(given.names, program=given.hermes, chat=given.chat, stop_dispatcher=stop, dry_run=dry_run)

    stop = bool(given.stop_dispatcher)
    if given.stop_dispatcher is None and terminal.interactive and not given.dry_run:
        carry_out(stop=False, dry_run=True)  # What is going to be refused is not asked about.
        if any(name in given.names or not given.names for name in dispatching_profiles()):
            question = "Switch off Hermes's own dispatcher? Cards that are only on its board then stop running."
            stop = terminal.confirm(question, default=False)
    lines = carry_out(stop=stop, dry_run=given.dry_run)
    ending = "Connected. Try `hermes flow --help` (`hermes -p PROFILE flow` outside the root)."
    terminal.say("\n".join([*lines, _DRY_ENDING if given.dry_run else ending]))
    if left_on := [name for name in dispatching_profiles() if not (stop and name in (given.names or [name]))]:
        terminal.warn(
            f"Hermes's own dispatcher is still on in: {', '.join(left_on)}. Its gateway would work imported cards a "
            "second time. `cockpit hermes connect --stop-dispatcher` switches it off."
        )


def _disconnect(given: Namespace, terminal: Terminal) -> None:
    staying = [each for each in read_connections().values() if given.names and each.profile not in given.names]
    lines = disconnect(given.names, dry_run=given.dry_run)
    if shim_path().exists() and not staying:
        lines.append(f"remove the shim {shim_path()}")
        if not given.dry_run:
            shim_path().unlink()
    ending = "Disconnected. The profiles here are kept, with their cards; the admin site can delete them."
    if not lines:
        ending = "No Hermes profile is connected."
    elif given.dry_run:
        ending = _DRY_ENDING
    terminal.say("\n".join([*lines, ending]))


def _shim(given: Namespace, terminal: Terminal) -> None:
    """Standard output is only the line for the shell, so that it can be evaluated."""
    if given.remove:
        shim_path().unlink(missing_ok=True)
        terminal.warn("The shim is gone. In a shell that is open, `hash -r` finds the real Hermes again.")
        return
    path = install_shim(given.hermes)
    terminal.warn(f"Wrote {path}. Put this line in your shell's start-up file, and in scripts that cron runs:")
    terminal.say(f'export PATH={shlex.quote(str(path.parent))}:"$PATH"')
