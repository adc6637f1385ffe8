"""Ends a card's time in `scheduled`."""

from django.utils import timezone

from kanban.actor import DISPATCHER
from kanban.lifecycle.moves import give_back
from kanban.models import Card, Job, Status
from kanban.transaction import write


def run(job: Job) -> None:
    with write():
        due = Card.objects.filter(id=job.card_id, status=Status.SCHEDULED, wakes_at__lte=timezone.now())
        if card := due.first():
            give_back(card, DISPATCHER, "woke")
