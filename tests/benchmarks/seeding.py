"""Fills a board far more quickly than commands could."""

import json
import subprocess
import sys

_SCRIPT = """
import json, sys, django
django.setup()
from kanban.models import Card, Event
from kanban.transaction import write
board, count, statuses, owner, fields = json.loads(sys.argv[1])
cards = {}
while len(cards) < count:
    status = statuses[len(cards) % len(statuses)]
    card = Card(
        board_id=board, title=f"Reconcile the ledger of region {len(cards)}", body="Some **details**. " * 20,
        status=status, assignee_id=owner, created_by="founder", reason="Waiting" * (status == "blocked"), **fields,
    )
    cards[card.id] = card
with write():
    Card.objects.bulk_create(cards.values(), batch_size=500)
    made = {"board_id": board, "kind": "created", "actor": "founder"}
    events = (Event(card=card, payload={"status": card.status}, **made) for card in cards.values())
    Event.objects.bulk_create(events, batch_size=500)
"""


def seed(cockpit, board, count, statuses, owner, **fields):
    arguments = json.dumps([board, count, statuses, owner, fields])
    environment = cockpit.env | {"DJANGO_SETTINGS_MODULE": "cockpit.settings"}
    subprocess.run([sys.executable, "-c", _SCRIPT, arguments], env=environment, check=True)
