from django.contrib.auth.models import User

from cockpit.cli.declared import parser_named, read_words, report
from cockpit.cli.terminal import Terminal
from cockpit.client import server_holds_lock
from kanban.flow.argv import from_namespace
from kanban.flow.command import Reply
from kanban.flow.demo import BOARD, TENANT, Demo
from kanban.flow.execute import execute
from kanban.flow.people import LinkUser
from kanban.folders import public_url


def main(words: list[str], terminal: Terminal) -> None:
    """The verb `demo`, and then the sign-in links, which only the owner's command line may print."""
    if not (namespace := read_words(parser_named("demo", Demo), words, terminal)):
        return
    command = from_namespace(Demo, namespace)
    made = execute(command, terminal.actor)
    links = {
        "url": f"{public_url()}/b/{BOARD}/",
        "founder_link": execute(LinkUser(name=command.by), terminal.actor).text,
    }
    lines = [made.text, "", f"The board:   {links['url']}", f"Sign in:     {links['founder_link']}"]
    if User.objects.filter(username=TENANT, is_active=True).exists():
        links["tenant_link"] = execute(LinkUser(name=TENANT), terminal.actor).text
        lines += [f"As a tenant: {links['tenant_link']}", "", "Open the tenant's link in a private window."]
    serving = server_holds_lock()
    if not serving:
        lines.append("No server is running. Start one with `cockpit serve`, and the agents begin.")
    report(Reply("\n".join(lines), made.data | links | {"serving": serving}), terminal, as_json=namespace.json)
