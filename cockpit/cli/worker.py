import re

from cockpit import __version__
from cockpit.cli.declared import read_words
from cockpit.cli.terminal import Terminal
from kanban.errors import UsageError
from kanban.flow.argv import Parser
from profiles.models import NAME_PATTERN, NAME_RULE, EngineName


def main(words: list[str], terminal: Terminal) -> None:
    about = (
        "Run cards as one machine among several. It needs DATABASE_URL, REDIS_URL, COCKPIT_URL and a data folder of "
        "its own. Stopping it leaves live runs going, and the next start adopts them."
    )
    parser = Parser(prog="cockpit worker", description=about)
    parser.add_argument("--name", type=str.lower, help="What founders call it. At first, this machine's name.")
    parser.add_argument(
        "--engine",
        action="append",
        choices=EngineName.values,
        help="An engine that it has. Left out, `command` and those whose programs are on its PATH.",
    )
    parser.add_argument(
        "--label", action="append", default=[], type=str.lower, help="A label that profiles and cards can ask for."
    )
    if not (options := read_words(parser, words, terminal, with_json=False)):
        return
    for flag, value in [("name", options.name), *(("label", label) for label in options.label)]:
        if value is not None and not re.fullmatch(NAME_PATTERN, value):
            raise UsageError(f"--{flag}: {value[:70]!r} is not valid: {NAME_RULE}.")

    from cockpit.server.joining import installed_engines
    from cockpit.server.worker_process import work
    from kanban.machines.worker import Offer

    engines = sorted(set(options.engine or installed_engines()))
    work(Offer(__version__, engines, sorted(set(options.label)), options.name or ""), terminal)
