"""Frees what an archived card no longer needs. The payload's `drop` lets unmerged work go too."""

from datetime import timedelta

from kanban.models import Card, Job
from kanban.workspaces import collecting


def run(job: Job) -> timedelta | None:
    card = Card.objects.select_related("board").get(id=job.card_id)
    if collecting.is_in_use(card):
        return timedelta(seconds=1)
    collecting.free(card, drop=job.payload.get("drop", False))
    return None
