from django.conf import settings

from cockpit.cli.declared import read_words
from cockpit.cli.terminal import Terminal
from kanban.errors import UsageError
from kanban.flow.argv import Parser
from kanban.folders import DEFAULT_PORT


def main(words: list[str], terminal: Terminal) -> None:
    about = "Run the web server and the dispatcher. Stopping it leaves live runs going, and the next start adopts them."
    for_tenants = settings.COCKPIT_MODE == "tenant"
    port = DEFAULT_PORT + 1 if for_tenants else DEFAULT_PORT
    parser = Parser(prog="cockpit serve", description=about)
    parser.add_argument("--host", default="127.0.0.1", metavar="H", help="The address to listen on (%(default)s).")
    parser.add_argument("--port", default=port, type=int, metavar="N", help="The port (%(default)s).")
    parser.add_argument("--no-dispatch", action="store_true", help="Serve pages and commands, and start no run.")
    parser.add_argument("--link", action="store_true", help="Print a sign-in link for the owner, as on a terminal.")
    if not (options := read_words(parser, words, terminal, with_json=False)):
        return
    if not 0 <= options.port <= 65535:
        raise UsageError(f"--port: {options.port} is not a port. Give a number from 1 to 65535.")

    from cockpit.server.process import serve, serve_tenants

    if for_tenants:
        serve_tenants(options.host, options.port, terminal)
        return
    serve(
        options.host,
        options.port,
        terminal,
        dispatch=not options.no_dispatch,
        link=options.link or terminal.interactive,
    )
