"""A long intake chat."""

import subprocess
import sys

from tests.benchmarks.features.measure import Measure
from tests.benchmarks.pages import Founder
from tests.benchmarks.seeding import seed
from tests.support.api import Api
from tests.support.cockpit import eventually

# Far quicker than real turns: it copies the chat's first.
_REPEAT = """
import sys, django
django.setup()
from kanban.models import Message
from kanban.transaction import write
said, reply = Message.objects.all()
run, words = reply.run, reply.text
with write():
    for turn in range(1, int(sys.argv[1])):
        said.pk = reply.pk = run.pk = None
        run.save()
        said.text, reply.text, reply.run = f"And the ledger of region {turn}?", f"{turn}. {words}", run
        said.save()
        reply.save()
"""


def measures(cockpit, times):
    cockpit.serve().flow("create-board", "main")
    cockpit.agent("writer", "cat > /dev/null; yes 'A line of the reply, with some **stress**.' | head -20")
    seed(cockpit, "main", 100 * times, ["triage"], None)
    api, founder, turns = Api(cockpit), Founder(cockpit), 15 * times
    chat = api("chat", message="Customers want to reconcile their invoices.")["conversation_id"]

    def await_the_reply():
        eventually(lambda: cockpit.query("SELECT due_at FROM kanban_conversation") == [(None,)])
        eventually(lambda: not cockpit.query("SELECT id FROM kanban_run WHERE ended_at IS NULL"))

    def say():
        founder.send("/chat/send/", {"chat": chat, "message": "And as PDF?"})

    def converse():
        say()
        cockpit.run("flow", "follow-chat", chat)

    await_the_reply()
    environment = cockpit.env | {"DJANGO_SETTINGS_MODULE": "cockpit.settings"}
    subprocess.run([sys.executable, "-c", _REPEAT, str(turns)], env=environment, check=True)
    size = f"{2 * turns} messages"
    yield Measure("Chat: its page", size, lambda: founder.send(f"/chat/{chat}/"))
    yield Measure("Chat: `show-chat`, CLI", size, lambda: cockpit.run("flow", "show-chat", chat))
    yield Measure("Chat: from a message to the end of an instant reply", size, converse)
    yield Measure("Chat: send a message, browser", size, say, before=await_the_reply)
