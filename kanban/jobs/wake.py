"""Ends a card's time in `scheduled`."""

from datetime import timedelta

from django.utils import timezone

from kanban.actor import DISPATCHER
from kanban.lifecycle.moves import give_back
from kanban.models import Card, Job, Status
from kanban.transaction import write


def run(job: Job) -> timedelta | None:
    with write():
        card = Card.objects.filter(id=job.card_id, status=Status.SCHEDULED).first()
        if card and card.wakes_at:
            if card.wakes_at > (now := timezone.now()):
                return card.wakes_at - now
            give_back(card, DISPATCHER, "woke")
    return None
