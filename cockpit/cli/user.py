from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User

from cockpit.cli.declared import read_words, report, run_group
from cockpit.cli.terminal import Terminal
from kanban.errors import UsageError
from kanban.flow.argv import from_namespace, parser_for
from kanban.flow.execute import execute
from kanban.flow.people import CreateUser
from kanban.transaction import write


def main(words: list[str], terminal: Terminal) -> None:
    if words[:1] != ["create"]:
        run_group("user", words, terminal)
        return
    parser = parser_for(CreateUser)
    parser.usage = f"{parser.usage} [--password-stdin]"
    parser.add_argument("--password-stdin", action="store_true", help="Read their password from standard input.")
    if not (namespace := read_words(parser, words[1:], terminal)):
        return
    command = from_namespace(CreateUser, namespace)
    password = terminal.read_line().rstrip("\r\n") if namespace.password_stdin else None
    if password == "":
        raise UsageError("--password-stdin: the first line of standard input is empty. Give the password there.")
    # Hashing is slow on purpose, so it happens before the lock is taken.
    hashed = make_password(password)
    with write():
        reply = execute(command, terminal.actor)
        User.objects.filter(username=reply.data["name"]).update(password=hashed)
    report(reply, terminal, as_json=namespace.json)
