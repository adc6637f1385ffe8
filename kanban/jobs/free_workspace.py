"""Frees what an archived card no longer needs. The payload's `drop` lets unmerged work go too."""

from datetime import timedelta

from kanban.folders import machine_id
from kanban.models import Card, Job
from kanban.workspaces import collecting


def run(job: Job) -> timedelta | None:
    card = Card.objects.select_related("board").get(id=job.card_id)
    # It may have been pinned to another worker since this one took the job.
    if collecting.is_in_use(card) or card.files_on_id not in (None, machine_id()):
        return timedelta(seconds=1)
    collecting.free(card, drop=job.payload.get("drop", False))
    return None
